import type { Broadcast, Replicas } from '../../backend/replicas.js';
import type { Auth } from '../../protocol/auth.js';
import { LIMITS } from '../../protocol/limits.js';
import type { LoggingLevel } from '../../protocol/types.js';
import { checkWatchCount } from '../../subscriptions/subscription.js';
import { digest } from '../../support/digest.js';
import type { SessionFacts } from './session-token.js';

/** What other replicas are told of the token that a session subscribed with. */
export type TokenTerms = Pick<Auth, 'scopes' | 'expiresAt'>;

/** A change to a session. Each is stored, and sent to the other replicas so that they need not read. */
export type SessionChange =
  | { type: 'level'; level: LoggingLevel }
  | { type: 'watch'; uri: string; isWatched: boolean; grant?: TokenTerms | undefined }
  | { type: 'stream'; id: string; isOpen: boolean }
  | { type: 'ended' };

export interface SessionState {
  readonly level: LoggingLevel | undefined;
  /** Names the GET stream, if one is open on any replica. */
  readonly streamId: string | undefined;
  readonly hasEnded: boolean;
  /** The JSON of the client's extensions, if its id could not hold them all. */
  readonly extensions: string | undefined;
}

const MAX_EXTENSIONS_BYTES = 8192;
/** Past this many fields, a session's record notes no further unsubscription. */
const MAX_SESSION_FIELDS = 1000;

function unwatchedField(uri: string): string {
  return `unwatched:v1:${digest(uri)}`;
}

function lifeLeft({ expiresAt }: SessionFacts): number {
  return Math.max(expiresAt - Date.now(), 1);
}

/** What changes about sessions, in the backend. A session that changes nothing has no record. */
export class SessionRecords {
  readonly #replicas: Replicas;
  readonly #apply: (key: string, change: SessionChange) => void;
  readonly #broadcast: Broadcast<[string, SessionChange]>;

  /** `apply` is told of each change, on every replica. */
  constructor(replicas: Replicas, apply: (key: string, change: SessionChange) => void) {
    this.#replicas = replicas;
    this.#apply = apply;
    this.#broadcast = replicas.topic('session-change', ([key, change]) => apply(key, change));
  }

  async read(key: string): Promise<SessionState> {
    const fields = await this.#replicas.read(`session:${key}`);
    const level = fields.get('level') as LoggingLevel | undefined;
    const extensions = fields.get('extensions:v1');
    return { level, streamId: fields.get('stream'), hasEnded: fields.has('ended'), extensions };
  }

  /** Stores a new session's extensions, unless they are past the limit. */
  async keepExtensions(facts: SessionFacts, owner: string): Promise<void> {
    const json = JSON.stringify(facts.capabilities.extensions);
    if (Buffer.byteLength(json) > MAX_EXTENSIONS_BYTES) return;
    await this.#replicas.write(`session:${facts.key}`, 'extensions:v1', json, lifeLeft(facts), { owner });
  }

  /** The field that the store has while the session watches this URI. */
  watchField(key: string, uri: string): [key: string, field: string] {
    return [`watches:${key}`, uri];
  }

  async watched(key: string): Promise<Set<string>> {
    return new Set((await this.#replicas.read(`watches:${key}`)).keys());
  }

  /**
   * Of URIs that the store lacks, those that the session did not unsubscribe from. An unsubscription is noted
   * before its URI is removed, so only a read that follows `watched` is sure to see the note.
   */
  async lost(key: string, missing: readonly string[]): Promise<string[]> {
    const fields = await this.#replicas.read(`session:${key}`);
    return missing.filter((uri) => !fields.has(unwatchedField(uri)));
  }

  /** Give `owner` for a change that can be large. A user has one quota, but a `caller` for each of their clients. */
  async change(facts: SessionFacts, change: SessionChange, owner: string = facts.caller): Promise<void> {
    await this.#store(facts, change, owner);
    this.#apply(facts.key, change);
    await this.#broadcast([facts.key, change]);
    // A bus may confirm a message before it passes it on, and then the client's next request could overtake it.
    if (change.type !== 'stream') await this.#replicas.caughtUp();
  }

  async #store(facts: SessionFacts, change: SessionChange, owner: string): Promise<void> {
    const store = this.#replicas;
    const [session, watches] = [`session:${facts.key}`, `watches:${facts.key}`];
    const ttlMs = lifeLeft(facts);
    const maxUris = LIMITS.urisPerSubscription;
    switch (change.type) {
      case 'level':
        return store.write(session, 'level', change.level, ttlMs, { owner });
      case 'stream':
        return change.isOpen
          ? store.write(session, 'stream', change.id, ttlMs, { owner })
          : store.remove(session, 'stream');
      case 'watch':
        // One node of a Redis Cluster can lose the URIs alone, so an unsubscription is noted under the other key.
        if (!store.isInMemory) {
          const note = unwatchedField(change.uri);
          if (change.isWatched) await store.remove(session, note);
          // A full store refuses the note, and must still let a client unsubscribe.
          else await store.add(session, note, MAX_SESSION_FIELDS, ttlMs, { owner }).catch(() => {});
        }
        if (!change.isWatched) return store.remove(watches, change.uri);
        if (!(await store.add(watches, change.uri, maxUris, ttlMs, { owner }))) checkWatchCount(maxUris + 1);
        return;
      case 'ended':
        await store.remove(watches);
        return store.write(session, 'ended', '', ttlMs, { owner });
    }
  }
}
