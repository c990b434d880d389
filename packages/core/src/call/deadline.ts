import { startTimer } from '../support/timers.js';

/** A time limit whose clock can be stopped, as it is while a question waits for its answer. */
export class Deadline {
  readonly #onExpiry: () => void;
  #leftMs: number;
  #runningSince = 0;
  #timer: NodeJS.Timeout | undefined;
  #isCleared = false;

  constructor(limitMs: number, onExpiry: () => void) {
    this.#leftMs = limitMs;
    this.#onExpiry = onExpiry;
    this.run();
  }

  run(): void {
    if (this.#timer || this.#isCleared) return;
    this.#runningSince = performance.now();
    this.#timer = startTimer(this.#leftMs, this.#onExpiry);
  }

  stop(): void {
    if (!this.#timer) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#leftMs -= Math.floor(performance.now() - this.#runningSince);
  }

  clear(): void {
    this.#isCleared = true;
    this.stop();
  }
}
