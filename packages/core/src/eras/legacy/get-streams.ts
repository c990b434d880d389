import type { Exchange } from '../../call/exchange.js';
import type { McpError } from '../../protocol/errors.js';
import type { Hub } from '../../subscriptions/hub.js';
import { randomId } from '../../support/digest.js';
import type { EraParts } from '../era.js';
import { revisionHas } from '../versions.js';
import { ENDED, maxResponseMs, prime } from './call-response.js';
import type { SessionRecords } from './session-records.js';
import type { SessionRouter } from './session-router.js';
import { SessionStream } from './session-stream.js';
import type { SessionFacts } from './session-token.js';

const RECOVERED_AT_ONCE = 100;
const QUIET_MS = 1000;

/** A session's stream over HTTP. Its events have ids, so that a client who has lost it says so when it is back. */
class GetStream extends SessionStream {
  readonly id = randomId();
  readonly facts: SessionFacts;
  /** A stream that opened during an outage is `unshared`, since the store still names an older one. */
  state: 'opening' | 'shared' | 'unshared' = 'opening';
  /** Whether the store has confirmed the write that names this stream. */
  isStored = false;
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

  /** A URI that does not fit is already stored. So the stream ends, and its client opens one with all. */
  override setWatched(uri: string, isWatched: boolean): void {
    try {
      super.setWatched(uri, isWatched);
    } catch (refusal) {
      if (this.state === 'opening') this.refusal = refusal as McpError;
      else this.end();
    }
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
  readonly #parts: EraParts;
  readonly #records: SessionRecords;
  readonly #router: SessionRouter;

  constructor(parts: EraParts, records: SessionRecords, router: SessionRouter) {
    this.#parts = parts;
    this.#records = records;
    this.#router = router;
    parts.replicas.addCanary(() => {
      for (const [key, stream] of router.streams) {
        const [uri] = stream.watched;
        if (uri !== undefined && stream instanceof GetStream && stream.facts.expiresAt > Date.now())
          return records.watchField(key, uri);
      }
      return undefined;
    });
  }

  /** The client sees the stream only once it is ready, so that it misses nothing from then on. */
  async open(facts: SessionFacts, exchange: Exchange, isResumed: boolean): Promise<void> {
    const stream: GetStream = new GetStream(facts, exchange, this.#parts.hub, () => this.#closed(stream));
    stream.requireRoom();
    this.#end(facts.key);
    this.#router.streams.set(facts.key, stream);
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
    const older = this.#router.streams.get(key);
    if (older instanceof GetStream && older.id !== id && older.state !== 'opening') this.#end(key);
  }

  /** After an outage: takes up what was missed, and gives back to the store what it has lost. */
  async recover(): Promise<void> {
    const streams = this.#all();
    for (let start = 0; start < streams.length; start += RECOVERED_AT_ONCE) {
      await Promise.all(
        streams.slice(start, start + RECOVERED_AT_ONCE).map((stream) => this.#recover(stream)),
      );
    }
  }

  async #recover(stream: GetStream): Promise<void> {
    const { facts, isStored } = stream;
    const { hasEnded, streamId } = await this.#records.read(facts.key);
    if (hasEnded) return this.#router.close(facts.key);
    if (!stream.isOpen) return;

    if (streamId === undefined) {
      await this.#writeBack(stream, [...stream.watched]);
      return this.#attach(stream);
    }
    if (stream.state !== 'shared') return this.#attach(stream);
    if (streamId === stream.id) return this.#reconcile(stream);
    // A read that began before the stream was stored may still give the name of an older one.
    if (isStored) this.supersede(facts.key, streamId);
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
    stream.isStored = false;
    try {
      // News of an older stream may still be on its way, and must not end this one.
      const [watched] = await Promise.all([
        this.#records.watched(facts.key),
        this.#parts.replicas.caughtUp(),
      ]);
      for (const uri of watched) stream.setWatched(uri, true);
      stream.state = 'shared';
      if (stream.isOpen) await this.#records.change(facts, { type: 'stream', id, isOpen: true });
      stream.isStored = true;
    } catch (error) {
      stream.state = 'unshared';
      throw error;
    }
  }

  #end(key: string): void {
    const stream = this.#router.streams.get(key) as GetStream | undefined;
    this.#router.streams.delete(key);
    stream?.giveWay();
  }

  #closed(stream: GetStream): void {
    const { id, facts } = stream;
    if (this.#router.streams.get(facts.key) !== stream) return;
    this.#router.streams.delete(facts.key);
    this.#records
      .change(facts, { type: 'stream', id, isOpen: false })
      .catch((err: unknown) => this.#warn(err));
  }

  #all(): GetStream[] {
    return [...this.#router.streams.values()].filter((stream) => stream instanceof GetStream);
  }

  #warn(err: unknown): void {
    this.#parts.log.warn({ err }, "Could not share the state of a session's stream with the other replicas.");
  }
}
