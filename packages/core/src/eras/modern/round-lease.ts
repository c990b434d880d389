import type { Holding, Store } from '../../backend/store.js';
import { randomId } from '../../support/digest.js';

const HOLDER = 'holder:v1';
const RENEW_MS = 2000;
/** How long the lease of a process that has died keeps other copies waiting. */
const LEASE_MS = 6000;

/** The right to run a round, which one copy of its request has at a time. */
export class RoundLease {
  readonly #store: Store;
  readonly #key: string;
  readonly #holding: Holding;
  readonly #id = randomId();
  #renewal: NodeJS.Timeout | undefined;

  constructor(store: Store, key: string, holding: Holding) {
    this.#store = store;
    this.#key = key;
    this.#holding = holding;
  }

  /** Gives false while another copy has it. */
  async take(): Promise<boolean> {
    if (!(await this.#change(null, this.#id))) return false;
    this.#renewal = setInterval(() => this.#changeOwn(this.#id), RENEW_MS).unref();
    return true;
  }

  release(): void {
    if (!this.#renewal) return;
    clearInterval(this.#renewal);
    this.#renewal = undefined;
    this.#changeOwn(null);
  }

  /** If this fails, the lease expires. */
  #changeOwn(holder: string | null): void {
    this.#change(this.#id, holder).catch(() => {});
  }

  #change(from: string | null, to: string | null): Promise<boolean> {
    const update = { when: { [HOLDER]: from }, set: { [HOLDER]: to }, ttlMs: LEASE_MS };
    return this.#store.update(this.#key, { ...this.#holding, ...update });
  }
}
