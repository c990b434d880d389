/** Leaves room for the rest of a request that must fail within two seconds. */
export const OPERATION_MS = 1500;
/** The slowest network that a deadline allows for, 500 kB a second. */
const BYTES_PER_MS = 500;
/** Even a Redis that keeps sending must answer some time, or else operations would pile up without bound. */
const LONGEST_MS = 120_000;

/** The time to allow for sending. Its progress cannot be seen, since the kernel and proxies buffer megabytes. */
export function sendingMs(bytes: number): number {
  return Math.floor(bytes / BYTES_PER_MS);
}

/**
 * Rejects if Redis has not answered in time. Redis may still carry the operation out.
 * `heardAt` says when bytes last arrived, and the time counts from then, so a long answer may take longer.
 */
export function withDeadline<T>(
  operation: Promise<T>,
  ms: number = OPERATION_MS,
  heardAt?: () => number,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const startedAt = performance.now();
    let countedFrom = startedAt;
    let timer: NodeJS.Timeout | undefined;
    // After a stall of this process, timers run before the answers that came meanwhile are read.
    const wait = (waitMs: number): void => void (timer = setTimeout(() => setImmediate(check), waitMs));

    function check(): void {
      if (!timer) return;
      const heard = heardAt?.() ?? 0;
      if (heard <= countedFrom || heard - startedAt > LONGEST_MS)
        return reject(new Error(`no answer within ${ms} ms`));
      countedFrom = heard;
      wait(Math.max(heard + ms - performance.now(), 0));
    }

    wait(ms);
    operation.then(resolve, reject).finally(() => {
      clearTimeout(timer);
      timer = undefined;
    });
  });
}
