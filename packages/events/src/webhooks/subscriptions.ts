// Version 1 of the stored webhook subscriptions.
//
//   subscription:<id>          terms: sealed Terms. cursor: how far the logs have been scanned. turn: names the next
//                              scan. msg_<…>: a Message that has been neither acknowledged nor given up.
//   user:<user>                By the id of each of a user's subscriptions: its event and its expiry.
//   readers:<log>:<period>     The users whose subscriptions to a log expire in that period.
import {
  digest,
  holderKey,
  randomId,
  type Auth,
  type ExtensionHost,
  type StoredCaller,
  type JsonObject,
} from '#core';
import type { Dialect } from '../dialect.js';
import { HOUR_MS, MAX_SUBSCRIPTIONS } from '../limits.js';
import { earliest, type Cursor } from '../log/cursor.js';
import { logsOf, PREFIX } from '../log/format.js';

const PURPOSE = 'events:subscription-v1';
/** Longer than any subscription, so that all which are live expire in this period or the next. */
const PERIOD_MS = 25 * HOUR_MS;

/** What a subscribe request has settled. */
export interface Terms {
  readonly event: string;
  readonly arguments: JsonObject;
  readonly dialect: Dialect;
  readonly url: string;
  readonly secret: string;
  /** The secret that a refresh has replaced, which signs too for a moment. */
  readonly previous?: { readonly secret: string; readonly until: number } | undefined;
  readonly caller: StoredCaller & { readonly auth: Auth };
  /** When the app last confirmed the caller. */
  readonly checkedAt: number;
}

export interface Message {
  /** The scan that made it. */
  readonly turn: string;
  readonly failures: number;
  readonly before: Cursor;
  /** Absent if the message tells of a gap. */
  readonly event?: { readonly log: number; readonly number: number; readonly after: Cursor };
}

export interface Subscription {
  readonly id: string;
  /** `undefined` if they were sealed with a secret that this server lacks. */
  readonly terms: Terms | undefined;
  readonly cursor: Cursor;
  readonly turn: string;
  readonly messages: ReadonlyMap<string, Message>;
}

type Listing = [event: string, expiresAt: number];

const keyOf = (id: string): string => `${PREFIX}subscription:${id}`;
const userKey = (user: string): string => `${PREFIX}user:${user}`;
const userOf = (auth: Auth): string => digest(holderKey(auth));

function readersKey(log: string, time: number): string {
  return `${PREFIX}readers:${digest(log)}:${Math.floor(time / PERIOD_MS)}`;
}

/** The furthest cursor that skips no waiting message, leaving one aside. */
export function watermark({ cursor, messages }: Subscription, except?: string): Cursor {
  const open = [...messages].map(([id, { before, event }]) => (id === except && event?.after) || before);
  return earliest([cursor, ...open]);
}

/** The webhook subscriptions in the store. */
export class Subscriptions {
  readonly #store: ExtensionHost['replicas'];
  readonly #sealer: ExtensionHost['sealer'];

  constructor({ replicas, sealer }: ExtensionHost) {
    this.#store = replicas;
    this.#sealer = sealer;
  }

  async read(id: string): Promise<Subscription | undefined> {
    const { terms, cursor, turn, ...messages } = Object.fromEntries(await this.#store.read(keyOf(id)));
    if (terms === undefined) return undefined;
    const opened = this.#sealer.open(PURPOSE, terms);
    return {
      id,
      terms: opened === undefined ? undefined : (JSON.parse(opened) as Terms),
      cursor: JSON.parse(cursor!) as Cursor,
      turn: turn!,
      messages: new Map(Object.entries(messages).map(([key, text]) => [key, JSON.parse(text) as Message])),
    };
  }

  turnOf(id: string): Promise<string | undefined> {
    return this.#store.get(keyOf(id), 'turn');
  }

  /** Counts a subscription as its user's, and lets events find it. Gives false if the user has too many. */
  async list(id: string, event: string, auth: Auth, expiresAt: number): Promise<boolean> {
    const user = userOf(auth);
    const kept = { ttlMs: 2 * PERIOD_MS, keep: true };
    for (const [other, listing] of await this.#store.read(userKey(user))) {
      if ((JSON.parse(listing) as Listing)[1] <= Date.now())
        await this.#store.update(userKey(user), { when: { [other]: listing }, set: { [other]: null } });
    }
    const set = { [id]: JSON.stringify([event, expiresAt] satisfies Listing) };
    const update = { ...kept, set, maxFields: MAX_SUBSCRIPTIONS, owner: holderKey(auth) };
    if (!(await this.#store.update(userKey(user), update))) return false;
    const readers = logsOf(event, auth).map((log) => readersKey(log, expiresAt));
    await Promise.all(readers.map((key) => this.#store.update(key, { ...kept, set: { [user]: '' } })));
    return true;
  }

  /** The users who may have a subscription that reads this log. */
  async usersOf(log: string): Promise<string[]> {
    const periods = [Date.now(), Date.now() + PERIOD_MS];
    const records = await Promise.all(periods.map((time) => this.#store.read(readersKey(log, time))));
    return [...new Set(records.flatMap((fields) => [...fields.keys()]))];
  }

  async idsOf(user: string, event: string): Promise<string[]> {
    const listings = [...(await this.#store.read(userKey(user)))];
    return listings.filter(([, listing]) => (JSON.parse(listing) as Listing)[0] === event).map(([id]) => id);
  }

  /** Makes a subscription that starts at `cursor`, or renews the live one, which keeps its place. */
  async save(id: string, terms: Terms, cursor: Cursor, expiresAt: number): Promise<void> {
    const sealed = this.#sealer.seal(PURPOSE, JSON.stringify(terms));
    const holding = { owner: holderKey(terms.caller.auth), keep: true };
    for (;;) {
      const stored = await this.#store.get(keyOf(id), 'terms');
      const set = { terms: sealed, ...(!stored && { cursor: JSON.stringify(cursor), turn: randomId() }) };
      const ttlMs = Math.max(expiresAt - Date.now(), 1);
      if (await this.#store.update(keyOf(id), { ...holding, when: { terms: stored ?? null }, set, ttlMs }))
        return;
    }
  }

  /** Records a scan, and begins the next turn. Gives `undefined` if another scan was first. */
  async advance(
    subscription: Subscription,
    cursor: Cursor,
    added: ReadonlyMap<string, Message>,
  ): Promise<Subscription | undefined> {
    const turn = randomId();
    const messages = Object.fromEntries([...added].map(([id, message]) => [id, JSON.stringify(message)]));
    const update = {
      when: { turn: subscription.turn },
      set: { ...messages, cursor: JSON.stringify(cursor), turn },
    };
    if (!(await this.#store.update(keyOf(subscription.id), update))) return undefined;
    return { ...subscription, cursor, turn, messages: new Map([...subscription.messages, ...added]) };
  }

  /** Replaces or removes a message, unless it has changed or its subscription has ended. */
  async settle({ id, messages }: Subscription, messageId: string, next: Message | undefined): Promise<void> {
    const when = { [messageId]: JSON.stringify(messages.get(messageId)) };
    await this.#store.update(keyOf(id), { when, set: { [messageId]: next ? JSON.stringify(next) : null } });
  }

  /** Says whether the subscription was live until now. */
  async remove(id: string, auth: Auth): Promise<boolean> {
    for (;;) {
      const terms = await this.#store.get(keyOf(id), 'terms');
      if (terms && !(await this.#store.update(keyOf(id), { when: { terms }, set: {}, clear: true })))
        continue;
      await this.#store.remove(userKey(userOf(auth)), id);
      return terms !== undefined;
    }
  }
}
