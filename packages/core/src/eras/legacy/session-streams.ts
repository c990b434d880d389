import type { Replicas } from '../../backend/replicas.js';
import type { Exchange } from '../../call/exchange.js';
import { timeLeft, type Auth } from '../../protocol/auth.js';
import type { McpError } from '../../protocol/errors.js';
import { LIST_CHANGES, resourceUpdated, topicOfUri, type Notice } from '../../protocol/notice.js';
import type { Hub } from '../../subscriptions/hub.js';
import { Subscription } from '../../subscriptions/subscription.js';
import { randomId } from '../../support/digest.js';
import type { Logger } from '../../support/logger.js';
import type { EraParts } from '../era.js';
import { revisionHas } from '../versions.js';
import { ENDED, maxResponseMs, prime } from './call-response.js';
import type { Grant, SessionRecords } from './session-records.js';
import type { SessionRouter } from './session-router.js';
import type { SessionFacts } from './session-token.js';

const RECOVERED_AT_ONCE = 100;
const QUIET_MS = 1000;

/** Where a session hears of changes: every list, and the URIs that it has subscribed to. */
export class SessionStream extends Subscription {
  readonly watched = new Set<string>();
  readonly #hub: Hub;
  readonly #onClose: () => void;
  #adopted: Auth | null = null;

  constructor(exchange: Exchange, hub: Hub, onClose: () => void) {
    super(exchange, hub);
    this.#hub = hub;
    this.#onClose = onClose;
  }

  override get auth(): Auth | null {
    return this.#adopted && timeLeft(this.#adopted) > 0 ? this.#adopted : super.auth;
  }

  /** A client that gets a token with more scopes keeps its stream, so the stream uses that token until it expires. */
  adopt({ scopes, expiresAt }: Grant): void {
    this.#adopted = super.auth && { ...super.auth, scopes, expiresAt };
  }

  setWatched(uri: string, isWatched: boolean): void {
    if (!this.isOpen || this.watched.has(uri) === isWatched) return;
    const topic = topicOfUri(uri);
    try {
      this.payFor(topic, isWatched);
    } catch (refusal) {
      return this.lacksRoom(refusal as McpError);
    }
    if (isWatched) {
      this.watched.add(uri);
      this.#hub.add(topic, this);
    } else {
      this.watched.delete(uri);
      this.#hub.remove(topic, this);
    }
  }

  /** Says that everything it watches may have changed, since notices are not kept for a client that is away. */
  tellToRefetch(): void {
    for (const notice of [...LIST_CHANGES, ...[...this.watched].map(resourceUpdated)]) {
      this.#hub.deliverToOne(this, notice);
    }
  }

  /** The budget has no room for a further URI. */
  protected lacksRoom(refusal: McpError): void {
    throw refusal;
  }

  protected topics(): Iterable<string> {
    return [...LIST_CHANGES.map(({ topic }) => topic), ...[...this.watched].map(topicOfUri)];
  }

  protected encode(notice: Notice): string {
    return notice.json;
  }

  protected farewell(): undefined {
    return undefined;
  }

  protected override close(lastMessage: string | undefined): void {
    if (!this.isOpen) return;
    super.close(lastMessage);
    this.#onClose();
  }
}

/** A session's stream over HTTP. Its events have ids, so that a client who has lost it says so when it is back. */
class GetStream extends SessionStream {
  readonly id = randomId();
  readonly facts: SessionFacts;
  /** A stream that opened during an outage is `unshared`, since the store still names an older one. */
  state: 'opening' | 'shared' | 'unshared' = 'opening';
  /** Set if the session's URIs did not fit while the stream was opening. */
  refusal: McpError | undefined;
  readonly #exchange: Exchange;
  #position = 0;

  constructor(facts: SessionFacts, exchange: Exchange, hub: Hub, onClose: () => void) {
    super(exchange, hub, onClose);
    this.facts = facts;
    this.#exchange = exchange;
  }

  /** Sends the client an id and nothing else, if it takes such an event. */
  prime(eventId = this.nextEventId()): void {
    const takesIt =
      this.#exchange.streamLimits?.resumeMs && revisionHas(this.facts.protocolVersion, 'polling');
    if (takesIt && eventId) prime(this.#exchange, eventId);
  }

  /** A new stream opens with a bare comment, and needs an event for its id only if no notice brings one soon. */
  primeIfQuiet(): void {
    setTimeout(() => this.isOpen && this.#position === 0 && this.prime(), QUIET_MS).unref();
  }

  /** Ends it for good. A client that came back would in turn replace the newer stream, and so on for ever. */
  giveWay(): void {
    if (this.state !== 'opening') this.prime(`g1.${this.id}${ENDED}`);
    this.end();
  }

  /** The URI is already stored, perhaps by another replica. So the stream ends, and its client opens one with all. */
  protected override lacksRoom(refusal: McpError): void {
    if (this.state === 'opening') this.refusal = refusal;
    else this.end();
  }

  protected override nextEventId(): string | undefined {
    return this.#exchange.streamLimits?.resumeMs ? `g1.${this.id}.${this.#position++}` : undefined;
  }

  protected override maxDurationMs(): number {
    return maxResponseMs(this.#exchange, this.facts);
  }
}

/**
 * The GET streams on this replica. A session has one at a time, since no message may go out twice.
 * The newest wins: behind a proxy, the older is usually a connection whose client has long gone.
 */
export class GetStreams {
  readonly #hub: Hub;
  readonly #log: Logger;
  readonly #replicas: Replicas;
  readonly #records: SessionRecords;
  readonly #router: SessionRouter;
  readonly #open = new Map<string, GetStream>();

  constructor({ hub, log, replicas }: EraParts, records: SessionRecords, router: SessionRouter) {
    this.#hub = hub;
    this.#log = log;
    this.#replicas = replicas;
    this.#records = records;
    this.#router = router;
    replicas.addCanary(() => {
      for (const { facts, watched } of this.#open.values()) {
        const [uri] = watched;
        if (uri !== undefined && facts.expiresAt > Date.now()) return records.watchField(facts.key, uri);
      }
      return undefined;
    });
  }

  /** The client sees the stream only once it is ready, so that it misses nothing from then on. */
  async open(facts: SessionFacts, exchange: Exchange, isResumed: boolean): Promise<void> {
    const stream: GetStream = new GetStream(facts, exchange, this.#hub, () => this.#closed(stream));
    stream.requireRoom();
    this.#end(facts.key);
    this.#open.set(facts.key, stream);
    this.#router.setStream(facts.key, stream);
    stream.open();

    if (stream.isOpen) await this.#attach(stream).catch((err: unknown) => this.#warn(err));
    if (!stream.isOpen) return;
    const refusal = stream.refusal ?? exchange.openStream();
    if (refusal) throw refusal;
    if (isResumed || maxResponseMs(exchange, facts) < Infinity) stream.prime();
    else stream.primeIfQuiet();
    if (isResumed) stream.tellToRefetch();
  }

  /** Ends the session's stream here, unless it is the one named, or is newer and still being opened. */
  supersede(key: string, id: string): void {
    const older = this.#open.get(key);
    if (older && older.id !== id && older.state !== 'opening') this.#end(key);
  }

  /** After an outage: takes up what was missed, and gives back to the store what it has lost. */
  async recover(): Promise<void> {
    const streams = [...this.#open.values()];
    for (let start = 0; start < streams.length; start += RECOVERED_AT_ONCE) {
      await Promise.all(
        streams.slice(start, start + RECOVERED_AT_ONCE).map((stream) => this.#recover(stream)),
      );
    }
  }

  async #recover(stream: GetStream): Promise<void> {
    const { facts } = stream;
    const { hasEnded, streamId } = await this.#records.read(facts.key);
    if (hasEnded) return this.#router.close(facts.key);
    if (!stream.isOpen) return;

    if (streamId === undefined) {
      await this.#writeBack(stream, [...stream.watched]);
      return this.#attach(stream);
    }
    if (stream.state !== 'shared') return this.#attach(stream);
    if (streamId !== stream.id) return this.supersede(facts.key, streamId);
    return this.#reconcile(stream);
  }

  /** Writes back the URIs that the store has lost, and then has the stream watch what the store holds. */
  async #reconcile(stream: GetStream): Promise<void> {
    const { key } = stream.facts;
    let stored = await this.#records.watched(key);
    const missing = [...stream.watched].filter((uri) => !stored.has(uri));
    if (missing.length > 0) {
      await this.#writeBack(stream, await this.#records.lost(key, missing));
      stored = await this.#records.watched(key);
    }
    for (const uri of [...stream.watched, ...stored]) stream.setWatched(uri, stored.has(uri));
  }

  /** Never rejects, since a refusal for one session must not hold up the others. In an outage the next read fails. */
  async #writeBack({ facts, watched }: GetStream, uris: readonly string[]): Promise<void> {
    try {
      for (const uri of uris) {
        // The client may unsubscribe while this goes on.
        if (watched.has(uri)) await this.#records.change(facts, { type: 'watch', uri, isWatched: true });
      }
    } catch (err) {
      this.#warn(err);
    }
  }

  async #attach(stream: GetStream): Promise<void> {
    const { id, facts } = stream;
    try {
      // News of an older stream may still be on its way, and must not end this one.
      const [watched] = await Promise.all([this.#records.watched(facts.key), this.#replicas.caughtUp()]);
      for (const uri of watched) stream.setWatched(uri, true);
      stream.state = 'shared';
      if (stream.isOpen) await this.#records.change(facts, { type: 'stream', id, isOpen: true });
    } catch (error) {
      stream.state = 'unshared';
      throw error;
    }
  }

  #end(key: string): void {
    const stream = this.#open.get(key);
    if (!stream) return;
    this.#forget(key);
    stream.giveWay();
  }

  #closed(stream: GetStream): void {
    const { id, facts } = stream;
    if (this.#open.get(facts.key) !== stream) return;
    this.#forget(facts.key);
    this.#records
      .change(facts, { type: 'stream', id, isOpen: false })
      .catch((err: unknown) => this.#warn(err));
  }

  #forget(key: string): void {
    this.#open.delete(key);
    this.#router.setStream(key, undefined);
  }

  #warn(err: unknown): void {
    this.#log.warn({ err }, "Could not share the state of a session's stream with the other replicas.");
  }
}
