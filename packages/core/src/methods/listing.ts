import type { Item } from '../catalog/item.js';
import type { Entry, Section } from '../catalog/section.js';
import type { CatalogView } from '../catalog/view.js';
import { Cacheable } from '../call/method-result.js';
import type { Frame } from '../call/frame.js';
import type { Auth } from '../protocol/auth.js';
import { Serialized } from '../protocol/encode.js';
import { invalidParams, type McpError } from '../protocol/errors.js';
import type { CacheHints, ClientCapabilities } from '../protocol/types.js';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';

export interface ListSettings {
  /** The `pageSize` option. */
  readonly pageSize: number | undefined;
  readonly cache: Required<CacheHints>;
}

const DEFAULT_PAGE_SIZE = 200;

export function badCursor(): McpError {
  return invalidParams('The cursor is not one that this list gave. List again without a cursor.');
}

/** The entries that exist for a caller. Of two namesakes, that is the one in the earlier section. */
export function entriesFor<Listed extends Item>(
  sections: readonly Section[],
  entriesOf: (section: Section) => Iterable<Entry<Listed>>,
  auth: Auth | null,
  client?: ClientCapabilities,
): Entry<Listed>[] {
  const byName = new Map<string, Entry<Listed>>();
  for (const section of sections) {
    for (const entry of entriesOf(section)) {
      if (!byName.has(entry.name) && entry.existsFor(auth, client)) byName.set(entry.name, entry);
    }
  }
  return [...byName.values()];
}

export interface ListKind<Listed extends Item> {
  /** The member of the result that holds the entries. */
  readonly field: string;
  readonly defaultPageSize?: number;
  /** Default: the entry's own listing. */
  readonly toJson?: (entry: Entry<Listed>) => string;
  readonly entriesOf: (section: Section) => Iterable<Entry<Listed>>;
}

/** One paged list. Unless it varies by caller, each page is serialised once until the catalog changes. */
export class Listing<Listed extends Item> {
  readonly pageSize: number;
  readonly #kind: ListKind<Listed>;
  readonly #settings: ListSettings;
  /** By offset, the pages of the registered items, or `null` if some may be hidden. */
  readonly #pages = new WeakMap<Section, Map<number, Cacheable> | null>();

  constructor(kind: ListKind<Listed>, settings: ListSettings) {
    this.#kind = kind;
    this.#settings = settings;
    this.pageSize = settings.pageSize ?? kind.defaultPageSize ?? DEFAULT_PAGE_SIZE;
  }

  /** The page that the request asks for. */
  page(view: CatalogView, { request, call }: Frame): MaybePromise<Cacheable> {
    const offset = this.readOffset(request.params.cursor);
    const pages = view.hasSources ? null : this.#pagesOf(view.registered);
    if (!pages) {
      return andThen(view.sections(), (sections) =>
        this.privately(this.#slice(this.entries(sections, call.auth, call.peer.capabilities), offset)),
      );
    }
    let page = pages.get(offset);
    if (!page) {
      const entries = this.entries([view.registered], null);
      page = new Cacheable(this.#slice(entries, offset), this.#settings.cache);
      if (offset <= entries.length) pages.set(offset, page);
    }
    return page;
  }

  entries(sections: readonly Section[], auth: Auth | null, client?: ClientCapabilities): Entry<Listed>[] {
    return entriesFor(sections, this.#kind.entriesOf, auth, client);
  }

  /** A page that was made for one caller. */
  privately(page: Serialized): Cacheable {
    return new Cacheable(page, { ttlMs: this.#settings.cache.ttlMs, scope: 'private' });
  }

  /** The page at this offset of a whole list. */
  slice<Each>(all: readonly Each[], offset: number, toJson: (each: Each) => string): Serialized {
    const end = offset + this.pageSize;
    return this.serialize(
      all.slice(offset, end).map(toJson),
      end < all.length ? this.cursorAt(end) : undefined,
    );
  }

  serialize(entries: readonly string[], nextCursor: string | undefined): Serialized {
    const next = nextCursor === undefined ? '' : `,"nextCursor":"${nextCursor}"`;
    return new Serialized(`{"${this.#kind.field}":[${entries.join(',')}]${next}}`);
  }

  cursorAt(offset: number): string {
    return Buffer.from(`${this.#kind.field}:${offset}`).toString('base64url');
  }

  readOffset(cursor: unknown): number {
    if (cursor == null || cursor === '') return 0;
    if (typeof cursor !== 'string') throw badCursor();
    const offset = Number(Buffer.from(cursor, 'base64url').toString().slice(`${this.#kind.field}:`.length));
    if (offset > 0 && offset % this.pageSize === 0 && this.cursorAt(offset) === cursor) return offset;
    throw badCursor();
  }

  #pagesOf(section: Section): Map<number, Cacheable> | null {
    let pages = this.#pages.get(section);
    if (pages === undefined) {
      const varies = [...this.#kind.entriesOf(section)].some(
        ({ item, guard, isEnabled }) => isEnabled && (guard.mayBeHidden || item.dependsOnClient),
      );
      this.#pages.set(section, (pages = varies ? null : new Map()));
    }
    return pages;
  }

  #slice(entries: readonly Entry<Listed>[], offset: number): Serialized {
    return this.slice(entries, offset, this.#kind.toJson ?? ((entry) => entry.listing()));
  }
}
