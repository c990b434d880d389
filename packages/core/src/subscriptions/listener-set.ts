import type { Auth } from '../protocol/auth.js';
import { VISITS_PER_TURN } from '../support/paced.js';
import type { Listener } from './checked-delivery.js';

/** Sorts callers into groups, such as by tenant. It never throws, and its identity names its index. */
export type KeyOf = (auth: Auth | null) => string | undefined;

/** Some of a topic's listeners. */
export interface Selection {
  /** Equal for selections of the same listeners. */
  readonly id: string;
  includes(auth: Auth | null): boolean;
  /** A key that all of them have, which spares a look at every listener. */
  readonly lookUp?: { readonly keyOf: KeyOf; readonly key: string } | undefined;
}

class Index {
  readonly #keyOf: KeyOf;
  readonly #byKey = new Map<string, Set<Listener>>();
  readonly #keys = new Map<Listener, string>();

  constructor(keyOf: KeyOf, listeners: Iterable<Listener>) {
    this.#keyOf = keyOf;
    for (const listener of listeners) this.update(listener);
  }

  get(key: string): Iterable<Listener> {
    return this.#byKey.get(key) ?? [];
  }

  /** Files a listener under its present key, and says whether that has changed. */
  update(listener: Listener): boolean {
    const key = this.#keyOf(listener.auth);
    if (key === this.#keys.get(listener)) return false;
    this.delete(listener);
    if (key !== undefined) {
      this.#keys.set(listener, key);
      this.#byKey.set(key, (this.#byKey.get(key) ?? new Set<Listener>()).add(listener));
    }
    return true;
  }

  delete(listener: Listener): void {
    const key = this.#keys.get(listener);
    if (key === undefined) return;
    this.#keys.delete(listener);
    const others = this.#byKey.get(key)!;
    if (others.delete(listener) && others.size === 0) this.#byKey.delete(key);
  }
}

/** The listeners of one topic. Where they are many, an index lets one tenant's notice cost only that tenant's streams. */
export class ListenerSet {
  readonly all = new Set<Listener>();
  /** Each is built by the first selection that needs it. */
  #indexes: Map<KeyOf, Index> | undefined;

  add(listener: Listener): this {
    this.all.add(listener);
    this.#indexes?.forEach((index) => index.update(listener));
    return this;
  }

  delete(listener: Listener): boolean {
    this.#indexes?.forEach((index) => index.delete(listener));
    return this.all.delete(listener);
  }

  select(selection: Selection | undefined): Set<Listener> {
    if (!selection) return this.all;
    const { lookUp } = selection;
    const usesIndex = lookUp && this.all.size > VISITS_PER_TURN;
    const candidates = usesIndex ? this.#indexBy(lookUp.keyOf).get(lookUp.key) : this.all;
    return new Set([...candidates].filter(({ auth }) => selection.includes(auth)));
  }

  /** Brings a listener's place in an index up to date, and says whether it had to move. */
  reindex(listener: Listener, keyOf: KeyOf): boolean {
    return this.#indexes?.get(keyOf)?.update(listener) === true;
  }

  #indexBy(keyOf: KeyOf): Index {
    const index = this.#indexes?.get(keyOf) ?? new Index(keyOf, this.all);
    (this.#indexes ??= new Map()).set(keyOf, index);
    return index;
  }
}
