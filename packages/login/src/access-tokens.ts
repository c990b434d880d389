import { deepFreeze, reportFault, type Auth, type TokenVerifier } from '#core';
import type { Revocations } from './revocations.js';
import type { Sealed } from './sealed.js';

/** Room for about 10,000 tokens of a usual size. */
const MAX_CHARACTERS = 4 * 1024 * 1024;

interface Opened {
  readonly grantId: string;
  readonly resource: string;
  readonly expiresAt: number;
  /** Frozen, since every request with the same token shares it. */
  readonly caller: Auth;
}

/** Checks access tokens in memory alone, and decrypts each only once. */
export class AccessTokens {
  readonly #sealed: Sealed;
  readonly #revocations: Revocations;
  /** The oldest come first, and are also the first to expire. */
  readonly #opened = new Map<string, Opened>();
  /** By the claims, which are the one object that core passes on as it is. */
  readonly #grantIds = new WeakMap<object, string>();
  #characters = 0;

  constructor(sealed: Sealed, revocations: Revocations) {
    this.#sealed = sealed;
    this.#revocations = revocations;
  }

  readonly verify: TokenVerifier = (token, context) => {
    const opened = this.#opened.get(token) ?? this.#open(token);
    if (!opened) return reportFault(context, 'It is not one that this server issued.');
    if (opened.resource !== context.resource) return reportFault(context, 'It is for another resource.');
    if (opened.expiresAt <= Date.now()) return reportFault(context, 'It has expired.');
    if (this.#revocations.has(opened.grantId)) return reportFault(context, 'It was revoked.');
    return opened.caller;
  };

  /** The grant of a caller whom `verify` let in. */
  grantIdOf({ claims }: Auth): string | undefined {
    return this.#grantIds.get(claims);
  }

  /** Whether a caller whom `verify` let in has lost their grant since. */
  isRevoked(auth: Auth): boolean {
    const grantId = this.grantIdOf(auth);
    return grantId !== undefined && this.#revocations.has(grantId);
  }

  #open(token: string): Opened | undefined {
    const content = this.#sealed.open('access-token', token);
    if (!content) return undefined;
    const { grantId, resource, expiresAt, ...rest } = content;
    const caller = deepFreeze({ ...rest, expiresAt: expiresAt / 1000 });
    const opened = { grantId, resource, expiresAt, caller };
    this.#grantIds.set(caller.claims, grantId);
    this.#remember(token, opened);
    return opened;
  }

  #remember(token: string, opened: Opened): void {
    this.#characters += token.length;
    for (const [oldest, { expiresAt }] of this.#opened) {
      if (this.#characters <= MAX_CHARACTERS && expiresAt > Date.now()) break;
      this.#opened.delete(oldest);
      this.#characters -= oldest.length;
    }
    this.#opened.set(token, opened);
  }
}
