/** Node fires a longer timer at once. */
const LONGEST_DELAY_MS = 2 ** 31 - 1;

/** `setTimeout` for a delay that comes from an option or a token, and so may be of any size. */
export function startTimer(delayMs: number, callback: () => void): NodeJS.Timeout {
  return setTimeout(callback, Math.min(Math.max(delayMs, 0), LONGEST_DELAY_MS));
}

/** Resolves when `wait` calls back or the time is up, and leaves no timer behind. */
export function waitAtMost(delayMs: number, wait: (done: () => void) => void): Promise<void> {
  return new Promise((resolve) => {
    const timer = startTimer(delayMs, resolve);
    wait(() => {
      clearTimeout(timer);
      resolve();
    });
  });
}

/** Settles as `work` does, or rejects when the time is up, and leaves no timer behind. */
export function withDeadline<T>(work: PromiseLike<T>, delayMs: number, tooSlow: () => Error): Promise<T> {
  let timer: NodeJS.Timeout;
  const overdue = new Promise<never>((_, reject) => (timer = startTimer(delayMs, () => reject(tooSlow()))));
  return Promise.race([work, overdue]).finally(() => clearTimeout(timer));
}
