import { bearerToken, withoutToken } from '../context/bearer-token.js';
import {
  hasScopes,
  InsufficientScopeError,
  readScopes,
  timeLeft,
  toAuth,
  type Auth,
  type AuthInput,
} from '../protocol/auth.js';
import { unavailable, type McpError } from '../protocol/errors.js';
import { isObject } from '../support/json.js';
import type { Logger } from '../support/logger.js';
import { andThen, isPromise, type MaybePromise } from '../support/maybe-promise.js';
import { challengeFor, Unauthorized } from './challenges.js';
import { checkAuthOptions, type AuthOptions, type TokenVerifier } from './options.js';
import { ResourceMetadata } from './resource-metadata.js';
import { reportedFault, reportedWarning } from './token-faults.js';
import type { HttpTransaction } from './transaction.js';

function bearerOf(
  http: HttpTransaction,
  verify: TokenVerifier,
  resource: string,
  log: Logger,
): MaybePromise<AuthInput> {
  const token = bearerToken(http.headers);
  if (!token) throw new Unauthorized('The request has no token. Send Authorization: Bearer <token>.');
  const context = { resource };
  return andThen(verify(token, context), (caller) => {
    const warning = reportedWarning(context);
    if (warning) log.warn({}, warning);
    if (caller) return caller;
    const fault = reportedFault(context) ?? 'It is invalid or has expired.';
    throw new Unauthorized(`The token was refused. ${fault} Get a new one.`, 'invalid_token');
  });
}

function notSignedIn(http: HttpTransaction): Unauthorized {
  const message = 'The request is not authenticated. Sign in to the app first.';
  return new Unauthorized(message, bearerToken(http.headers) ? 'invalid_token' : undefined);
}

/** How a host's own check, such as `request.jwtVerify()`, says that a credential is bad or malformed. */
export function isHostRefusal(error: unknown): boolean {
  const status = isObject(error) ? (error.statusCode ?? error.status) : undefined;
  return status === 401 || status === 400;
}

/** Finds out who is calling, from a bearer token or from the host app. */
export class Authenticator {
  /** Only for bearer tokens. */
  readonly metadata: ResourceMetadata | undefined;
  readonly #find: (http: HttpTransaction) => MaybePromise<AuthInput | null | undefined>;
  readonly #allowsAnonymous: boolean = false;
  readonly #log: Logger;
  readonly #required: readonly string[];
  readonly #implied: Map<string, readonly string[]>;

  constructor(given: AuthOptions<never>, publicUrl: URL | undefined, log: Logger) {
    this.#log = log;
    const options = checkAuthOptions(given);
    if ('verify' in options) {
      const { resource } = (this.metadata = new ResourceMetadata(options, publicUrl));
      this.#find = (http) => bearerOf(http, options.verify, resource, this.#log);
    } else {
      this.#find = (http) => options.identify(http.request as never);
      this.#allowsAnonymous = options.allowAnonymous === true;
    }
    this.#required = readScopes('auth.requiredScopes', options.requiredScopes);
    const implied = Object.entries(options.impliedScopes ?? {});
    this.#implied = new Map(
      implied.map(([scope, narrower]) => [scope, readScopes('auth.impliedScopes', narrower)]),
    );
  }

  /** Gives the caller, or throws the refusal. */
  authenticate(http: HttpTransaction, log: Logger): MaybePromise<Auth | null> {
    let found: MaybePromise<Auth | null>;
    try {
      found = andThen(this.#find(http), (caller) =>
        caller ? this.#withImplied(toAuth(caller, this.#log)) : null,
      );
    } catch (error) {
      return this.#failed(error, http, log);
    }
    if (!isPromise(found)) return this.#admit(found, http);
    return found.then(
      (auth) => this.#admit(auth, http),
      (error: unknown) => this.#failed(error, http, log),
    );
  }

  /** Adds `WWW-Authenticate` to a response that a better token would change. */
  challenge(http: HttpTransaction, error: McpError): void {
    const challenge = challengeFor(error, this.#required, this.metadata);
    if (challenge) http.setHeader('www-authenticate', challenge);
  }

  #admit(auth: Auth | null, http: HttpTransaction): Auth | null {
    if (timeLeft(auth) <= 0) throw new Unauthorized('The credential has expired. Renew it.', 'invalid_token');
    if (!auth && !this.#allowsAnonymous) throw notSignedIn(http);
    if (!hasScopes(auth, this.#required)) throw new InsufficientScopeError(this.#required);
    return auth;
  }

  #failed(error: unknown, http: HttpTransaction, log: Logger): never {
    if (error instanceof Unauthorized) throw error;
    if (!this.metadata && isHostRefusal(error)) throw notSignedIn(http);
    log.error({ err: withoutToken(error, http.headers) }, 'Could not check who is calling.');
    throw unavailable('The server could not check who is calling. Try again shortly.');
  }

  #withImplied(auth: Auth): Auth {
    if (this.#implied.size === 0) return auth;
    const scopes = new Set(auth.scopes);
    for (const scope of scopes) for (const narrower of this.#implied.get(scope) ?? []) scopes.add(narrower);
    return { ...auth, scopes: [...scopes] };
  }
}
