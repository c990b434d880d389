// The stored format. A result is one record, `pages:v1:<id>`: the field `head` holds a `Head`, and the fields
// `2`, `3` and so on each hold a `Page`, all as JSON. A cursor is `p1.<id>.<field>`.
import { randomId, type Store } from '#core';
import type { Outline, Page } from './paginate.js';

/** Who may read a result's pages. */
export interface Claim {
  /** A `callerKey`. */
  readonly caller: string;
  /** The name under which the tool is served. */
  readonly tool: string;
  /** The source that gave the tool, and the key that it had for the caller. */
  readonly source?: { readonly id: string; readonly key: string | null | undefined } | undefined;
}

export interface Head extends Claim, Outline {}

export interface Found {
  readonly head: Head;
  readonly page: Page;
  /** The cursor of the page after it, if there is one. */
  readonly next: string | undefined;
}

const MOST_PAGES = 10_000;
const CURSOR = /^p1\.([\w-]{22})\.([1-9]\d{0,4})$/;

const keyOf = (id: string): string => `pages:v1:${id}`;
const cursorOf = (id: string, number: number): string => `p1.${id}.${number}`;

export class PageStore {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Keeps all pages but the first within the quota of `owner`, and gives the cursor of the second. */
  async keep(head: Head, pages: readonly Page[], owner: string, ttlMs: number): Promise<string> {
    if (pages.length > MOST_PAGES) throw new RangeError(`The result has more than ${MOST_PAGES} pages.`);
    const id = randomId();
    const set: Record<string, string> = { head: JSON.stringify(head) };
    for (let number = 2; number <= pages.length; number++) set[number] = JSON.stringify(pages[number - 1]);
    await this.#store.update(keyOf(id), { set, owner, ttlMs, keep: true });
    return cursorOf(id, 2);
  }

  /** Gives `undefined` for a cursor that is unknown or has expired. */
  async find(cursor: string): Promise<Found | undefined> {
    const [, id, field] = CURSOR.exec(cursor) ?? [];
    if (!id || !field) return undefined;
    const texts = await Promise.all(['head', field].map((name) => this.#store.get(keyOf(id), name)));
    if (texts.includes(undefined)) return undefined;
    const [head, page] = texts.map((text): unknown => JSON.parse(text!)) as [Head, Page];
    return { head, page, next: page.to < head.total ? cursorOf(id, Number(field) + 1) : undefined };
  }
}
