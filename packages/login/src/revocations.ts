import type { Broadcast, Replicas } from '#core';
import { ACCESS_TOKEN_TTL_MS, MARGIN_MS } from './limits.js';

/** After this, the grant's last access token has expired by itself. */
const KEPT_MS = ACCESS_TOKEN_TTL_MS + MARGIN_MS;

/** Each period has a record of its own, which expires whole, so none has to be pruned. */
function keyAt(time: number): string {
  return `login:v1:revoked:${Math.floor(time / KEPT_MS)}`;
}

/** The grants that ended while an access token of theirs may be about. Each replica keeps all in memory. */
export class Revocations {
  readonly #replicas: Replicas;
  readonly #announce: Broadcast<readonly string[]>;
  /** For each grant, when it can be forgotten. The oldest come first. */
  readonly #keptUntil = new Map<string, number>();
  readonly #listeners: (() => void)[] = [];

  constructor(replicas: Replicas) {
    this.#replicas = replicas;
    this.#announce = replicas.topic('login:revoked', (ids: readonly string[]) => this.#learn(ids));
    replicas.onRecovered(() => this.load());
  }

  has(grantId: string): boolean {
    return this.#keptUntil.has(grantId);
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  /** Resolves when the other replicas know too. */
  async add(grantIds: readonly string[]): Promise<void> {
    this.#learn(grantIds);
    await this.#store(grantIds);
    await this.#announce(grantIds, { confirm: true });
  }

  async load(): Promise<void> {
    const now = Date.now();
    // The next period is for a replica whose clock is ahead.
    const keys = [now - KEPT_MS, now, now + KEPT_MS].map(keyAt);
    const records = await Promise.all(keys.map((key) => this.#replicas.read(key)));
    const stored = new Set(records.flatMap((record) => [...record.keys()]));
    this.#learn([...stored]);
    // The backend has lost these, or was down when they were added.
    await this.#store([...this.#keptUntil.keys()].filter((id) => !stored.has(id)));
  }

  async #store(grantIds: readonly string[]): Promise<void> {
    const key = keyAt(Date.now());
    await Promise.all(grantIds.map((id) => this.#replicas.write(key, id, '1', 2 * KEPT_MS, { keep: true })));
  }

  #learn(grantIds: readonly string[]): void {
    const now = Date.now();
    for (const [id, until] of this.#keptUntil) {
      if (until > now) break;
      this.#keptUntil.delete(id);
    }
    const news = grantIds.filter((id) => !this.has(id));
    for (const id of news) this.#keptUntil.set(id, now + KEPT_MS);
    if (news.length > 0) for (const listener of this.#listeners) listener();
  }
}
