// Version 1 of the stored log. Each event has one log for each audience, and a log is one record, so that a single
// compare-and-set adds events and moves the head. No reader can see an event before those that precede it.
//
//   head        a Head, as JSON
//   e<number>   an event: { at, id, data }
//   i<id>       empty, and there for as long as the event with that id is
import { deepFreeze, digest, type Auth, type CallerGroup, type JsonObject, type Store } from '#core';

export const PREFIX = 'events:v1:';

export interface Head {
  /** The number of the first event that the record ever had: a time in microseconds, so above those of an expired log. */
  start: number;
  /** The record has the events from `first` up to, but not including, `next`. */
  first: number;
  next: number;
  bytes: number;
  /** No event in the record is older, or newer, than these. */
  oldestAt: number;
  newestAt: number;
}

export interface Entry {
  /** Milliseconds since 1970. The fraction orders the events of one process. */
  readonly at: number;
  readonly id: string;
  /** Frozen, since many subscribers share it. */
  readonly data: JsonObject;
}

/** A group of `undefined` is everyone. */
export function logKey(event: string, group: CallerGroup | undefined): string {
  return `${PREFIX}log:${digest(group ? [event, group.tenant, group.subject ?? null] : [event])}`;
}

/** The logs of the audiences that a caller is in. No other log is ever read for them. */
export function logsOf(event: string, auth: Auth | null): string[] {
  const groups: (CallerGroup | undefined)[] = [undefined];
  if (auth) groups.push({ tenant: auth.tenant ?? null, subject: auth.subject });
  if (auth?.tenant !== undefined) groups.push({ tenant: auth.tenant });
  return groups.map((group) => logKey(event, group));
}

export function encodeEntry(at: number, id: string, json: string): string {
  return `{"at":${at},"id":"${id}","data":${json}}`;
}

export function decodeEntry(text: string): Entry {
  return deepFreeze(JSON.parse(text) as Entry);
}

export function decodeHead(text: string | undefined): Head | undefined {
  return text === undefined ? undefined : (JSON.parse(text) as Head);
}

/** The stored text of so many events, or of fewer if some have just been trimmed. */
export async function readEntries(store: Store, key: string, from: number, count: number): Promise<string[]> {
  const texts = await Promise.all(Array.from({ length: count }, (_, i) => store.get(key, `e${from + i}`)));
  const missing = texts.indexOf(undefined);
  return (missing < 0 ? texts : texts.slice(0, missing)) as string[];
}
