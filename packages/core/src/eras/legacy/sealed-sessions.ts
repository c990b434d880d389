import type { Call } from '../../call/call.js';
import { holderKey, isOwner, type Auth } from '../../protocol/auth.js';
import { invalidRequest, type McpError } from '../../protocol/errors.js';
import type { Notice } from '../../protocol/notice.js';
import type { ClientCapabilities, LoggingLevel } from '../../protocol/types.js';
import { createCache, type LRUCache } from '../../support/lru-cache.js';
import type { MaybePromise } from '../../support/maybe-promise.js';
import type { EraParts } from '../era.js';
import { SessionRecords, type SessionChange } from './session-records.js';
import type { SessionRouter } from './session-router.js';
import { GetStreams } from './get-streams.js';
import { openSession, sealSession, type SessionFacts } from './session-token.js';
import { LegacySession } from './session.js';

/** A session that has dropped out costs one decryption and one read when it comes back. */
const REMEMBERED_SESSIONS = 2000;

function notFound(): McpError {
  return invalidRequest(
    'The session is unknown, expired or ended. Send initialize to start a new one. ' +
      'If you run this server and each restart or replica causes this, give it secrets or a backend.',
    'not-found',
  );
}

/** A session whose id holds its facts, so that any replica can serve it. */
export class SealedSession extends LegacySession {
  readonly id: string;
  /** Names its GET stream, if one is open on any replica. */
  streamId: string | undefined;
  hasEnded = false;
  /** The extensions that its id could not hold. They stay JSON, since parsed they can take twenty times as much. */
  extensions: string | undefined;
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

  override get capabilities(): ClientCapabilities {
    const { capabilities } = this.facts;
    return this.extensions
      ? { ...capabilities, extensions: JSON.parse(this.extensions) as never }
      : capabilities;
  }

  /** The notice goes on the session's GET stream if it has one, and otherwise ahead of the call's reply. */
  async notify(notice: Notice, call: Call): Promise<void> {
    const { key } = this.facts;
    const hasStream = this.streamId !== undefined || this.#router.streams.has(key);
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
    return this.#records.change(
      this.facts,
      { type: 'watch', uri, isWatched, grant },
      auth ? holderKey(auth) : undefined,
    );
  }

  end(): Promise<void> {
    return this.#records.change(this.facts, { type: 'ended' });
  }
}

/** Opens session ids, and remembers the recent ones so that a call needs neither a cipher nor the store. */
export class SealedSessions {
  readonly getStreams: GetStreams;
  readonly #parts: EraParts;
  readonly #router: SessionRouter;
  readonly #records: SessionRecords;
  #byId: LRUCache<string, SealedSession> | undefined;
  readonly #byKey = new Map<string, SealedSession>();

  constructor(parts: EraParts, router: SessionRouter) {
    this.#parts = parts;
    this.#router = router;
    this.#records = new SessionRecords(parts.replicas, (key, change) => this.#apply(key, change));
    this.getStreams = new GetStreams(parts, this.#records, router);
    parts.replicas.onRecovered(() => {
      this.#byId?.clear();
      return this.getStreams.recover();
    });
  }

  /** Starts a session. The store is used only for extensions that do not fit in its id. */
  create(facts: SessionFacts, auth: Auth | null): MaybePromise<SealedSession> {
    const { id, lacksExtensions } = sealSession(this.#parts.sealer, facts);
    const session = new SealedSession(id, facts, this.#records, this.#router);
    if (!lacksExtensions) return session;
    const stored = this.#records.keepExtensions(facts, holderKey(auth)).catch((err: unknown) => {
      const message = "Could not store a client's extensions. Its session has only those that fit in its id.";
      this.#parts.log.warn({ err }, message);
    });
    return stored.then(() => session);
  }

  /** To another caller, a session is one that does not exist. */
  open(id: string, auth: Auth | null): MaybePromise<SealedSession> {
    const session = this.#byId?.peek(id) ?? this.#unseal(id);
    if (session.loading) return session.loading.then(() => this.#check(session, auth));
    return this.#check(session, auth);
  }

  #check(session: SealedSession, auth: Auth | null): SealedSession {
    const { caller, expiresAt } = session.facts;
    if (session.hasEnded || expiresAt <= Date.now() || !isOwner(auth, caller)) throw notFound();
    return session;
  }

  #unseal(id: string): SealedSession {
    const facts = openSession(this.#parts.sealer, id);
    if (!facts) throw notFound();
    const session = new SealedSession(id, facts, this.#records, this.#router);
    session.loading = this.#parts.replicas
      .waitBriefly(this.#load(session))
      .then(() => (session.loading = undefined));

    this.#byId ??= createCache({
      max: REMEMBERED_SESSIONS,
      dispose: (old) => this.#byKey.delete(old.facts.key),
    });
    this.#byId.set(id, session);
    this.#byKey.set(facts.key, session);
    return session;
  }

  /** The id alone proves the session, so an outage of the store does not stop its calls. */
  async #load(session: SealedSession): Promise<void> {
    try {
      const { level, streamId, hasEnded, extensions } = await this.#records.read(session.facts.key);
      if (level) session.logLevel = level;
      session.extensions = extensions;
      session.streamId ??= streamId;
      session.hasEnded ||= hasEnded;
    } catch (err) {
      this.#parts.log.warn({ err }, 'Could not read the state of a session. Serving it as a new one.');
    }
  }

  #apply(key: string, change: SessionChange): void {
    const session = this.#byKey.get(key);
    switch (change.type) {
      case 'level':
        if (session) session.logLevel = change.level;
        return;
      case 'watch':
        if (change.grant) this.#router.streams.get(key)?.adopt(change.grant);
        return this.#router.streams.get(key)?.setWatched(change.uri, change.isWatched);
      case 'stream':
        if (change.isOpen) this.getStreams.supersede(key, change.id);
        if (session && change.isOpen) session.streamId = change.id;
        else if (session?.streamId === change.id) session.streamId = undefined;
        return;
      case 'ended':
        if (session) session.hasEnded = true;
        return this.#router.close(key);
    }
  }
}
