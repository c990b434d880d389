import type { Exchange } from '../../context/exchange.js';
import type { Notice } from '../../protocol/notice.js';
import type { LoggingLevel } from '../../protocol/types.js';
import type { Hub } from '../../subscriptions/hub.js';
import { checkWatchCount } from '../../subscriptions/subscription.js';
import type { SessionRouter } from './session-router.js';
import { SessionStream } from './session-stream.js';
import type { SessionFacts } from './session-token.js';
import { LegacySession } from './session.js';

class ConnectionStream extends SessionStream {
  /** The client cannot reopen this stream, so it loses the notice and not all later ones. */
  protected override fellBehind(): void {}
}

/** The session of a connection such as stdio. It lives in this process alone, and needs no id. */
export class ConnectedSession extends LegacySession {
  readonly #stream: SessionStream;

  /** `exchange` carries what is not part of any reply. */
  constructor(facts: SessionFacts, exchange: Exchange, hub: Hub, router: SessionRouter) {
    super(facts);
    this.#stream = new ConnectionStream(exchange, hub, () => router.setStream(facts.key, undefined));
    router.setStream(facts.key, this.#stream);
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
