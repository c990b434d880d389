/** Shares one value among all who ask with the same key, and forgets it once none of them holds it. */
export class WeakCache<Value extends object> {
  readonly #values = new Map<string, WeakRef<Value>>();
  readonly #cleaner = new FinalizationRegistry<string>((key) => {
    if (!this.#values.get(key)?.deref()) this.#values.delete(key);
  });

  get(key: string, make: () => Value): Value {
    let value = this.#values.get(key)?.deref();
    if (value) return value;
    value = make();
    this.#values.set(key, new WeakRef(value));
    this.#cleaner.register(value, key);
    return value;
  }
}
