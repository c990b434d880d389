const SHORTEST_MS = 1000;
const LONGEST_MS = 15_000;
/** Each job that is put off comes back this much later than the one before it. */
const SPACING_MS = 20;

/** Spreads out the jobs that one worker puts off, so that a thousand of them do not all return each second. */
export class RetrySchedule {
  #latest = 0;

  nextDelayMs(): number {
    const now = performance.now();
    this.#latest = Math.min(Math.max(this.#latest, now) + SPACING_MS, now + LONGEST_MS);
    return Math.ceil(Math.max(SHORTEST_MS, this.#latest - now));
  }
}
