import { LRUCache } from 'lru-cache';
import { deepFreeze, reportFault, waitAtMost, type Auth, type Replicas, type TokenVerifier } from '#core';
import type { Grants } from '../grants.js';
import { ACCESS_TOKEN_TTL_MS, LOOK_UP_WAIT_MS } from '../limits.js';
import type { Sealed } from '../sealed.js';

/** Room for about 10,000 tokens of a usual size. */
const MAX_CHARACTERS = 4 * 1024 * 1024;

interface Opened {
  readonly grantId: string;
  readonly resource: string;
  readonly expiresAt: number;
  /** Frozen, since every request with the same token shares it. */
  readonly caller: Auth;
  /** Set while the backend is asked whether the grant still exists. */
  lookUp?: Promise<void> | undefined;
  isGone?: boolean;
}

/**
 * Checks access tokens in memory, and decrypts each only once. A replica hears of revocations on the bus, so it
 * asks the backend only about a token whose revocation it could have missed, and only once.
 */
export class AccessTokens {
  readonly #sealed: Sealed;
  readonly #grants: Grants;
  readonly #isInMemory: boolean;
  readonly #opened = new LRUCache<string, Opened>({
    maxSize: MAX_CHARACTERS,
    sizeCalculation: (_opened, token) => token.length,
  });
  /** By the claims, which are the one object that core passes on as it is. */
  readonly #grantIds = new WeakMap<object, string>();
  /** This replica has heard of every revocation of a token that was issued after this time. */
  #informedSince = Date.now();

  constructor(replicas: Replicas, sealed: Sealed, grants: Grants) {
    this.#sealed = sealed;
    this.#grants = grants;
    this.#isInMemory = replicas.isInMemory;
    replicas.onRecovered(async () => this.#doubt(() => true));
    grants.onEndAll(({ subject }) => this.#doubt((caller) => caller.subject === subject));
  }

  /** Makes a mount's `verify`. A token that is none of ours goes to `other`, if there is one. */
  verifier(other: TokenVerifier | undefined): TokenVerifier {
    return (token, context) => {
      const opened = this.#opened.get(token) ?? this.#open(token);
      if (opened)
        return opened.lookUp?.then(() => this.#judge(opened, context)) ?? this.#judge(opened, context);
      const isOurs = this.#sealed.open('refresh-token', token) ?? this.#sealed.open('code', token);
      if (other && !isOurs) return other(token, context);
      return reportFault(context, 'It is not one that this server issued.');
    };
  }

  /** The grant of a caller whom `verify` let in. */
  grantIdOf({ claims }: Auth): string | undefined {
    return this.#grantIds.get(claims);
  }

  #judge(opened: Opened, context: { resource: string }): Auth | null {
    if (opened.resource !== context.resource) return reportFault(context, 'It is for another resource.');
    if (opened.expiresAt <= Date.now()) return reportFault(context, 'It has expired.');
    const isRevoked = opened.isGone || this.#grants.revocations.has(opened.grantId);
    return isRevoked ? reportFault(context, 'It was revoked.') : opened.caller;
  }

  #open(token: string): Opened | undefined {
    const content = this.#sealed.open('access-token', token);
    if (!content) return undefined;
    const { grantId, resource, expiresAt, ...rest } = content;
    const caller = deepFreeze({ ...rest, expiresAt: expiresAt / 1000 });
    const opened: Opened = { grantId, resource, expiresAt, caller };
    this.#grantIds.set(caller.claims, grantId);
    if (expiresAt <= Date.now()) return opened;
    const isNew = expiresAt - ACCESS_TOKEN_TTL_MS > this.#informedSince;
    if (this.#isInMemory || !isNew) opened.lookUp = this.#lookUp(opened);
    this.#opened.set(token, opened);
    return opened;
  }

  /** Calls go on during an outage. The backend logs that, and its end puts every token in doubt again. */
  async #lookUp(opened: Opened): Promise<void> {
    const answer = this.#grants.exists({ id: opened.grantId, subject: opened.caller.subject }).then(
      (exists) => void (opened.isGone = !exists),
      () => {},
    );
    await waitAtMost(LOOK_UP_WAIT_MS, (resolve) => void answer.then(resolve));
    opened.lookUp = undefined;
  }

  /** Has the tokens of these callers looked up at their next use. */
  #doubt(matches: (caller: Auth) => boolean): void {
    this.#informedSince = Date.now();
    const doubted = [...this.#opened].filter(([, { caller }]) => matches(caller));
    for (const [token] of doubted) this.#opened.delete(token);
  }
}
