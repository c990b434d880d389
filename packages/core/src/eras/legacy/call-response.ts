import type { Exchange, Holder } from '../../call/exchange.js';
import { refuse } from '../../call/failures.js';
import { REPLY, type CallEvent } from '../../call/live/events.js';
import type { LiveCalls, Visitor } from '../../call/live/live-calls.js';
import { encodeError } from '../../protocol/encode.js';
import { ErrorCode, McpError } from '../../protocol/errors.js';
import type { RequestId } from '../../protocol/types.js';
import { randomId } from '../../support/digest.js';
import { startTimer } from '../../support/timers.js';
import { revisionHas } from '../versions.js';
import type { SessionFacts } from './session-token.js';

// A call's stream outlives the HTTP responses that carry it. This file holds one such response, and the ids of
// its events. An id is `c1.SESSION.REPLICA.RANDOM.REQUEST.POSITION`, and all but the position is the stream's name.

/** What a `Last-Event-ID` says. */
export interface Cursor {
  readonly name: string;
  readonly sessionTag: string;
  readonly replicaTag: string;
  /** Absent if it was too long for an event id. */
  readonly requestId: RequestId | undefined;
  /** The position of the last event that the client has. */
  readonly after: number;
}

/** The id of a stream's last event ends in this. A client that comes back with it is told to stop. */
export const ENDED = '.end';
const CURSOR =
  /^(c1\.([\w-]{6})\.([\w-]{6})\.[\w-]{8}\.(-?\d{1,16}|s[\w-]{0,88}|))\.(\d{1,15})(?:~[\w-]{6})?$/;
const LONGEST_REQUEST_ID = 64;
const RETRY_MS = 1000;

export function tagOf(id: string): string {
  return id.slice(0, 6);
}

export function nameStream({ key }: SessionFacts, replicaTag: string, requestId: RequestId): string {
  const bytes = Buffer.from(String(requestId));
  const text = bytes.length > LONGEST_REQUEST_ID ? '' : `s${bytes.toString('base64url')}`;
  const request = typeof requestId === 'number' ? requestId : text;
  return ['c1', tagOf(key), replicaTag, randomId().slice(0, 8), request].join('.');
}

/** The session's key is part of it, so that only that session can join the stream. */
export function streamKey({ key }: SessionFacts, name: string): string {
  return `${key}:${name}`;
}

/** Gives `undefined` for an id that no call's stream has sent. */
export function readCursor(eventId: string): Cursor | undefined {
  const [, name, sessionTag = '', replicaTag = '', request, after] = CURSOR.exec(eventId) ?? [];
  if (name === undefined) return undefined;
  let requestId: RequestId | undefined;
  if (request?.startsWith('s')) requestId = Buffer.from(request.slice(1), 'base64url').toString();
  else if (request) requestId = Number(request);
  return { name, sessionTag, replicaTag, requestId, after: Number(after) };
}

/** Gives the client an event id to come back with, and says how soon it should. */
export function prime(exchange: Exchange, eventId: string): void {
  const { resumeMs, maxStreamMs } = exchange.streamLimits!;
  exchange.prime!(eventId, Math.floor(Math.min(RETRY_MS, resumeMs / 4, maxStreamMs / 2)));
}

/** An older client does not come back to a stream that ends cleanly, so `maxStreamMs` does not apply to it. */
export function maxResponseMs({ streamLimits }: Exchange, { protocolVersion }: SessionFacts): number {
  const limitMs = streamLimits?.maxStreamMs ?? Infinity;
  return limitMs < Infinity && revisionHas(protocolVersion, 'polling') ? limitMs : Infinity;
}

/** One HTTP response that carries a call's events: that of its POST, or of a GET that resumes it. */
export class CallResponse implements Visitor, Holder {
  /** That of the last event which the client has been sent. */
  position: number;
  readonly #exchange: Exchange;
  readonly #facts: SessionFacts;
  readonly #name: string;
  readonly #cursor: Cursor | undefined;
  #state: 'waiting' | 'open' | 'ended' = 'waiting';
  #limit: NodeJS.Timeout | undefined;
  #leaveStream: ((isExpectedBack: boolean) => void) | undefined;

  /** A response that resumes has a `cursor`. */
  constructor(exchange: Exchange, facts: SessionFacts, name: string, cursor?: Cursor) {
    this.#exchange = exchange;
    this.#facts = facts;
    this.#name = name;
    this.#cursor = cursor;
    this.position = cursor?.after ?? 0;
  }

  /** Has the stream send its events here. */
  join(live: LiveCalls, replica: string): void {
    this.#leaveStream = live.join({ key: streamKey(this.#facts, this.#name), replica }, this);
    // It may already have been refused a stream.
    if (this.#state === 'ended') this.#leaveStream(false);
  }

  /** Watches a GET for a hang-up and for `maxStreamMs`. For a POST, its call does that. */
  hold(): void {
    if (this.#state === 'ended') return;
    const limitMs = maxResponseMs(this.#exchange, this.#facts);
    if (limitMs < Infinity) this.#limit = startTimer(limitMs, () => this.endEarly()).unref();
    this.#exchange.hold(this);
  }

  /** Starts the event stream. Clients forget their last event id with each response, so each begins with one. */
  open(hasEvents = false): void {
    if (this.#state !== 'waiting') return;
    this.#state = 'open';
    const refusal = this.#exchange.openStream();
    if (refusal) {
      refuse(this.#exchange, undefined, refusal, false);
      return this.leave();
    }
    const id = `${this.#name}.${this.position}~${tagOf(randomId())}`;
    if (revisionHas(this.#facts.protocolVersion, 'polling')) return prime(this.#exchange, id);
    // An older client fails to parse an event without data, so a ping carries the id.
    const ping = JSON.stringify({ jsonrpc: '2.0', id: randomId(), method: 'ping' });
    if (this.#cursor && !hasEvents) this.#exchange.send(ping, undefined, id);
  }

  write(events: readonly CallEvent[], isLast: boolean): void {
    const news = events.filter(({ position }) => position > this.position);
    if (news.length > 0 || !isLast) this.open(news.length > 0);
    for (const { position, json, key } of news) {
      if (key === REPLY) return this.#end(json);
      if (this.#state === 'open') this.#exchange.send(json, key, `${this.#name}.${position}`);
      this.position = position;
    }
    if (isLast) this.#end(undefined);
  }

  /** Tells the client that the rest of its call is gone, so that it does not wait for its own timeout. */
  miss(): void {
    const error = new McpError(
      ErrorCode.InternalError,
      'The call was interrupted, and the rest of it is no longer kept: its stream was broken for longer than resumeMs, ' +
        'the server needed the memory, or its process has gone. The call may have run, or may have done part of its ' +
        'work, so check its effects before you call again.',
    );
    const id = this.#cursor?.requestId;
    const events = id === undefined ? [] : [{ position: Infinity, json: encodeError(id, error), key: REPLY }];
    this.write(events, true);
  }

  /** Ends the response while the call goes on, so that the client comes back for the rest. */
  endEarly(): void {
    this.open();
    this.#breakOff(true);
  }

  beforeHeartbeat(): void {
    this.open();
  }

  leave(): void {
    this.#breakOff(false);
  }

  #breakOff(isExpectedBack: boolean): void {
    if (this.#state === 'ended') return;
    this.#end(undefined);
    this.#leaveStream?.(isExpectedBack);
  }

  #end(reply: string | undefined): void {
    const state = this.#state;
    this.#state = 'ended';
    clearTimeout(this.#limit);
    // A client would come back to an empty stream, so a GET that has nothing left to get has no content.
    if (state === 'waiting') this.#exchange.acknowledge();
    else if (state === 'open') this.#exchange.reply(reply, this.#name + ENDED);
  }
}
