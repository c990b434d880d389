import type { Replicas } from '#core';
import { advance, type Cursor } from './cursor.js';
import { decodeEntry, decodeHead, PREFIX, readEntries, type Entry, type Head } from './format.js';

/** Its field `since` says when the store was first read. A cursor from before that has lost its events. */
const ORIGIN = `${PREFIX}origin`;
/** About how much of one log a page holds. */
const PAGE_BYTES = 1024 * 1024;

export interface Item {
  readonly entry: Entry;
  /** Which of the logs it is from, and its number there. */
  readonly log: number;
  readonly number: number;
  readonly before: Cursor;
  readonly after: Cursor;
}

export interface Page {
  readonly items: readonly Item[];
  /** The cursor after the last item. */
  readonly end: Cursor;
  readonly hasMore: boolean;
  /** Whether events may have been passed over between the given cursor and the first item. */
  readonly truncated: boolean;
}

/** Reads a caller's logs as one. */
export class LogReader {
  readonly #store: Replicas;
  readonly #retentionMs: number;

  constructor(store: Replicas, retentionMs: number) {
    this.#store = store;
    this.#retentionMs = retentionMs;
  }

  /** Gives up to `limit` events after a cursor, oldest first. Without a cursor it starts from now. */
  async read(
    keys: readonly string[],
    from: Cursor | undefined,
    limit: number,
    maxAgeMs?: number,
  ): Promise<Page> {
    const now = Date.now();
    const [since, heads] = await Promise.all([this.#since(now), this.#heads(keys)]);
    const newest = { at: Math.max(now, since), positions: heads.map((head) => head?.next ?? 0) };
    if (!from) return { items: [], end: newest, hasMore: false, truncated: false };

    const mayHaveLostLog = from.at < Math.max(now - this.#retentionMs, since);
    const floor = now - Math.min(maxAgeMs ?? Infinity, this.#retentionMs);
    let truncated = false;
    const positions = await Promise.all(
      heads.map(async (head, log) => {
        const given = from.positions[log] ?? 0;
        const isOtherLog = !head || given < head.start;
        const wanted = isOtherLog ? (head?.start ?? 0) : given;
        const position = head ? await this.#seek(keys[log]!, head, wanted, floor) : 0;
        if (position !== wanted || (isOtherLog && mayHaveLostLog)) truncated = true;
        return position;
      }),
    );

    // A log expires only with its newest event.
    const unreadUntil = heads.flatMap((head, log) =>
      head && positions[log]! < head.next ? head.newestAt : [],
    );
    const start = { at: Math.max(Math.floor(Math.min(now, ...unreadUntil)), since), positions };
    const items = await this.#merge(keys, heads, start, limit);
    const end = items.at(-1)?.after ?? start;
    const hasMore = end.positions.some((position, log) => position < newest.positions[log]!);
    return { items, end: hasMore ? end : newest, hasMore, truncated };
  }

  async hasMore(keys: readonly string[], { positions }: Cursor): Promise<boolean> {
    return (await this.#heads(keys)).some((head, log) => head && head.next !== positions[log]);
  }

  /** Gives `undefined` for an event that has been trimmed. */
  async entry(key: string, number: number): Promise<Entry | undefined> {
    return (await readEntries(this.#store, key, number, 1)).map(decodeEntry)[0];
  }

  async #since(now: number): Promise<number> {
    const stored = await this.#store.get(ORIGIN, 'since');
    return Number(stored ?? (await this.#store.claim(ORIGIN, 'since', String(now))));
  }

  #heads(keys: readonly string[]): Promise<(Head | undefined)[]> {
    return Promise.all(keys.map(async (key) => decodeHead(await this.#store.get(key, 'head'))));
  }

  /** The first position from `wanted` on whose event is still there and not older than `floor`. */
  async #seek(key: string, head: Head, wanted: number, floor: number): Promise<number> {
    let low = Math.min(Math.max(wanted, head.first), head.next);
    let high = head.oldestAt < floor ? head.next : low;
    while (low < high) {
      const middle = low + Math.floor((high - low) / 2);
      if (((await this.entry(key, middle))?.at ?? 0) < floor) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  async #merge(
    keys: readonly string[],
    heads: readonly (Head | undefined)[],
    start: Cursor,
    limit: number,
  ): Promise<Item[]> {
    const unread = await Promise.all(
      heads.map(async (head, log) => {
        const from = start.positions[log]!;
        if (!head || from === head.next) return [];
        const fitting = Math.ceil((PAGE_BYTES * (head.next - head.first)) / head.bytes);
        const count = Math.min(head.next - from, limit, fitting);
        return (await readEntries(this.#store, keys[log]!, from, count)).map(decodeEntry);
      }),
    );
    const items: Item[] = [];
    let cursor = start;
    while (items.length < limit) {
      const open = [...heads.keys()].filter((log) => cursor.positions[log]! < (heads[log]?.next ?? 0));
      // The next event of a log may be the oldest of all, so the page ends where one has not been fetched.
      if (open.length === 0 || open.some((log) => unread[log]!.length === 0)) break;
      const log = open.reduce((a, b) => (unread[b]![0]!.at < unread[a]![0]!.at ? b : a));
      const entry = unread[log]!.shift()!;
      const number = cursor.positions[log]!;
      const after = advance(cursor, log, number, entry.at);
      items.push({ entry, log, number, before: cursor, after });
      cursor = after;
    }
    return items;
  }
}
