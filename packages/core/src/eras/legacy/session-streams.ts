import type { Replicas } from '../../backend/replicas.js';
import type { Exchange } from '../../context/exchange.js';
import { timeLeft, type Auth } from '../../protocol/auth.js';
import { LIST_CHANGES, topicOfUri, type Notice } from '../../protocol/notice.js';
import type { Hub } from '../../subscriptions/hub.js';
import { Subscription } from '../../subscriptions/subscription.js';
import { randomId } from '../../support/digest.js';
import type { Logger } from '../../support/logger.js';
import type { EraParts } from '../era.js';
import type { Grant, SessionRecords } from './session-records.js';
import type { SessionRouter } from './session-router.js';
import type { SessionFacts } from './session-token.js';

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
    if (!this.isOpen) return;
    if (isWatched) {
      this.watched.add(uri);
      this.#hub.add(topicOfUri(uri), this);
    } else {
      this.watched.delete(uri);
      this.#hub.remove(topicOfUri(uri), this);
    }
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

interface GetStream {
  readonly id: string;
  readonly facts: SessionFacts;
  readonly stream: SessionStream;
  /** A stream that opened during an outage is `unshared`, since the store still names an older one. */
  state: 'opening' | 'shared' | 'unshared';
}

const RECOVERED_AT_ONCE = 100;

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
      for (const { facts, stream } of this.#open.values()) {
        const [uri] = stream.watched;
        if (uri !== undefined && facts.expiresAt > Date.now()) return records.watchField(facts.key, uri);
      }
      return undefined;
    });
  }

  /** The client sees the stream only once it is ready, so that it misses nothing from then on. */
  async open(facts: SessionFacts, exchange: Exchange): Promise<void> {
    const id = randomId();
    const stream = new SessionStream(exchange, this.#hub, () => this.#closed(entry));
    const entry: GetStream = { id, facts, stream, state: 'opening' };
    this.#end(facts.key);
    this.#open.set(facts.key, entry);
    this.#router.setStream(facts.key, stream);
    stream.open();

    if (stream.isOpen) await this.#attach(entry).catch((err: unknown) => this.#warn(err));
    const refusal = stream.isOpen ? exchange.openStream() : undefined;
    if (refusal) throw refusal;
  }

  /** Ends the session's stream here, unless it is the one named, or is newer and still being opened. */
  supersede(key: string, id: string): void {
    const older = this.#open.get(key);
    if (older && older.id !== id && older.state !== 'opening') this.#end(key);
  }

  /** After an outage: takes up what was missed, and gives back to the store what it has lost. */
  async recover(): Promise<void> {
    const entries = [...this.#open.values()];
    for (let start = 0; start < entries.length; start += RECOVERED_AT_ONCE) {
      await Promise.all(entries.slice(start, start + RECOVERED_AT_ONCE).map((entry) => this.#recover(entry)));
    }
  }

  async #recover(entry: GetStream): Promise<void> {
    const { facts, stream } = entry;
    const { hasEnded, streamId } = await this.#records.read(facts.key);
    if (hasEnded) return this.#router.close(facts.key);
    if (!stream.isOpen) return;

    if (streamId === undefined) {
      for (const uri of stream.watched)
        await this.#records.change(facts, { type: 'watch', uri, isWatched: true });
      return this.#attach(entry);
    }
    if (entry.state !== 'shared') return this.#attach(entry);
    if (streamId !== entry.id) return this.supersede(facts.key, streamId);
    const watched = await this.#records.watched(facts.key);
    for (const uri of [...stream.watched, ...watched]) stream.setWatched(uri, watched.has(uri));
  }

  async #attach(entry: GetStream): Promise<void> {
    const { id, facts, stream } = entry;
    try {
      // News of an older stream may still be on its way, and must not end this one.
      const [watched] = await Promise.all([this.#records.watched(facts.key), this.#replicas.caughtUp()]);
      for (const uri of watched) stream.setWatched(uri, true);
      entry.state = 'shared';
      if (stream.isOpen) await this.#records.change(facts, { type: 'stream', id, isOpen: true });
    } catch (error) {
      entry.state = 'unshared';
      throw error;
    }
  }

  #end(key: string): void {
    const entry = this.#open.get(key);
    if (!entry) return;
    this.#forget(key);
    entry.stream.end();
  }

  #closed(entry: GetStream): void {
    const { id, facts } = entry;
    if (this.#open.get(facts.key) !== entry) return;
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
