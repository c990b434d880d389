import type { Broadcast, Replicas } from '../../backend/replicas.js';
import { LIMITS } from '../../protocol/limits.js';
import type { LoggingLevel } from '../../protocol/types.js';
import { checkWatchCount } from '../../subscriptions/subscription.js';
import type { Grant } from './session-stream.js';
import type { SessionFacts } from './session-token.js';

/** A change to a session. Each is stored, and sent to the other replicas so that they need not read. */
export type SessionChange =
  | { type: 'level'; level: LoggingLevel }
  | { type: 'watch'; uri: string; isWatched: boolean; grant?: Grant | undefined }
  | { type: 'stream'; id: string; isOpen: boolean }
  | { type: 'ended' };

export interface SessionState {
  readonly level: LoggingLevel | undefined;
  /** Names the GET stream, if one is open on any replica. */
  readonly streamId: string | undefined;
  readonly hasEnded: boolean;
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
    return { level, streamId: fields.get('stream'), hasEnded: fields.has('ended') };
  }

  /** The field that the store has while the session watches this URI. */
  watchField(key: string, uri: string): [key: string, field: string] {
    return [`watches:${key}`, uri];
  }

  async watched(key: string): Promise<Set<string>> {
    return new Set((await this.#replicas.read(`watches:${key}`)).keys());
  }

  async change(facts: SessionFacts, change: SessionChange): Promise<void> {
    await this.#store(facts, change);
    this.#apply(facts.key, change);
    await this.#broadcast([facts.key, change]);
    // A bus may confirm a message before it passes it on, and then the client's next request could overtake it.
    if (change.type !== 'stream') await this.#replicas.caughtUp();
  }

  async #store({ key, caller, expiresAt }: SessionFacts, change: SessionChange): Promise<void> {
    const store = this.#replicas;
    const [session, watches] = [`session:${key}`, `watches:${key}`];
    const ttlMs = Math.max(expiresAt - Date.now(), 1);
    // Callers without a credential cannot be told apart, so each of their sessions has a share of its own.
    const holding = { owner: caller || key };
    const maxUris = LIMITS.urisPerSubscription;
    switch (change.type) {
      case 'level':
        return store.write(session, 'level', change.level, ttlMs, holding);
      case 'stream':
        return change.isOpen
          ? store.write(session, 'stream', change.id, ttlMs, holding)
          : store.remove(session, 'stream');
      case 'watch':
        if (!change.isWatched) return store.remove(watches, change.uri);
        if (!(await store.add(watches, change.uri, maxUris, ttlMs, holding))) checkWatchCount(maxUris + 1);
        return;
      case 'ended':
        await store.remove(watches);
        return store.write(session, 'ended', '', ttlMs, holding);
    }
  }
}
