import { rootsQuestion, samplingQuestion } from './asking/questions.js';
import { encodeNotification } from '../protocol/encode.js';
import {
  elicitationComplete,
  PROMPTS_CHANGED,
  RESOURCES_CHANGED,
  resourceUpdated,
  TOOLS_CHANGED,
} from '../protocol/notice.js';
import { readLoggingLevel } from '../protocol/params.js';
import { LOGGING_LEVELS, type LoggingLevel } from '../protocol/types.js';
import type { Call } from './call.js';
import type { Frame } from './frame.js';
import type { Session } from './types.js';

export function createSession(frame: Frame): Session {
  const { call } = frame;
  const { peer } = call;
  return {
    get clientInfo() {
      return call.markPrivate().peer.clientInfo;
    },
    get clientCapabilities() {
      return call.markPrivate().peer.capabilities;
    },
    sendToolListChanged: () => peer.notify(TOOLS_CHANGED, call),
    sendPromptListChanged: () => peer.notify(PROMPTS_CHANGED, call),
    sendResourceListChanged: () => peer.notify(RESOURCES_CHANGED, call),
    sendResourceUpdated: (uri) => peer.notify(resourceUpdated(uri), call),
    sendElicitComplete: (elicitationId) => peer.notify(elicitationComplete(elicitationId), call),
    createMessage: (params, options) =>
      call.asking.ask('ctx.session.createMessage', frame, () =>
        samplingQuestion(params, call.peer.capabilities, options),
      ),
    listRoots: (options) => call.asking.ask('ctx.session.listRoots', frame, () => rootsQuestion(options)),
    sendLogMessage: async (level, data) => sendLogMessage(call, level, data),
  };
}

function sendLogMessage(call: Call, level: LoggingLevel, data: unknown): void {
  const { peer, hasEnded, exchange } = call;
  if (hasEnded || !peer.logLevel) return;
  try {
    if (LOGGING_LEVELS.indexOf(readLoggingLevel(level)) < LOGGING_LEVELS.indexOf(peer.logLevel)) return;
    call.notify(encodeNotification('notifications/message', { level, data: data ?? null }));
  } catch (err) {
    exchange.log.warn({ err }, 'Dropped a log message for the client. Give a known level and JSON data.');
  }
}
