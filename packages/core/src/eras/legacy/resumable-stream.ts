import type { Call } from '../../call/call.js';
import type { Exchange, Workload } from '../../call/exchange.js';
import { CallStream } from '../../call/live/call-stream.js';
import { REPLY, type Reader } from '../../call/live/events.js';
import type { LiveCalls } from '../../call/live/live-calls.js';
import { invalidRequest } from '../../protocol/errors.js';
import { startTimer } from '../../support/timers.js';
import { CallResponse, nameStream, streamKey, tagOf, type Cursor } from './call-response.js';
import type { SessionFacts } from './session-token.js';

/** How long a drain waits for a client that was told to come back for its result. */
const RETURN_MS = 3000;

/** The events of a legacy call, which its client can fetch with `Last-Event-ID` when a response has broken off. */
export class ResumableStream extends CallStream {
  readonly name: string;
  readonly #resumeMs: number;
  readonly #mount: Workload;
  #expectedUntil = 0;
  /** Takes back what the mount was asked to do at a drain for a reply that no client has fetched. */
  #releaseMount: (() => void) | undefined;

  constructor(live: LiveCalls, call: Call, facts: SessionFacts) {
    const name = nameStream(facts, live.tag, call.request.id);
    super(live, streamKey(facts, name), call);
    this.name = name;
    this.#resumeMs = call.exchange.streamLimits!.resumeMs;
    this.#mount = call.exchange.mount;
  }

  /** The newest reader wins, since the older is usually a connection whose client has gone. */
  join(reader: Reader, after: number): void {
    const earlier = this.readers;
    this.readers = [];
    if (earlier.length > 0) this.payForCall();
    for (const other of earlier) other.write([], true);
    this.attach(reader, after);
  }

  /** A stream has already sent its status, so an error is a reply like any other. */
  reply(json: string | undefined): void {
    const isUnread = this.call !== undefined && this.readers.length === 0;
    if (isUnread && json !== undefined) this.#involveMount();
    this.end(json === undefined ? undefined : { json, key: REPLY }, this.#resumeMs);
  }

  /** Gives a client that has left `resumeMs` to come back. */
  deserted(isExpectedBack: boolean): void {
    this.#expectedUntil = isExpectedBack ? Date.now() + RETURN_MS : 0;
    this.expireIn(this.#resumeMs);
  }

  protected override delivered(): void {
    super.delivered();
    this.#releaseMount?.();
  }

  protected override discard(): void {
    super.discard();
    this.#releaseMount?.();
  }

  /** A reply that no client has fetched must not end with this process. A drain hands it over, and waits briefly. */
  #involveMount(): void {
    const handOver = (): void => void this.live.handOver(this.key, this.events, this.#resumeMs, this.owner);
    this.#mount.handOvers?.add(handOver);
    let stopWaiting: (() => void) | undefined;
    this.#releaseMount = () => {
      this.#releaseMount = undefined;
      this.#mount.handOvers?.delete(handOver);
      stopWaiting?.();
    };
    const waitMs = this.#expectedUntil - Date.now();
    if (waitMs <= 0) return;
    this.#mount.add({
      isWaitingForClient: false,
      onEnd: (listener) => startTimer(waitMs, (stopWaiting = listener)).unref(),
      interrupt: () => stopWaiting?.(),
    });
  }
}

/** Answers a GET whose `Last-Event-ID` is of a call. */
export function resumeStream(live: LiveCalls, facts: SessionFacts, cursor: Cursor, exchange: Exchange): void {
  if (cursor.sessionTag !== tagOf(facts.key)) {
    throw invalidRequest(
      "The Last-Event-ID is of another session. Send it with that session's Mcp-Session-Id.",
    );
  }
  const response = new CallResponse(exchange, facts, cursor.name, cursor);
  response.join(live, cursor.replicaTag);
  response.hold();
}
