/** The scopes that the app offers, with its words for each. */
export class Scopes {
  readonly names: readonly string[];
  readonly #words: ReadonlyMap<string, string>;
  readonly #implied: ReadonlyMap<string, readonly string[]>;

  constructor(words: Readonly<Record<string, string>>, implied: Readonly<Record<string, readonly string[]>>) {
    this.names = Object.keys(words);
    this.#words = new Map(Object.entries(words));
    this.#implied = new Map(Object.entries(implied));
  }

  describe(scope: string): string {
    return this.#words.get(scope) ?? scope;
  }

  /**
   * The offered scopes that a `scope` parameter names, or `undefined` if it names none. Others are left out and
   * not refused, since clients add ones such as `openid` and `offline_access` by themselves.
   */
  named(parameter: string | undefined): string[] | undefined {
    const asked = parameter?.split(' ') ?? [];
    const known = this.names.filter((scope) => asked.includes(scope));
    return known.length > 0 ? known : undefined;
  }

  /** Those of `scopes` that a user who holds `held` can grant. Without `held`, they can grant any. */
  cap(scopes: readonly string[], held: readonly string[] | undefined): readonly string[] {
    if (!held) return scopes;
    const all = this.withImplied(held);
    return scopes.filter((scope) => all.has(scope));
  }

  withImplied(scopes: readonly string[]): Set<string> {
    const all = new Set(scopes);
    for (const scope of all) for (const narrower of this.#implied.get(scope) ?? []) all.add(narrower);
    return all;
  }
}
