import { setTimeout as delay } from 'node:timers/promises';
import {
  encodeJson,
  encodeResult,
  isPromise,
  Notice,
  Subscription,
  SUBSCRIPTION_ID,
  type Call,
  type Exchange,
  type ExtensionHost,
  type JsonObject,
  type RequestId,
} from '#core';
import { ACCESS_REVOKED } from '../dialect.js';
import { advance, encodeCursor, type Cursor } from '../log/cursor.js';
import type { Entry } from '../log/format.js';
import type { LogReader } from '../log/reader.js';
import { reportFailedMatch, type Subscriber } from '../request.js';
import type { Streams } from './streams.js';

const PAGE_SIZE = 50;
const RETRY_MS = 1000;

/** An event that has just been stored. */
export interface Offer {
  readonly key: string;
  readonly number: number;
  /** Whether its log began with it. */
  readonly isFirst: boolean;
  readonly entry: Entry;
}

export interface PushParts {
  readonly hub: ExtensionHost['hub'];
  readonly reader: LogReader;
  readonly streams: Streams;
}

/** An event's notification up to its cursor, which all streams share. */
const encodings = new WeakMap<Entry, string>();

/** One `events/stream` request. It takes offers while it is up to date, and otherwise reads the log. */
export class EventStream extends Subscription {
  readonly #parts: PushParts;
  readonly #exchange: Exchange;
  readonly #subscriber: Subscriber;
  readonly #heartbeatMs: number;
  readonly #id: RequestId;
  /** The `_meta` of its messages, as JSON. */
  readonly #meta: string;
  #cursor: Cursor;
  #heartbeat: NodeJS.Timeout | undefined;
  /** Set while it reads the log or waits for `match`. */
  #isBusy = false;
  #isBehind = false;

  constructor(parts: PushParts, call: Call, subscriber: Subscriber, cursor: Cursor, heartbeatMs: number) {
    super(call.exchange, parts.hub);
    this.#parts = parts;
    this.#exchange = call.exchange;
    this.#subscriber = subscriber;
    this.#cursor = cursor;
    this.#heartbeatMs = heartbeatMs;
    this.#id = call.request.id;
    this.#meta = encodeJson({ [SUBSCRIPTION_ID]: this.#id });
  }

  start(truncated: boolean): void {
    for (const key of this.#subscriber.logs) this.#parts.streams.add(key, this);
    this.#heartbeat = setInterval(() => this.#beat(), this.#heartbeatMs).unref();
    this.open();
    this.#confirm(truncated);
    this.#isBehind = true;
    void this.#work();
  }

  offer({ key, number, isFirst, entry }: Offer): void {
    const log = this.#subscriber.logs.indexOf(key);
    const position = this.#cursor.positions[log]!;
    if (number < position) return;
    const isNext = number === position || (isFirst && position === 0);
    if (!isNext || this.#isBusy || this.#exchange.whenWritable?.()) return this.catchUp();
    const matching = this.#consider(entry, advance(this.#cursor, log, number, entry.at));
    if (matching) void this.#work(matching);
  }

  catchUp(): void {
    this.#isBehind = true;
    if (this.#isBusy) return;
    // An idle stream has been offered all that is older, however long the log has been quiet.
    this.#cursor = { ...this.#cursor, at: Math.max(this.#cursor.at, Date.now()) };
    void this.#work();
  }

  /** Without this message, a client would reconnect for ever. */
  terminate(): void {
    this.#notify('terminated', { error: ACCESS_REVOKED });
    this.end();
  }

  protected topics(): string[] {
    return [];
  }

  protected encode(notice: Notice): string {
    return notice.taggedWith(JSON.stringify(this.#id));
  }

  protected farewell(): string {
    return encodeResult(this.#id, `{"resultType":"complete","_meta":${this.#meta}}`);
  }

  protected override close(lastMessage: string | undefined): void {
    clearInterval(this.#heartbeat);
    for (const key of this.#subscriber.logs) this.#parts.streams.remove(key, this);
    super.close(lastMessage);
  }

  /** Never rejects. */
  async #work(matching?: Promise<void>): Promise<void> {
    this.#isBusy = true;
    await matching;
    while (this.#isBehind && this.isOpen) {
      this.#isBehind = false;
      await this.#sendPage().catch(() => {
        // The backend logs an outage.
        this.#isBehind = true;
        return delay(RETRY_MS, undefined, { ref: false });
      });
    }
    this.#isBusy = false;
  }

  async #sendPage(): Promise<void> {
    await this.#exchange.whenWritable?.();
    const page = await this.#parts.reader.read(this.#subscriber.logs, this.#cursor, PAGE_SIZE);
    this.#cursor = page.items[0]?.before ?? page.end;
    if (page.truncated) this.#confirm(true);
    for (const { entry, after } of page.items) {
      await this.#exchange.whenWritable?.();
      if (this.isOpen) await this.#consider(entry, after);
    }
    this.#isBehind ||= page.hasMore;
  }

  /** Sends an event if it is for this subscriber, and moves past it. Gives a promise if `match` does. Never fails. */
  #consider(entry: Entry, after: Cursor): Promise<void> | void {
    const { type, args, auth } = this.#subscriber;
    try {
      if (!type.allows(auth)) return this.terminate();
      const verdict = type.matches(entry.data, args, auth);
      if (!isPromise(verdict)) return this.#pass(entry, after, verdict);
      return verdict.then(
        (isWanted) => this.#pass(entry, after, isWanted),
        (error: unknown) => this.#skip(after, error),
      );
    } catch (error) {
      this.#skip(after, error);
    }
  }

  #pass(entry: Entry, after: Cursor, isWanted: boolean): void {
    this.#cursor = after;
    if (!isWanted) return;
    let start = encodings.get(entry);
    if (start === undefined) {
      const params = JSON.stringify(this.#subscriber.type.occurrence(entry)).slice(0, -1);
      encodings.set(
        entry,
        (start = `{"jsonrpc":"2.0","method":"notifications/events/event","params":${params}`),
      );
    }
    this.#send(`${start},"cursor":"${encodeCursor(after)}","_meta":${this.#meta}}}`);
  }

  #skip(after: Cursor, error: unknown): void {
    reportFailedMatch(this.#exchange.log, this.#subscriber.type, error);
    this.#cursor = after;
    this.#confirm(true);
  }

  #confirm(truncated: boolean): void {
    this.#notify('active', { cursor: encodeCursor(this.#cursor), truncated, heartbeatMs: this.#heartbeatMs });
  }

  /** Also finds an event whose emitter died before it could tell this replica. */
  #beat(): void {
    this.#notify('heartbeat', { cursor: encodeCursor(this.#cursor) });
    this.catchUp();
  }

  #notify(kind: string, params: JsonObject): void {
    this.#send(this.encode(new Notice(kind, `notifications/events/${kind}`, params)));
  }

  /** A later message would carry the client's cursor past one that was dropped, so the stream ends instead. */
  #send(json: string): void {
    if (this.isOpen && !this.#exchange.send(json)) this.end();
  }
}
