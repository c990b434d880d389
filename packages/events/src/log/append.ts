import type { Store } from '#core';
import { MAX_LOG_BYTES } from '../limits.js';
import { decodeEntry, decodeHead, encodeEntry, readEntries, type Head } from './format.js';

/** About what a store spends on an event's two fields, beside its text. */
const ENTRY_BYTES = 256;
const TRIMMED_AT_ONCE = 32;
/** Expired events stay this part of the retention longer, so that they are trimmed in batches. */
const TRIM_SLACK = 1 / 16;

export interface Draft {
  readonly at: number;
  readonly id: string;
  readonly json: string;
}

/** Events that were added to one log. */
export interface Appended {
  readonly key: string;
  /** The number of the first. */
  readonly from: number;
  /** Whether the log began with them. */
  readonly isNew: boolean;
  readonly entries: readonly string[];
}

type Changes = Record<string, string | null>;

const sizeOf = (entry: string): number => ENTRY_BYTES + Buffer.byteLength(entry);

/** Adds the events whose ids the log does not have. Gives `undefined`, and adds none, if the log is full. */
export async function append(
  store: Store,
  key: string,
  drafts: readonly Draft[],
  retentionMs: number,
): Promise<Appended | undefined> {
  for (;;) {
    const stored = await store.get(key, 'head');
    const before = decodeHead(stored) ?? newHead();
    const repeats = stored ? await Promise.all(drafts.map(({ id }) => store.get(key, `i${id}`))) : [];

    const head = { ...before };
    const added: Changes = {};
    const entries: string[] = [];
    for (const [index, { at, id, json }] of drafts.entries()) {
      if (repeats[index] !== undefined || `i${id}` in added) continue;
      head.newestAt = Math.max(head.newestAt, at);
      head.oldestAt = Math.min(head.oldestAt, head.newestAt);
      const entry = encodeEntry(head.newestAt, id, json);
      added[`e${head.next++}`] = entry;
      added[`i${id}`] = '';
      head.bytes += sizeOf(entry);
      entries.push(entry);
    }
    const appended = { key, from: before.next, isNew: !stored, entries };
    if (entries.length === 0) return appended;

    const expiredBefore = Date.now() - retentionMs;
    const isFull = head.bytes > MAX_LOG_BYTES;
    const needsTrim = before.oldestAt < expiredBefore - (isFull ? 0 : retentionMs * TRIM_SLACK);
    if (isFull && !needsTrim) return undefined;
    // A full log is only trimmed, and the next round sees whether that has made room.
    const after = isFull ? before : head;
    const removed = needsTrim ? await trim(store, key, after, expiredBefore) : {};
    const set = { ...removed, ...(!isFull && added), head: JSON.stringify(after) };
    const update = { when: { head: stored ?? null }, set, ttlMs: retentionMs, owner: key, keep: true };
    if ((await store.update(key, update)) && !isFull) return appended;
  }
}

function newHead(): Head {
  const now = Date.now();
  return { start: now * 1000, first: now * 1000, next: now * 1000, bytes: 0, oldestAt: now, newestAt: 0 };
}

/** Takes some expired events out of `head`, and gives the fields to remove. */
async function trim(store: Store, key: string, head: Head, expiredBefore: number): Promise<Changes> {
  const removed: Changes = {};
  const count = Math.min(head.next - head.first, TRIMMED_AT_ONCE);
  for (const entry of await readEntries(store, key, head.first, count)) {
    const { at, id } = decodeEntry(entry);
    head.oldestAt = at;
    if (at >= expiredBefore) break;
    removed[`e${head.first++}`] = removed[`i${id}`] = null;
    head.bytes -= sizeOf(entry);
  }
  return removed;
}
