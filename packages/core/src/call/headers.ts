/** Headers as Node gives them, with names in lower case. */
export type RawHeaders = Readonly<Record<string, string | string[] | undefined>>;

/** A request's HTTP headers: read-only and case-insensitive, like the platform's `Headers`. */
export interface RequestHeaders extends Iterable<[string, string]> {
  /** The header's value, or `null` when it is absent. */
  get(name: string): string | null;
  has(name: string): boolean;
  entries(): IterableIterator<[string, string]>;
  keys(): IterableIterator<string>;
  values(): IterableIterator<string>;
  forEach(visit: (value: string, name: string, headers: RequestHeaders) => void): void;
}

/** Reads Node's headers in place, where a `Headers` would copy and validate them all. */
export class HeadersView implements RequestHeaders {
  readonly #raw: RawHeaders;

  constructor(raw: RawHeaders) {
    this.#raw = raw;
  }

  get(name: string): string | null {
    const value = this.#raw[name.toLowerCase()];
    if (typeof value === 'string') return value;
    return Array.isArray(value) ? value.join(', ') : null;
  }

  has(name: string): boolean {
    return this.get(name) !== null;
  }

  *entries(): IterableIterator<[string, string]> {
    for (const name of Object.keys(this.#raw).sort()) {
      const value = this.get(name);
      // HTTP/2 pseudo-headers are no valid names to pass on to `fetch`.
      if (value !== null && !name.startsWith(':')) yield [name, value];
    }
  }

  *keys(): IterableIterator<string> {
    for (const [name] of this) yield name;
  }

  *values(): IterableIterator<string> {
    for (const [, value] of this) yield value;
  }

  forEach(visit: (value: string, name: string, headers: RequestHeaders) => void): void {
    for (const [name, value] of this) visit(value, name, this);
  }

  [Symbol.iterator](): IterableIterator<[string, string]> {
    return this.entries();
  }
}
