import type { Call } from '../context/call.js';
import { Cacheable } from '../context/method-result.js';
import { Serialized } from '../protocol/encode.js';
import { invalidParams } from '../protocol/errors.js';
import type { CacheHints } from '../protocol/types.js';
import type { Item } from './item.js';

export interface ListSettings {
  readonly pageSize: number;
  readonly cache: Required<CacheHints>;
}

/** One paged list. Unless it varies by caller, each page is serialised once until the catalog changes. */
export class Listing<Listed extends Item> {
  readonly #field: string;
  readonly #settings: ListSettings;
  readonly #source: () => Listed[];
  readonly #entryOf: (item: Listed) => string;
  readonly #pages = new Map<number, Serialized>();
  #snapshot: { items: Listed[]; variesByCaller: boolean } | undefined;

  constructor(
    field: string,
    settings: ListSettings,
    source: () => Listed[],
    entryOf: (item: Listed) => string = (item) => item.listing,
  ) {
    this.#field = field;
    this.#settings = settings;
    this.#source = source;
    this.#entryOf = entryOf;
  }

  invalidate(): void {
    this.#snapshot = undefined;
    this.#pages.clear();
  }

  /** The page that the call asks for. `extra` entries, made for this caller, follow the registered ones. */
  page(call: Call, extra?: readonly string[]): Cacheable {
    const offset = this.#readCursor(call.request.params.cursor);
    const { items, variesByCaller } = (this.#snapshot ??= this.#takeSnapshot());
    const { cache } = this.#settings;

    if (variesByCaller || extra) {
      const entries = items.filter((item) => item.isVisibleTo(call.auth)).map(this.#entryOf);
      return new Cacheable(this.#serialize(entries.concat(extra ?? []), offset), {
        ttlMs: cache.ttlMs,
        scope: 'private',
      });
    }

    let page = this.#pages.get(offset);
    if (!page) {
      page = this.#serialize(items.map(this.#entryOf), offset);
      if (offset <= items.length) this.#pages.set(offset, page);
    }
    return new Cacheable(page, cache);
  }

  #takeSnapshot(): { items: Listed[]; variesByCaller: boolean } {
    const items = this.#source();
    return { items, variesByCaller: items.some((item) => item.mayBeHidden) };
  }

  #serialize(entries: readonly string[], offset: number): Serialized {
    const end = offset + this.#settings.pageSize;
    const next = end < entries.length ? `,"nextCursor":"${this.#cursor(end)}"` : '';
    return new Serialized(`{"${this.#field}":[${entries.slice(offset, end).join(',')}]${next}}`);
  }

  #cursor(offset: number): string {
    return Buffer.from(`${this.#field}:${offset}`).toString('base64url');
  }

  #readCursor(cursor: unknown): number {
    if (cursor == null || cursor === '') return 0;
    if (typeof cursor === 'string') {
      const offset = Number(Buffer.from(cursor, 'base64url').toString().slice(`${this.#field}:`.length));
      if (offset > 0 && offset % this.#settings.pageSize === 0 && this.#cursor(offset) === cursor)
        return offset;
    }
    throw invalidParams('The cursor is not one that this list gave. List again without a cursor.');
  }
}
