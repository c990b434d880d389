const MIB = 1024 * 1024;
/** Past this, a response that its client has not read from for `STALE_MS` is cut off. */
const BUDGET_BYTES = 64 * MIB;
const STALE_MS = 2000;
/** Past this, the stalest is cut off at once. */
const CEILING_BYTES = 256 * MIB;

export interface Unsent {
  /** Closes the connection, and lets go of what it holds. */
  cutOff(): void;
}

/** Bounds the bytes of replies that wait for their clients. */
class UnsentBudget {
  /** The stalest first. */
  readonly #held = new Map<Unsent, { bytes: number; readonly readAt: number }>();
  #total = 0;
  #isWatching = false;

  /** Says how much a response holds now. */
  set(response: Unsent, bytes: number): void {
    if (bytes === 0) return this.delete(response);
    const entry = this.#held.get(response) ?? { bytes: 0, readAt: performance.now() };
    this.#total += bytes - entry.bytes;
    entry.bytes = bytes;
    this.#held.set(response, entry);
    for (const [stalest] of this.#held) {
      if (this.#total <= CEILING_BYTES) break;
      // One reply alone may be of any size.
      if (stalest !== response) this.#cutOff(stalest);
    }
    this.#watch();
  }

  progressed(response: Unsent): void {
    const entry = this.#held.get(response);
    if (this.#held.delete(response)) this.#held.set(response, { ...entry!, readAt: performance.now() });
  }

  delete(response: Unsent): void {
    this.#total -= this.#held.get(response)?.bytes ?? 0;
    this.#held.delete(response);
  }

  #watch(): void {
    if (this.#isWatching || this.#total <= BUDGET_BYTES) return;
    this.#isWatching = true;
    // Sockets are polled between a timer and an immediate, so a busy process is not taken for a stalled client.
    setTimeout(() => setImmediate(() => this.#cutOffStale()), STALE_MS / 8).unref();
  }

  #cutOffStale(): void {
    for (const [response, { readAt }] of this.#held) {
      if (this.#total <= BUDGET_BYTES || performance.now() - readAt < STALE_MS) break;
      this.#cutOff(response);
    }
    this.#isWatching = false;
    this.#watch();
  }

  #cutOff(response: Unsent): void {
    this.delete(response);
    response.cutOff();
  }
}

/** One for the process, whose memory all mounts share. */
export const unsentBudget: UnsentBudget = new UnsentBudget();
