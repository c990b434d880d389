import { Call, type Delivery } from '../../call/call.js';
import type { Exchange, Workload } from '../../call/exchange.js';
import type { RpcRequest } from '../../protocol/envelope.js';
import type { McpError } from '../../protocol/errors.js';
import type { Evictable, FairBudget } from '../../support/fair-budget.js';
import { heapBytes, parsedBytes } from '../../support/json.js';
import { startTimer } from '../../support/timers.js';
import { revisionHas } from '../versions.js';
import {
  CallResponse,
  maxResponseMs,
  QUESTION,
  REPLY,
  type Reader,
  type StreamEvent,
} from './call-response.js';
import { holderOf } from './session-token.js';
import type { LegacySession } from './session.js';

/** What a stream costs beside its messages, and what a call costs beside its request and its journal. */
const STREAM_BYTES = 1536;
const CALL_BYTES = 16 * 1024;
/** How long a drain waits for a client that was told to come back for its result. */
const RETURN_MS = 3000;

/** Where a replica keeps the streams that can be resumed. */
export interface StreamKeeper {
  /** For streams that no client is reading. */
  readonly broken: FairBudget;
  /** For streams that were sent to their end. The connection may have broken without the server's knowing. */
  readonly sent: FairBudget;
  start(call: LegacyCall): CallStream;
  forget(stream: CallStream): void;
  /** Puts an ended stream where the other replicas find it. */
  handOver(stream: CallStream): void;
}

/** A call of a session. Once its reply over HTTP has become an event stream, it survives the loss of that. */
export class LegacyCall extends Call<LegacySession> {
  /** Unset for a call that is answered as JSON, on a connection, or in a batch. */
  stream: CallStream | undefined;
  /** Set while the call may still get a stream. */
  #keeper: StreamKeeper | undefined;
  #response: CallResponse | undefined;

  constructor(
    request: RpcRequest,
    peer: LegacySession,
    exchange: Exchange,
    era: Delivery,
    keeper: StreamKeeper,
  ) {
    super(request, peer, exchange, era);
    if (exchange.streamLimits?.resumeMs) this.#keeper = keeper;
  }

  /** Prepares for messages ahead of the reply, or gives the reason why none can travel. */
  openStream(): McpError | undefined {
    if (this.stream) return undefined;
    const keeper = this.#keeper;
    this.#keeper = undefined;
    const refusal = this.exchange.openStream();
    if (refusal || !keeper) return refusal;

    this.stream = keeper.start(this);
    this.#response = new CallResponse(this.exchange, this.peer.facts, this.stream.name);
    this.stream.attachResponse(this.#response);
    return undefined;
  }

  override send(json: string, mergeKey?: string): boolean {
    if (this.#keeper) this.openStream();
    return (this.stream ?? this.exchange).send(json, mergeKey);
  }

  /** For a call that was not answered at once: ends its response after `maxStreamMs`. */
  limitResponse(): void {
    const limitMs = maxResponseMs(this.exchange, this.peer.facts);
    if (limitMs < Infinity && (this.#keeper || this.stream)) this.#endResponseAfter(limitMs);
  }

  beforeHeartbeat(): void {
    if (this.#keeper && revisionHas(this.peer.protocolVersion, 'polling')) this.openStream();
  }

  override leave(): void {
    if (this.#response) this.#response.leave();
    else this.abandon();
  }

  /** The client cannot come back. A call that waits for its answer is cancelled, and any other runs to its end. */
  abandon(): void {
    this.#keeper = undefined;
    super.leave();
  }

  #endResponseAfter(delayMs: number): void {
    const timer = startTimer(delayMs, () => {
      this.openStream();
      this.#response?.endEarly();
    }).unref();
    this.onEnd(() => clearTimeout(timer));
  }
}

/** The events of one call. It keeps what a client that comes back needs: the newest progress, questions, the reply. */
export class CallStream implements Evictable {
  readonly name: string;
  readonly sessionKey: string;
  readonly owner: string;
  readonly resumeMs: number;
  readonly #keeper: StreamKeeper;
  readonly #mount: Workload;
  readonly #kept = new Map<string, StreamEvent>();
  /** Unset once the call has ended or the stream has been evicted. */
  #call: LegacyCall | undefined;
  #reader: Reader | undefined;
  #position = 0;
  #expiry: NodeJS.Timeout | undefined;
  #expectedUntil = 0;
  /** Takes back what the mount was asked to do at a drain for a reply that no client has fetched. */
  #releaseMount: (() => void) | undefined;

  constructor(name: string, call: LegacyCall, keeper: StreamKeeper) {
    this.name = name;
    this.sessionKey = call.peer.facts.key;
    this.owner = holderOf(call.peer.facts);
    this.resumeMs = call.exchange.streamLimits!.resumeMs;
    this.#keeper = keeper;
    this.#mount = call.exchange.mount;
    this.#call = call;
  }

  get reader(): Reader | undefined {
    return this.#reader;
  }

  get events(): StreamEvent[] {
    return [...this.#kept.values()];
  }

  /** Sends a message, or keeps it for a client that is away. Gives false if it is dropped. */
  send(json: string, key?: string): boolean {
    if (!this.#call) return false;
    const event = { position: ++this.#position, json, key };
    const isKept = key === 'progress' || key?.startsWith(QUESTION) === true;
    if (isKept) this.#keep(key, event);
    if (this.#reader) return this.#reader.write([event], false);
    if (isKept) this.#keeper.broken.set(this, this.#bytes());
    return isKept;
  }

  /** Forgets a question that needs no answer any more. */
  drop(key: string): void {
    this.#kept.delete(key);
  }

  reply(json: string | undefined): void {
    if (!this.#call) return;
    this.#call = undefined;
    const reply = json === undefined ? [] : [{ position: ++this.#position, json, key: REPLY }];
    for (const event of reply) this.#keep(REPLY, event);
    const reader = this.#reader;
    if (reader) return this.#finish(reader, reply);
    if (json !== undefined) this.#involveMount();
    this.#keeper.broken.set(this, this.#bytes());
  }

  /** A stream has already sent its status, so an error is a reply like any other. */
  fail(json: string): undefined {
    this.reply(json);
  }

  attachResponse(response: CallResponse): void {
    response.onLeave = (isExpectedBack) => this.detach(response, isExpectedBack);
    this.attach(response, response.position);
  }

  /** Sends a reader what it has missed, and all that follows. An earlier reader is ended. */
  attach(reader: Reader, after: number): void {
    const missed = this.events.filter(({ position }) => position > after);
    if (!this.#call) return this.#finish(reader, missed);
    if (this.#reader !== reader) this.#reader?.write([], true);
    this.#reader = reader;
    clearTimeout(this.#expiry);
    this.#expiry = undefined;
    this.#keeper.broken.delete(this);
    reader.write(missed, false);
  }

  detach(reader: Reader, isExpectedBack: boolean): void {
    if (this.#reader !== reader) return;
    this.#reader = undefined;
    this.#expectedUntil = isExpectedBack ? Date.now() + RETURN_MS : 0;
    this.#expireLater();
    this.#keeper.broken.set(this, this.#bytes());
  }

  evict(): void {
    const call = this.#call;
    this.#call = undefined;
    this.#kept.clear();
    clearTimeout(this.#expiry);
    this.#releaseMount?.();
    this.#keeper.forget(this);
    call?.abandon();
  }

  #keep(key: string, event: StreamEvent): void {
    this.#kept.delete(key);
    this.#kept.set(key, event);
  }

  #finish(reader: Reader, events: readonly StreamEvent[]): void {
    this.#reader = undefined;
    reader.write(events, true);
    this.#releaseMount?.();
    this.#expireLater();
    this.#keeper.broken.delete(this);
    this.#keeper.sent.set(this, this.#bytes());
  }

  #expireLater(): void {
    this.#expiry ??= startTimer(this.resumeMs, () => this.evict()).unref();
  }

  /** A reply that no client has fetched must not end with this process. A drain hands it over, and waits briefly. */
  #involveMount(): void {
    const handOver = (): void => this.#keeper.handOver(this);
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

  /** A call that waits for an answer counts too, since it lives only so that its client can come back. */
  #bytes(): number {
    let bytes = STREAM_BYTES;
    for (const { json } of this.#kept.values()) bytes += heapBytes(json);
    if (!this.#call?.isWaitingForClient) return bytes;
    const { request, journal, exchange } = this.#call;
    const { body } = exchange;
    const text = body instanceof Uint8Array ? body.length : heapBytes(JSON.stringify(body) ?? '');
    // The request is held both as it came and parsed. A large one's objects already count among the large calls.
    const parsed = request.bytes === undefined ? parsedBytes(request.params) : text;
    return bytes + CALL_BYTES + text + parsed + parsedBytes(journal.toJSON());
  }
}
