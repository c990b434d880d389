import { withoutToken } from '../call/bearer-token.js';
import type { Ending } from '../call/call.js';
import type { Frame, NestedCall } from '../call/frame.js';
import { Stamped } from '../call/method-result.js';
import type { RawHeaders } from '../call/headers.js';
import { outcomeOfEnding } from '../call/outcome.js';
import type { CallOutcome, CallReport } from '../call/types.js';
import type { Namespace } from '../catalog/namespace.js';
import type { Entry } from '../catalog/section.js';
import type { Tool } from '../catalog/tool.js';
import { digest } from '../support/digest.js';
import { isObject, type JsonObject } from '../support/json.js';
import type { Logger } from '../support/logger.js';
import { isPromise } from '../support/maybe-promise.js';

/** Tells the `onCall` of the mounted server, and of each included server that leads to the tool. Never throws. */
export function reportCall(
  owner: Namespace,
  report: CallReport,
  log: Logger,
  headers: RawHeaders | null,
): void {
  if (owner.parent) reportCall(owner.parent, report, log, headers);
  const { onCall } = owner.server.settings;
  if (!onCall) return;
  const logFailure = (error: unknown): void =>
    log.error({ err: withoutToken(error, headers) }, 'onCall failed.');
  try {
    const told: unknown = onCall({ ...report, tool: report.tool.slice(owner.prefix.length) });
    if (isPromise(told)) told.then(undefined, logFailure);
  } catch (error) {
    logFailure(error);
  }
}

/** Reports the call of a frame, unless it goes on elsewhere: in a later round, or with an extension that reports it. */
export function reportFrame(
  mounted: Namespace,
  frame: Frame,
  ending: Ending,
  outcome: CallOutcome | undefined,
): void {
  const owner = (frame.tool as Entry<Tool> | undefined)?.namespace ?? mounted;
  if (!owner.parent && !owner.server.settings.onCall) return;
  const { call, nestedCalls, request } = frame;
  const isComplete = ((ending as JsonObject | undefined)?.resultType ?? 'complete') === 'complete';
  if (ending instanceof Stamped || !isComplete || (call.isInBackground && call.hasEnded)) return;

  const idOf = (nested: NestedCall | undefined): string =>
    nested ? digest([call.id, 'call', nested.key]) : call.id;
  const { name, arguments: args } = request.params;
  const report: CallReport = {
    callId: idOf(nestedCalls.at(-1)),
    parentId: nestedCalls.length > 0 ? idOf(nestedCalls.at(-2)) : undefined,
    tool: (frame.tool as Entry<Tool> | undefined)?.name ?? (typeof name === 'string' ? name : ''),
    arguments: isObject(args) ? args : {},
    auth: call.auth,
    client: call.peer.clientInfo,
    outcome: outcome ?? outcomeOfEnding(frame, ending),
    durationMs: Date.now() - (nestedCalls.at(-1) ?? call).startedAt,
  };
  reportCall(owner, report, call.exchange.log, call.exchange.headers);
}
