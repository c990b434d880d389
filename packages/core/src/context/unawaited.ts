import { isSuspension } from '../input/suspension.js';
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
export function logIfUnawaited<T>(member: string, call: Call, work: Promise<T>): Promise<T> {
  const watched = new WatchedPromise<T>((resolve, reject) => void work.then(resolve, reject));
  void Promise.prototype.then.call(watched, undefined, (error: unknown) => {
    if (watched.isAwaited || isSuspension(error) || (call.abortReason && error === call.abortReason)) return;
    const report = (): void => {
      if (watched.isAwaited) return;
      const { log, headers } = call.exchange;
      log.error({ err: withoutToken(error, headers) }, `A ${member} failed, and was not awaited. Await it.`);
    };
    if (call.outcome) setImmediate(report);
    else call.onEnd(report);
  });
  return watched;
}
