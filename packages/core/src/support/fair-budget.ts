/** Something that is kept in memory for a caller, and can be given up. */
export interface Evictable {
  readonly owner: string;
  evict(): void;
}

/** An eviction frees more than it must, so that its sorting is spread over many additions. */
const LEFT_AFTER_EVICTION = 7 / 8;

/** A bound on bytes that callers share. When it is passed, those who hold the most lose their oldest entries. */
export class FairBudget {
  readonly #limit: number;
  readonly #bytes = new Map<Evictable, number>();
  #total = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Adds an entry or changes its size. That may evict any entry, this one included. */
  set(entry: Evictable, bytes: number): void {
    this.delete(entry);
    if (bytes > this.#limit) return entry.evict();
    this.#bytes.set(entry, bytes);
    this.#total += bytes;
    if (this.#total > this.#limit) this.#makeRoom();
  }

  delete(entry: Evictable): void {
    this.#total -= this.#bytes.get(entry) ?? 0;
    this.#bytes.delete(entry);
  }

  #makeRoom(): void {
    const held = new Map<string, number>();
    // An entry's rank is what its owner holds in it and in all newer entries.
    const ranked = [...this.#bytes].reverse().map(([entry, bytes]) => {
      const rank = (held.get(entry.owner) ?? 0) + bytes;
      held.set(entry.owner, rank);
      return { entry, rank };
    });
    for (const { entry } of ranked.reverse().sort((a, b) => b.rank - a.rank)) {
      if (this.#total <= this.#limit * LEFT_AFTER_EVICTION) return;
      this.delete(entry);
      entry.evict();
    }
  }
}
