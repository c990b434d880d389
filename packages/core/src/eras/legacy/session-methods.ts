import type { Call } from '../../call/call.js';
import type { Frame } from '../../call/frame.js';
import type { Method } from '../../call/method.js';
import { noStreams, ResourceNotFoundError } from '../../protocol/errors.js';
import { readLoggingLevel, uriParam } from '../../protocol/params.js';
import type { JsonObject } from '../../support/json.js';
import { capabilitiesOf, type EraParts } from '../era.js';
import type { LegacySession } from './session.js';

/** The methods that only a session has. None of them starts work, so all pass `maxCalls`. */
export function sessionMethods(parts: EraParts): Record<string, Method<LegacySession>> {
  function initialize({ peer: { protocolVersion }, exchange }: Call): JsonObject {
    const { identity: serverInfo, instructions } = parts.settings;
    const capabilities = capabilitiesOf(parts, exchange, true);
    return structuredClone({ protocolVersion, capabilities, serverInfo, instructions });
  }

  async function subscribe(frame: Frame<LegacySession>): Promise<void> {
    const { request, auth, peer, exchange } = frame.call;
    if (exchange.mount.buffersReplies) throw noStreams();
    const uri = uriParam(request.params);
    const admitted = await parts.watchAccess.admit(frame, [uri]);
    if (admitted.length === 0) throw new ResourceNotFoundError(uri);
    await peer.setWatched(uri, true, auth);
  }

  return {
    initialize: { passesOverload: true, serve: ({ call }) => initialize(call) },
    ping: { passesOverload: true, serve: () => ({}) },
    'logging/setLevel': change(({ call: { peer, request } }) =>
      peer.setLogLevel(readLoggingLevel(request.params.level)),
    ),
    'resources/subscribe': change(subscribe),
    'resources/unsubscribe': change(({ call: { peer, request } }) =>
      peer.setWatched(uriParam(request.params), false),
    ),
  };
}

/** A method that changes the session, and has an empty result. */
function change(work: (frame: Frame<LegacySession>) => Promise<void>): Method<LegacySession> {
  return { passesOverload: true, serve: (frame) => work(frame).then(() => ({})) };
}
