import type { Call } from '../../call/call.js';
import type { Peer } from '../../call/peer.js';
import type { Exchange } from '../../call/exchange.js';
import type { Auth } from '../../protocol/auth.js';
import type { Notice } from '../../protocol/notice.js';
import type { ClientCapabilities, Implementation, LoggingLevel } from '../../protocol/types.js';
import type { Hub } from '../../subscriptions/hub.js';
import { checkWatchCount } from '../../subscriptions/subscription.js';
import type { SessionRouter } from './session-router.js';
import { SessionStream } from './session-stream.js';
import type { SessionFacts } from './session-token.js';

/** A client of a handshake revision. Its kinds differ in where they keep what changes. */
export abstract class LegacySession implements Peer {
  readonly needsObjectOutput = true;
  readonly hasSession = true;
  readonly facts: SessionFacts;
  /** Until the client sets a level, it gets every message. */
  logLevel: LoggingLevel = 'debug';

  constructor(facts: SessionFacts) {
    this.facts = facts;
  }

  abstract notify(notice: Notice, call: Call): Promise<void>;
  abstract setLogLevel(level: LoggingLevel): Promise<void>;
  abstract setWatched(uri: string, isWatched: boolean, auth?: Auth | null): Promise<void>;

  get protocolVersion(): string {
    return this.facts.protocolVersion;
  }

  get capabilities(): ClientCapabilities {
    return this.facts.capabilities;
  }

  get clientInfo(): Implementation | null {
    return this.facts.clientInfo;
  }
}

/** The session of a connection such as stdio. It lives in this process alone, and needs no id. */
export class ConnectedSession extends LegacySession {
  readonly #stream: SessionStream;

  /** `exchange` carries what is not part of any reply. */
  constructor(facts: SessionFacts, exchange: Exchange, hub: Hub, router: SessionRouter) {
    super(facts);
    this.#stream = new SessionStream(exchange, hub, () => router.streams.delete(facts.key));
    router.streams.set(facts.key, this.#stream);
    this.#stream.open();
  }

  async notify(notice: Notice): Promise<void> {
    this.#stream.deliver(notice);
  }

  async setLogLevel(level: LoggingLevel): Promise<void> {
    this.logLevel = level;
  }

  async setWatched(uri: string, isWatched: boolean): Promise<void> {
    const { watched } = this.#stream;
    if (isWatched && !watched.has(uri)) checkWatchCount(watched.size + 1);
    this.#stream.setWatched(uri, isWatched);
  }

  end(): void {
    this.#stream.end();
  }
}
