import { promiseHooks } from 'node:v8';
import { isSuspension } from './asking/suspension.js';
import { withoutToken } from './bearer-token.js';
import type { Call } from './call.js';

const { then } = Promise.prototype;

/** A promise that knows whether anyone has waited for it. `await` calls `then` on a subclass. */
export class WatchedPromise<T> extends Promise<T> {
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

/** A question's rejection when its call has ended without an abort. The call logs that once. */
export class QuestionWithdrawn extends Error {
  override name = 'AbortError';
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
): WatchedPromise<T> {
  const watched = new WatchedPromise<T>((resolve, reject) => {
    void work.then(resolve, (error: unknown) => {
      if (isQuestion || isSuspension(error)) handleConsequences();
      void then.call(watched, undefined, ignore);
      reject(error);
      const isExpected = isSuspension(error) || error instanceof QuestionWithdrawn;
      if (watched.isAwaited || isExpected || (call.abortReason && error === call.abortReason)) return;
      afterEnd(call, () => {
        if (watched.isAwaited) return;
        const { log, headers } = call.exchange;
        log.error(
          { err: withoutToken(error, headers) },
          `A ${member} failed, and was not awaited. Await it.`,
        );
      });
    });
  });
  return watched;
}

function ignore(): void {}

let isCollecting = false;

/**
 * In `const a = ask(), b = ask(); await a; await b`, nothing handles `b` once `a` has rejected. Those promises are the
 * app's, and any client can have both questions reject, which would end the process. So this marks as handled
 * each promise that settles before the microtask queue is next empty. It must be called from a microtask.
 */
function handleConsequences(): void {
  if (isCollecting) return;
  const settled: Promise<unknown>[] = [];
  let stop: () => void;
  try {
    stop = promiseHooks.onSettled((promise) => void settled.push(promise)) as () => void;
  } catch {
    // Bun and Deno may not have these hooks.
    return;
  }
  isCollecting = true;
  // Node runs this before it looks for unhandled rejections.
  process.nextTick(() => {
    stop();
    isCollecting = false;
    for (const promise of settled) void then.call(promise, undefined, ignore);
  });
}

function afterEnd(call: Call, check: () => void): void {
  if (call.hasEnded) setImmediate(check);
  else call.onEnd(() => setImmediate(check));
}
