import type { Broadcast, Logger, Replicas } from '#core';
import { grantKey } from './keys.js';
import { ACCESS_TOKEN_TTL_MS, MARGIN_MS, MAX_REMEMBERED_REVOCATIONS } from './limits.js';

/** After this, a revoked grant's last access token has expired by itself. */
const PERIOD_MS = ACCESS_TOKEN_TTL_MS + MARGIN_MS;
/** Keeps a bus message small, and bounds the backend operations that are under way at once. */
const BATCH_SIZE = 100;

/** Each period has a record of its own, which expires whole, so none has to be pruned. */
function keyAt(time: number): string {
  return `login:v1:revoked:${Math.floor(time / PERIOD_MS)}`;
}

/**
 * The grants that were ended early. Deleting a grant's record is not enough: its access tokens are checked in
 * memory, and a backend that returns from a snapshot has the record again.
 */
export class Revocations {
  readonly #replicas: Replicas;
  readonly #log: Logger;
  readonly #announce: Broadcast<readonly string[]>;
  /** When this replica learnt of each, oldest first. */
  readonly #learntAt = new Map<string, number>();
  readonly #listeners: (() => void)[] = [];

  constructor(replicas: Replicas, log: Logger) {
    this.#replicas = replicas;
    this.#log = log;
    this.#announce = replicas.topic('login:revoked', (ids: readonly string[]) => this.#learn(ids));
    replicas.onRecovered(() => this.load());
  }

  has(grantId: string): boolean {
    return this.#learntAt.has(grantId);
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  /** Deletes the grants, and resolves when the other replicas know too. */
  async add(grantIds: readonly string[]): Promise<void> {
    this.#learn(grantIds);
    await inBatches(grantIds, async (ids) => {
      await this.#delete(ids);
      await this.#store(ids);
      await this.#announce(ids, { confirm: true });
    });
  }

  /** Learns the recent revocations from the backend, and repeats those that it has lost or never got. */
  async load(): Promise<void> {
    const now = Date.now();
    // The next period is for a replica whose clock is ahead.
    const keys = [now - PERIOD_MS, now, now + PERIOD_MS].map(keyAt);
    const records = await Promise.all(keys.map((key) => this.#replicas.read(key)));
    const stored = new Set(records.flatMap((record) => [...record.keys()]));
    this.#learn([...stored]);

    const unstored = [...this.#learntAt.keys()].filter((id) => !stored.has(id));
    const isRecent = (id: string): boolean => now - this.#learntAt.get(id)! < PERIOD_MS;
    const [recent, older] = [unstored.filter(isRecent), unstored.filter((id) => !isRecent(id))];
    await this.add(recent);
    await inBatches(older, (ids) => this.#delete(ids));
  }

  async #delete(grantIds: readonly string[]): Promise<void> {
    await Promise.all(grantIds.map((id) => this.#replicas.remove(grantKey(id))));
  }

  /** A full backend still deletes and publishes, which is enough to end a grant. */
  async #store(grantIds: readonly string[]): Promise<void> {
    const key = keyAt(Date.now());
    await Promise.all(
      grantIds.map((id) => this.#replicas.write(key, id, '1', 2 * PERIOD_MS, { keep: true })),
    ).catch((err: unknown) => this.#log.warn({ err }, 'appLogin ended a grant, but could not record that.'));
  }

  #learn(grantIds: readonly string[]): void {
    const now = Date.now();
    const news = grantIds.filter((id) => !this.has(id));
    for (const id of news) this.#learntAt.set(id, now);
    for (const [id, at] of this.#learntAt) {
      if (this.#learntAt.size <= MAX_REMEMBERED_REVOCATIONS || now - at < PERIOD_MS) break;
      this.#learntAt.delete(id);
    }
    if (news.length > 0) for (const listener of this.#listeners) listener();
  }
}

async function inBatches(ids: readonly string[], work: (batch: string[]) => Promise<void>): Promise<void> {
  for (let start = 0; start < ids.length; start += BATCH_SIZE)
    await work(ids.slice(start, start + BATCH_SIZE));
}
