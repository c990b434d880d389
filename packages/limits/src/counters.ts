import { LRUCache } from 'lru-cache';
import type { Counter, ExtensionHost } from '#core';

/** How many counters a replica remembers for an outage. Past that, the one unused for longest starts again. */
const MAX_REMEMBERED = 10_000;

interface Window {
  count: number;
  readonly endsAt: number;
}

/** Counts in fixed windows in the backend. While that fails, this replica goes on from the last count that it saw. */
export class Counters {
  readonly #host: ExtensionHost;
  readonly #windowMs: number;
  readonly #remembered = new LRUCache<string, Window>({ max: MAX_REMEMBERED });
  #warnsAgainAt = 0;

  constructor(host: ExtensionHost, windowMs: number) {
    this.#host = host;
    this.#windowMs = windowMs;
  }

  /** Never rejects. */
  async increment(key: string): Promise<Counter> {
    try {
      const counter = await this.#host.replicas.increment(key, this.#windowMs);
      this.#remembered.set(key, { count: counter.count, endsAt: Date.now() + counter.expiresInMs });
      return counter;
    } catch (error) {
      this.#warn(error);
      return this.#incrementHere(key);
    }
  }

  #incrementHere(key: string): Counter {
    const now = Date.now();
    let window = this.#remembered.get(key);
    if (!window || window.endsAt <= now) {
      window = { count: 0, endsAt: now + this.#windowMs };
      this.#remembered.set(key, window);
    }
    return { count: ++window.count, expiresInMs: window.endsAt - now };
  }

  /** At most once a minute, since a full backend fails some calls and counts others. */
  #warn(err: unknown): void {
    if (Date.now() < this.#warnsAgainAt) return;
    this.#warnsAgainAt = Date.now() + 60_000;
    this.#host.log.warn(
      { err },
      'rateLimit cannot count in the backend, which is down or full. Each replica counts for itself until that is mended.',
    );
  }
}
