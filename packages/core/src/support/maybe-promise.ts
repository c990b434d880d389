/** A value, or a promise of one. Synchronous handlers are served without a promise. */
export type MaybePromise<T> = T | Promise<T>;

/** True for any thenable, since query builders and promise libraries return their own. */
export function isPromise<T>(value: MaybePromise<T>): value is Promise<T> {
  return typeof (value as Promise<T> | null | undefined)?.then === 'function';
}

/** Continues at once with a plain value, and later with a promised one. */
export function andThen<T, U>(value: MaybePromise<T>, use: (value: T) => MaybePromise<U>): MaybePromise<U> {
  return isPromise(value) ? Promise.resolve(value).then(use) : use(value);
}

/** Gives the value back. If it is a promise that may be dropped, its rejection no longer ends the process. */
export function markHandled<T>(value: T): T {
  if (value instanceof Promise) value.catch(() => {});
  return value;
}
