import type { Session } from './session.js';

export const CONNECT_MS = 5000;
/** Leaves room for the rest of a request that must fail within two seconds. */
const OPERATION_MS = 1500;
/** The slowest network that a deadline allows for, 500 kB a second. */
const BYTES_PER_MS = 500;
/** A deadline passes in steps of this length, so that a stall of this process counts as one step. */
const STEP_MS = 300;

interface Waiter {
  readonly ms: number;
  readonly reject: (reason: unknown) => void;
  readonly tooSlow: (() => Error | undefined) | undefined;
}

/** The time for an operation that moves this much. Its progress cannot be seen, since kernels and proxies buffer. */
export function deadlineMs(bytes: number = 0): number {
  return OPERATION_MS + Math.floor(bytes / BYTES_PER_MS);
}

/**
 * Deadlines for operations that wait behind each other. Only the oldest has its clock running, so a long line is no
 * outage while it moves. When that one is overdue or the session ends, all fail, and may still take effect.
 */
export class Line {
  readonly #waiting = new Set<Waiter>();
  #oldest: Waiter | undefined;
  #timer: NodeJS.Timeout | undefined;
  #endedBy: unknown;

  constructor(session: Session) {
    session.onEnd((reason) => this.#failAll((this.#endedBy = reason)));
  }

  /** Settles as `work` does, unless the line fails first. `tooSlow` may give a better reason than silence. */
  watch<T>(work: Promise<T>, ms: number = OPERATION_MS, tooSlow?: Waiter['tooSlow']): Promise<T> {
    return new Promise((resolve, reject) => {
      const waiter = { ms, reject, tooSlow };
      void work.then(resolve, reject).then(() => {
        this.#waiting.delete(waiter);
        if (waiter === this.#oldest) this.#startClock();
      });
      if (this.#endedBy) return reject(this.#endedBy);
      this.#waiting.add(waiter);
      if (!this.#oldest) this.#startClock();
    });
  }

  #startClock(): void {
    clearTimeout(this.#timer);
    [this.#oldest] = this.#waiting;
    if (this.#oldest) this.#countDown(this.#oldest, this.#oldest.ms);
  }

  #countDown(waiter: Waiter, leftMs: number): void {
    if (leftMs > 0) {
      this.#timer = setTimeout(() => this.#countDown(waiter, leftMs - STEP_MS), Math.min(leftMs, STEP_MS));
      return;
    }
    // Timers run before the answers that came meanwhile are read.
    setImmediate(() => {
      if (waiter === this.#oldest)
        this.#failAll(waiter.tooSlow?.() ?? new Error(`no answer within ${waiter.ms} ms`));
    });
  }

  #failAll(reason: unknown): void {
    for (const { reject } of this.#waiting) reject(reason);
    this.#waiting.clear();
    this.#startClock();
  }
}
