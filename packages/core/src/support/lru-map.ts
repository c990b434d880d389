interface Slot<Value> {
  readonly value: Value;
  lastUse: number;
}

/**
 * Keeps at most `capacity` values, and drops the one used longest ago. A read only notes its time, since moving
 * a key to the end of a `Map` makes V8 copy the whole table again and again.
 */
export class LruMap<Value> {
  readonly #capacity: number;
  readonly #slots = new Map<string, Slot<Value>>();
  #clock = 0;
  /** The keys as they were last sorted, with the oldest at the end. */
  #byAge: { key: string; lastUse: number }[] = [];

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get(key: string): Value | undefined {
    const slot = this.#slots.get(key);
    if (slot) slot.lastUse = ++this.#clock;
    return slot?.value;
  }

  set(key: string, value: Value): void {
    this.#slots.set(key, { value, lastUse: ++this.#clock });
    while (this.#slots.size > this.#capacity) {
      const oldest = this.#byAge.pop() ?? this.#sort().pop()!;
      // A key that was used after the sort is newer than all that were not.
      if (this.#slots.get(oldest.key)?.lastUse === oldest.lastUse) this.#slots.delete(oldest.key);
    }
  }

  delete(key: string): void {
    this.#slots.delete(key);
  }

  clear(): void {
    this.#slots.clear();
  }

  #sort(): { key: string; lastUse: number }[] {
    this.#byAge = Array.from(this.#slots, ([key, { lastUse }]) => ({ key, lastUse }));
    return this.#byAge.sort((a, b) => b.lastUse - a.lastUse);
  }
}
