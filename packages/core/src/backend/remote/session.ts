/**
 * The use of a database between two outages. Its connections open together and end together, with all that is under
 * way. So no message is missed unseen, and no work piles up behind a silent database.
 */
export class Session {
  readonly #listeners: ((reason: unknown) => void)[] = [];
  #reason: unknown;

  get hasEnded(): boolean {
    return this.#reason !== undefined;
  }

  /** Calls `listener` when the session ends, or at once if it has. */
  onEnd(listener: (reason: unknown) => void): void {
    if (this.hasEnded) listener(this.#reason);
    else this.#listeners.push(listener);
  }

  end(reason: unknown): void {
    if (this.hasEnded) return;
    this.#reason = reason;
    for (const listener of this.#listeners.splice(0)) listener(reason);
  }
}
