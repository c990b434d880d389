import type { Call } from '../../context/call.js';
import type { Auth } from '../../protocol/auth.js';
import type { Notice } from '../../protocol/notice.js';
import type { LoggingLevel } from '../../protocol/types.js';
import type { SessionRecords } from './session-records.js';
import type { SessionRouter } from './session-router.js';
import type { SessionFacts } from './session-token.js';
import { LegacySession } from './session.js';

/** A session whose id holds its facts, so that any replica can serve it. */
export class SealedSession extends LegacySession {
  readonly id: string;
  /** Names its GET stream, if one is open on any replica. */
  streamId: string | undefined;
  hasEnded = false;
  /** Set while its requests wait for its record. */
  loading: Promise<void> | undefined;
  readonly #records: SessionRecords;
  readonly #router: SessionRouter;

  constructor(id: string, facts: SessionFacts, records: SessionRecords, router: SessionRouter) {
    super(facts);
    this.id = id;
    this.#records = records;
    this.#router = router;
  }

  /** By the GET stream where there is one, and otherwise ahead of the call's reply. */
  async notify(notice: Notice, call: Call): Promise<void> {
    const { key } = this.facts;
    const hasStream = this.streamId !== undefined || this.#router.stream(key) !== undefined;
    if (!hasStream && call.notify(notice.json, notice.topic)) return;
    try {
      await this.#router.deliver(key, { type: 'notice', notice });
    } catch (err) {
      call.exchange.log.warn({ err, notice: notice.method }, "A notice did not reach the client's replica.");
    }
  }

  setLogLevel(level: LoggingLevel): Promise<void> {
    return this.#records.change(this.facts, { type: 'level', level });
  }

  setWatched(uri: string, isWatched: boolean, auth?: Auth | null): Promise<void> {
    const grant = auth ? { scopes: auth.scopes, expiresAt: auth.expiresAt } : undefined;
    return this.#records.change(this.facts, { type: 'watch', uri, isWatched, grant });
  }

  end(): Promise<void> {
    return this.#records.change(this.facts, { type: 'ended' });
  }
}
