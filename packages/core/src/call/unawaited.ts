import { isSuspension } from './asking/suspension.js';
import { withoutToken } from './bearer-token.js';
import type { Call } from './call.js';

/** A promise that knows whether anyone has waited for it. `await` calls `then` on a subclass. */
class WatchedPromise<T> extends Promise<T> {
  static override readonly [Symbol.species]: PromiseConstructor = Promise;
  isAwaited = false;

  // oxlint-disable-next-line unicorn/no-thenable
  override then<Fulfilled = T, Rejected = never>(
    onFulfilled?: ((value: T) => Fulfilled | PromiseLike<Fulfilled>) | null,
    onRejected?: ((reason: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    this.isAwaited = true;
    return super.then(onFulfilled, onRejected);
  }
}

/**
 * A promise for a handler, which may await it late or never. A client can make such work fail, by cancelling or
 * by lacking a scope, so a failure that nobody has awaited when the call ends is logged and does not end the process.
 */
export function logIfUnawaited<T>(
  member: string,
  call: Call,
  work: Promise<T>,
  isQuestion = false,
): Promise<T> {
  const watched = new WatchedPromise<T>((resolve, reject) => void work.then(resolve, reject));
  void Promise.prototype.then.call(watched, undefined, (error: unknown) => {
    if (isSuspension(error)) {
      (call.suspended ??= []).push(watched);
      if (isQuestion && !watched.isAwaited) afterEnd(call, () => checkQuestion(member, call, error));
      return;
    }
    if (watched.isAwaited || (call.abortReason && error === call.abortReason)) return;
    afterEnd(call, () => {
      if (!watched.isAwaited) logError(call, error, `A ${member} failed, and was not awaited. Await it.`);
    });
  });
  return watched;
}

/** The first suspension that a handler awaits throws, and it never reaches the others. So one awaited is enough. */
function checkQuestion(member: string, call: Call, suspension: unknown): void {
  const all = call.suspended;
  call.suspended = undefined;
  if (!all || call.abortReason || all.some(({ isAwaited }) => isAwaited)) return;
  logError(
    call,
    suspension,
    `A ${member} was not awaited, so its handler ran on without the answer. Await it.`,
  );
}

function afterEnd(call: Call, check: () => void): void {
  if (call.outcome) setImmediate(check);
  else call.onEnd(() => setImmediate(check));
}

function logError({ exchange }: Call, error: unknown, message: string): void {
  exchange.log.error({ err: withoutToken(error, exchange.headers) }, message);
}
