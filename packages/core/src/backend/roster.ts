import { randomId } from '../support/digest.js';
import { waitAtMost } from '../support/timers.js';
import type { Store } from './store.js';

/** A field for each replica, under its id. */
const KEY = 'replicas';
/** Each replica renews it far more often, so it expires only when all have gone. */
const TTL_MS = 60_000;
/** A replica that crashes leaves its entry behind. Past this many the roster starts anew. */
const MAX_ENTRIES = 1000;
/** The wait has a limit, since the roster still has a replica that is frozen or has just crashed. */
const LONGEST_WAIT_MS = 1000;

/** The running replicas of a server, so that one can wait until the others have acted on its message. */
export class Roster {
  readonly #store: Pick<Store, 'read' | 'update'>;
  readonly #id: string;
  readonly #onLate: () => void;
  readonly #waits = new Map<string, (replica: string) => void>();
  /** The replicas that were struck off for their silence. */
  readonly #overdue = new Set<string>();

  /** `onLate` is called when a replica confirms a message after the wait for it has ended. */
  constructor(store: Pick<Store, 'read' | 'update'>, id: string, onLate: () => void) {
    this.#store = store;
    this.#id = id;
    this.#onLate = onLate;
  }

  /** Enters a replica. Never rejects, since the next heartbeat tries again. */
  async join(replica: string = this.#id): Promise<void> {
    const entry = { set: { [replica]: '' }, ttlMs: TTL_MS };
    try {
      if (await this.#store.update(KEY, { ...entry, maxFields: MAX_ENTRIES })) return;
      await this.#store.update(KEY, { ...entry, clear: true });
    } catch {
      // The backend logs an outage or a refusal itself.
    }
  }

  /** Strikes replicas off. Never rejects, since one that stays only makes the next sender wait. */
  async leave(replicas: readonly string[] = [this.#id]): Promise<void> {
    const set = Object.fromEntries(replicas.map((replica) => [replica, null]));
    await this.#store.update(KEY, { set }).catch(() => {});
  }

  /** Sends a message that asks for this receipt, and waits until every other replica has sent it back. */
  async confirm(send: (receipt: string) => Promise<void>): Promise<void> {
    const missing = new Set((await this.#store.read(KEY)).keys());
    missing.delete(this.#id);
    const receipt = randomId();
    let onComplete: (() => void) | undefined;
    this.#waits.set(receipt, (replica) => {
      if (missing.delete(replica) && missing.size === 0) onComplete?.();
    });
    try {
      await send(receipt);
      if (missing.size > 0) await waitAtMost(LONGEST_WAIT_MS, (done) => (onComplete = done));
    } finally {
      this.#waits.delete(receipt);
    }
    if (missing.size === 0) return;
    if (this.#overdue.size > MAX_ENTRIES) this.#overdue.clear();
    for (const replica of missing) this.#overdue.add(replica);
    await this.leave([...missing]);
  }

  receive(receipt: string, replica: string): void {
    this.#waits.get(receipt)?.(replica);
    if (!this.#overdue.delete(replica)) return;
    void this.join(replica);
    this.#onLate();
  }
}
