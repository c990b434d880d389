import { randomId } from '../support/digest.js';
import { waitAtMost } from '../support/timers.js';

/** The wait has a limit, since the bus still counts a replica that is frozen or has just crashed. */
const LONGEST_WAIT_MS = 1000;

/** Counts the replicas that say they have acted on a message from this one. */
export class Acks {
  readonly #onLate: () => void;
  readonly #counters = new Map<string, () => void>();
  /** The last message that was given up on. A replica that confirms it has had all before it. */
  #overdue: string | undefined;

  /** `onLate` is called when a replica confirms a message after the wait for it has ended. */
  constructor(onLate: () => void) {
    this.#onLate = onLate;
  }

  /** `send` puts the id in its message, and gives the number of other replicas that the message goes to. */
  async collect(send: (id: string) => Promise<number>): Promise<void> {
    const id = randomId();
    let missing = 0;
    let onComplete: (() => void) | undefined;
    this.#counters.set(id, () => {
      if (--missing === 0) onComplete?.();
    });
    try {
      // Acks can overtake the answer to `send`.
      const expected = await send(id);
      missing += expected;
      if (missing > 0) await waitAtMost(LONGEST_WAIT_MS, (done) => (onComplete = done));
      if (missing > 0) this.#overdue = id;
    } finally {
      this.#counters.delete(id);
    }
  }

  receive(id: string): void {
    if (id === this.#overdue) this.#onLate();
    else this.#counters.get(id)?.();
  }
}
