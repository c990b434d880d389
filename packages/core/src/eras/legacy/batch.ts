import type { Exchange, Holder } from '../../call/exchange.js';
import { storedCallerOf } from '../../call/stored-caller.js';
import { invalidRequest } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import type { LegacySession } from './session.js';

/** The only revision with JSON-RPC batches. */
const BATCH_VERSION = '2025-03-26';

export function checkMayBatch(session: LegacySession | undefined): asserts session is LegacySession {
  if (session?.protocolVersion === BATCH_VERSION) return;
  throw invalidRequest(`Only a ${BATCH_VERSION} session may send a batch. Send each message by itself.`);
}

/** Gives each message of a batch an exchange of its own, whose replies leave together as one array. */
export function splitBatch(whole: Exchange, size: number): Exchange[] {
  if (size === 0 || size > LIMITS.messagesPerBatch) {
    throw invalidRequest(`A batch must hold 1 to ${LIMITS.messagesPerBatch} messages, but holds ${size}.`);
  }
  const replies: string[] = [];
  const holders = new Set<Holder>();
  let unanswered = size;
  let hasLeft = false;
  // A cancellation names one message, and reaches its call through the session.
  whole.hold({
    leave() {
      hasLeft = true;
      for (const holder of holders) holder.leave();
    },
  });

  function reply(json: string | undefined): undefined {
    if (json !== undefined) replies.push(json);
    if (--unanswered > 0) return;
    if (replies.length > 0) whole.reply(`[${replies.join(',')}]`);
    else whole.acknowledge();
  }

  return Array.from({ length: size }, (_, index): Exchange => ({
    headers: whole.headers,
    request: whole.request,
    ...storedCallerOf(whole),
    hasAuth: whole.hasAuth,
    oauth: whole.oauth,
    log: whole.log,
    mount: whole.mount,
    channel: whole.channel,
    hold: (holder) => (hasLeft ? holder.leave() : void holders.add(holder)),
    openStream: () => whole.openStream(),
    send: (json, mergeKey) => whole.send(json, mergeKey && `${index}:${mergeKey}`),
    reply,
    fail: (json) => reply(json),
    acknowledge: () => reply(undefined),
  }));
}
