import { waitAtMost } from './timers.js';

/** A set of things under way, which a shutdown can wait for. */
export class InFlight<T> extends Set<T> {
  #onEmpty: (() => void) | undefined;

  override delete(member: T): boolean {
    const wasMember = super.delete(member);
    if (this.size === 0) this.#onEmpty?.();
    return wasMember;
  }

  /** Resolves when the last member has left or the time is up. One caller waits at a time. */
  async emptied(withinMs: number): Promise<void> {
    if (this.size > 0) await waitAtMost(withinMs, (done) => (this.#onEmpty = done));
  }
}
