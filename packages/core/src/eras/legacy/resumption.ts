import type { Broadcast, Replicas } from '../../backend/replicas.js';
import type { Exchange } from '../../call/exchange.js';
import { encodeError } from '../../protocol/encode.js';
import { ErrorCode, invalidRequest, McpError } from '../../protocol/errors.js';
import { randomId } from '../../support/digest.js';
import { FairBudget } from '../../support/fair-budget.js';
import type { Logger } from '../../support/logger.js';
import type { EraParts } from '../era.js';
import {
  CallResponse,
  nameStream,
  QUESTION,
  REPLY,
  tagOf,
  type Cursor,
  type Reader,
  type StreamEvent,
} from './call-response.js';
import { CallStream, type LegacyCall, type StreamKeeper } from './legacy-call.js';
import type { SessionFacts } from './session-token.js';

// The replica that runs a call keeps its stream. A GET that resumes it elsewhere is a relay: it asks over the bus,
// and asks again every few seconds, which shows each side that the other is alive and repairs lost messages.

const MIB = 1024 * 1024;
const BROKEN_BYTES = 32 * MIB;
const SENT_BYTES = 16 * MIB;
/** Every replica gets each message on the bus, so a longer reply goes through the store. */
const BUS_LENGTH = 256 * 1024;
const IN_TRANSIT_MS = 15_000;
const RENEWAL_MS = 2000;
/** How many renewals may go unanswered: by a replica that has not been heard at all, and by one that has. */
const MISSES_AT_FIRST = 3;
const MISSES_LATER = 7;

/** A message of the topic `call-stream`. `relay` names one resuming GET, and `stream` is a `streamKey`. */
type RelayMessage =
  | { type: 'resume' | 'renew'; relay: string; stream: string; after: number }
  | { type: 'leave'; relay: string; stream: string; isExpectedBack: boolean }
  | { type: 'events'; relay: string; events: readonly StreamEvent[]; isLast: boolean }
  | { type: 'stored'; relay: string };

/** The session's key is part of it, so that only that session can reach the stream. */
function streamKey(sessionKey: string, name: string): string {
  return `${sessionKey}:${name}`;
}

/** Tells a client that the rest of its call is gone, so that it does not wait for its own timeout. */
function failAsLost(response: CallResponse, { requestId }: Cursor): void {
  const error = new McpError(
    ErrorCode.InternalError,
    'The rest of this call is no longer kept: its stream was broken for longer than resumeMs, too much was ' +
      'waiting, or its server stopped. The call may have run. Check its effects, then call again.',
  );
  const json = requestId === undefined ? undefined : encodeError(requestId, error);
  response.write(json === undefined ? [] : [{ position: Infinity, json, key: REPLY }], true);
}

/** What both ends of a relay use: the bus, and the store for streams that have ended. */
class RelayChannel {
  readonly #replicas: Replicas;
  readonly #log: Logger;
  readonly #broadcast: Broadcast<RelayMessage>;
  readonly #storing = new Map<string, Promise<boolean>>();

  constructor({ replicas, log }: EraParts, receive: (message: RelayMessage) => void) {
    this.#replicas = replicas;
    this.#log = log;
    this.#broadcast = replicas.topic('call-stream', receive);
  }

  /** Says whether the message went out. The backend logs an outage, and the next renewal makes up for it. */
  send(message: RelayMessage): Promise<boolean> {
    return this.#broadcast(message).then(
      () => true,
      () => false,
    );
  }

  store({ sessionKey, name, events, owner }: CallStream, ttlMs: number): Promise<boolean> {
    const key = streamKey(sessionKey, name);
    const storing =
      this.#storing.get(key) ??
      this.#replicas
        .write(`call-stream:${key}`, 'events:v1', JSON.stringify(events), ttlMs, { owner })
        .then(
          () => true,
          (err: unknown) => (
            this.#log.warn({ err }, "Could not pass a call's reply to another replica."),
            false
          ),
        )
        .finally(() => this.#storing.delete(key));
    this.#storing.set(key, storing);
    return storing;
  }

  async read(key: string): Promise<StreamEvent[] | undefined> {
    const json = await this.#replicas.get(`call-stream:${key}`, 'events:v1').catch(() => undefined);
    return json === undefined ? undefined : (JSON.parse(json) as StreamEvent[]);
  }
}

/** On the replica that runs the call: stands for a response on another, and has one message in flight at a time. */
class RemoteReader implements Reader {
  readonly relay: string;
  readonly #stream: CallStream;
  readonly #channel: RelayChannel;
  readonly #lease: NodeJS.Timeout;
  #backlog: Map<string | number, StreamEvent> | undefined;
  #backlogLength = 0;
  #isSending = false;
  #isLast = false;

  constructor(relay: string, stream: CallStream, channel: RelayChannel) {
    this.relay = relay;
    this.#stream = stream;
    this.#channel = channel;
    this.#lease = setTimeout(() => this.leave(false), RENEWAL_MS * MISSES_LATER).unref();
  }

  renew(): void {
    this.#lease.refresh();
  }

  leave(isExpectedBack: boolean): void {
    clearTimeout(this.#lease);
    this.#stream.detach(this, isExpectedBack);
  }

  write(events: readonly StreamEvent[], isLast: boolean): boolean {
    const backlog = (this.#backlog ??= new Map());
    let isSent = true;
    for (const event of events) {
      const { key = event.position, json } = event;
      const isNeeded = key === REPLY || String(key).startsWith(QUESTION) || backlog.has(key);
      if (isNeeded || this.#backlogLength < BUS_LENGTH) {
        this.#backlogLength += json.length - (backlog.get(key)?.json.length ?? 0);
        backlog.set(key, event);
      } else isSent = false;
    }
    if (isLast) clearTimeout(this.#lease);
    this.#isLast ||= isLast;
    if (!this.#isSending) void this.#sendBacklog();
    return isSent;
  }

  async #sendBacklog(): Promise<void> {
    const { relay } = this;
    this.#isSending = true;
    while (this.#backlog) {
      const events = [...this.#backlog.values()].sort((a, b) => a.position - b.position);
      const isLarge = (this.#backlog.get(REPLY)?.json.length ?? 0) > BUS_LENGTH;
      this.#backlog = undefined;
      this.#backlogLength = 0;
      if (!isLarge) await this.#channel.send({ type: 'events', relay, events, isLast: this.#isLast });
      else if (await this.#channel.store(this.#stream, IN_TRANSIT_MS))
        await this.#channel.send({ type: 'stored', relay });
    }
    this.#isSending = false;
  }
}

/** On the replica that the client came back to: fills its response with the events of a stream kept elsewhere. */
class Relay {
  readonly id = randomId();
  readonly #stream: string;
  readonly #cursor: Cursor;
  readonly #response: CallResponse;
  readonly #channel: RelayChannel;
  readonly #onEnd: () => void;
  #renewal: NodeJS.Timeout | undefined;
  #hasHeard = false;
  #misses = 0;
  #hasEnded = false;

  constructor(
    stream: string,
    cursor: Cursor,
    response: CallResponse,
    channel: RelayChannel,
    onEnd: () => void,
  ) {
    this.#stream = stream;
    this.#cursor = cursor;
    this.#response = response;
    this.#channel = channel;
    this.#onEnd = onEnd;
    response.onLeave = (isExpectedBack) => {
      this.#end();
      void channel.send({ type: 'leave', relay: this.id, stream, isExpectedBack });
    };
  }

  /** Asks for the stream now, and again until the relay ends. A replica that has drained left it in the store. */
  async ask(): Promise<void> {
    if (this.#misses >= (this.#hasHeard ? MISSES_LATER : MISSES_AT_FIRST)) {
      this.#end();
      return failAsLost(this.#response, this.#cursor);
    }
    const type = this.#hasHeard ? 'renew' : 'resume';
    const mayBeStored = !this.#hasHeard || this.#misses > 0;
    this.#misses++;
    const isSent = await this.#channel.send({
      type,
      relay: this.id,
      stream: this.#stream,
      after: this.#response.position,
    });
    // Silence during an outage says nothing about the other replica.
    if (!isSent) this.#misses = 0;
    if (mayBeStored) await this.readStored();
    if (!this.#hasEnded) this.#renewal = setTimeout(() => void this.ask(), RENEWAL_MS).unref();
  }

  receive(events: readonly StreamEvent[], isLast: boolean): void {
    this.#hasHeard = true;
    this.#misses = 0;
    if (isLast) this.#end();
    this.#response.write(events, isLast);
  }

  async readStored(): Promise<void> {
    const events = this.#hasEnded ? undefined : await this.#channel.read(this.#stream);
    if (events) this.receive(events, true);
  }

  #end(): void {
    this.#hasEnded = true;
    clearTimeout(this.#renewal);
    this.#onEnd();
  }
}

/** Lets a client fetch the rest of a call's broken stream with `Last-Event-ID`, on any replica. */
export class Resumption implements StreamKeeper {
  readonly broken: FairBudget = new FairBudget(BROKEN_BYTES);
  readonly sent: FairBudget = new FairBudget(SENT_BYTES);
  readonly #replicaTag = tagOf(randomId());
  readonly #streams = new Map<string, CallStream>();
  readonly #relays = new Map<string, Relay>();
  readonly #channel: RelayChannel;

  constructor(parts: EraParts) {
    this.#channel = new RelayChannel(parts, (message) => this.#receive(message));
  }

  start(call: LegacyCall): CallStream {
    const stream = new CallStream(nameStream(call.peer.facts, this.#replicaTag, call.request.id), call, this);
    this.#streams.set(streamKey(stream.sessionKey, stream.name), stream);
    return stream;
  }

  forget(stream: CallStream): void {
    this.#streams.delete(streamKey(stream.sessionKey, stream.name));
    this.broken.delete(stream);
    this.sent.delete(stream);
  }

  handOver(stream: CallStream): void {
    void this.#channel.store(stream, stream.resumeMs);
  }

  /** Answers a GET whose `Last-Event-ID` is of a call. */
  resume(facts: SessionFacts, cursor: Cursor, exchange: Exchange): void {
    if (cursor.sessionTag !== tagOf(facts.key)) {
      throw invalidRequest(
        "The Last-Event-ID is of another session. Send it with that session's Mcp-Session-Id.",
      );
    }
    const key = streamKey(facts.key, cursor.name);
    const response = new CallResponse(exchange, facts, cursor.name, cursor.after);
    const stream = this.#streams.get(key);
    if (stream) stream.attachResponse(response);
    else if (cursor.replicaTag === this.#replicaTag) failAsLost(response, cursor);
    else {
      const relay: Relay = new Relay(key, cursor, response, this.#channel, () =>
        this.#relays.delete(relay.id),
      );
      this.#relays.set(relay.id, relay);
      void relay.ask();
    }
    response.hold();
  }

  #receive(message: RelayMessage): void {
    const { relay } = message;
    if (message.type === 'events') return this.#relays.get(relay)?.receive(message.events, message.isLast);
    if (message.type === 'stored') return void this.#relays.get(relay)?.readStored();

    const stream = this.#streams.get(message.stream);
    if (!stream) return;
    const { reader } = stream;
    const known = reader instanceof RemoteReader && reader.relay === relay ? reader : undefined;
    if (message.type === 'leave') return known?.leave(message.isExpectedBack);
    // The client has resumed elsewhere since, and an older relay must not take the stream back.
    if (message.type === 'renew' && reader && !known) {
      return void this.#channel.send({ type: 'events', relay, events: [], isLast: true });
    }
    known?.renew();
    stream.attach(known ?? new RemoteReader(relay, stream, this.#channel), message.after);
  }
}
