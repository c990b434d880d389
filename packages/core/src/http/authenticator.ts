import { bearerToken, withoutToken } from '../call/bearer-token.js';
import type { OAuthTerms } from '../call/exchange.js';
import { isModernVersion } from '../eras/versions.js';
import {
  hasScopes,
  InsufficientScopeError,
  readScopes,
  timeLeft,
  toAuth,
  type Auth,
  type AuthInput,
} from '../protocol/auth.js';
import { invalidRequest, unavailable, type McpError } from '../protocol/errors.js';
import type { HostRequest } from '../protocol/register.js';
import { isObject, quote } from '../support/json.js';
import type { Logger } from '../support/logger.js';
import { andThen, isPromise, type MaybePromise } from '../support/maybe-promise.js';
import type { AttachedAuth } from './auth-provider.js';
import { bearerChallenge, readsChallengeInResult, scopesToKeep, Unauthorized } from './challenges.js';
import type { BearerAuthOptions, IdentifyAuthOptions, TokenVerifier } from './options.js';
import type { PublicUrl } from './public-url.js';
import { ResourceMetadata } from './resource-metadata.js';
import type { HttpTransaction } from './transaction.js';

/** How a host's own check, such as `request.jwtVerify()`, says that a credential is bad or malformed. */
export function isHostRefusal(error: unknown): boolean {
  const status = isObject(error) ? (error.statusCode ?? error.status) : undefined;
  return status === 401 || status === 400;
}

function checkTenant({ tenant }: Auth, { params }: HttpTransaction): void {
  if (params.tenant === undefined || params.tenant === tenant) return;
  const mismatch =
    tenant === undefined
      ? 'has no tenant. Sign in as a member of it. If you run this server, have its auth option give "tenant".'
      : "belongs to another. Use your own tenant's URL.";
  throw invalidRequest(
    `This URL is for the tenant ${quote(params.tenant)}, and the caller ${mismatch}`,
    'forbidden',
  );
}

/** `request` is a getter, so that a verifier which logs or serialises its context does not copy a whole request. */
class VerifyContext {
  readonly resource: string;
  readonly #http: HttpTransaction;

  constructor(resource: string, http: HttpTransaction) {
    this.resource = resource;
    this.#http = http;
  }

  get request(): HostRequest {
    return this.#http.request as HostRequest;
  }
}

/** By the context that a verifier was given, which is fresh for each request. */
const faults = new WeakMap<object, string>();

/** Lets our own verifiers say why they give `null`. The client is told, so the words must not hold the token. */
export function reportFault(context: object, fault: string): null {
  faults.set(context, fault);
  return null;
}

type Found = MaybePromise<AuthInput | null | undefined>;

/** Finds out who is calling, from a bearer token or from the host app. */
export class Authenticator {
  /** These two are set only where clients can get a token by OAuth. */
  readonly metadata: ResourceMetadata | undefined;
  readonly oauth: OAuthTerms | undefined;
  /** Set where the mount issues its own tokens. */
  readonly provider: AttachedAuth | undefined;
  readonly #takesTokens: boolean;
  readonly #publicUrl: PublicUrl | undefined;
  readonly #find: (http: HttpTransaction, resource: string) => Found;
  readonly #allowsAnonymous: boolean;
  readonly #required: readonly string[];
  readonly #implied: Map<string, readonly string[]>;

  constructor(
    options: BearerAuthOptions | IdentifyAuthOptions<never> | AttachedAuth,
    publicUrl: PublicUrl | undefined,
    serverTitle: string | undefined,
  ) {
    this.provider = 'onLegacyStepUp' in options ? options : undefined;
    this.#takesTokens = 'verify' in options;
    if ('verify' in options) {
      if (this.provider || 'authorizationServers' in options)
        this.metadata = new ResourceMetadata(options, publicUrl, serverTitle);
      if (!publicUrl && 'needsPublicUrl' in options.verify)
        throw new TypeError(String(options.verify.needsPublicUrl));
      this.#publicUrl = publicUrl;
      this.#find = (http, resource) => this.#bearerOf(http, options.verify, resource);
    } else {
      this.#find = (http) => options.identify(http.request as never);
    }
    this.#allowsAnonymous = options.allowAnonymous === true;
    this.#required = readScopes('auth.requiredScopes', options.requiredScopes);
    this.oauth = this.metadata && {
      allowsAnonymous: this.#allowsAnonymous,
      requiredScopes: this.#required,
      defaultScopes: this.provider?.scopes,
    };
    const implied = Object.entries(options.impliedScopes ?? {});
    this.#implied = new Map(
      implied.map(([scope, narrower]) => [scope, readScopes('auth.impliedScopes', narrower)]),
    );
  }

  /** Gives the caller, or throws the refusal. */
  authenticate(http: HttpTransaction, log: Logger): MaybePromise<Auth | null> {
    const resource = this.#publicUrl?.of(http) ?? '';
    let found: MaybePromise<Auth | null>;
    try {
      found = andThen(this.#find(http, resource), this.#toAuth);
    } catch (error) {
      return this.#failed(error, http, log);
    }
    return isPromise(found) ? found.catch((error: unknown) => this.#failed(error, http, log)) : found;
  }

  /** Throws unless this caller may use the endpoint at all. */
  admit(auth: Auth | null, http: HttpTransaction): void {
    if (timeLeft(auth) <= 0) throw new Unauthorized('The credential has expired. Renew it.', 'invalid_token');
    if (!auth && !this.#allowsAnonymous) throw this.#notSignedIn(http);
    if (auth) checkTenant(auth, http);
    if (!hasScopes(auth, this.#required)) throw new InsufficientScopeError(this.#required);
  }

  /** Adds `WWW-Authenticate` to a response that a better token would change. */
  challenge(http: HttpTransaction, error: McpError, auth: Auth | null): void {
    if (!(error instanceof Unauthorized || error instanceof InsufficientScopeError)) return;
    const [reason, scopes] =
      error instanceof Unauthorized
        ? [error.reason, this.metadata?.scopes ?? []]
        : [auth ? 'insufficient_scope' : undefined, this.#scopesToAskFor(http, error, auth)];
    http.setHeader('www-authenticate', bearerChallenge(reason, scopes, this.metadata?.urlFor(http)));
  }

  /** The challenge for a client that reads it in a tool's result. There it must have an error and its description. */
  challengeForResult(
    http: HttpTransaction,
    error: InsufficientScopeError,
    auth: Auth | null,
  ): string | undefined {
    if (!this.metadata || !readsChallengeInResult(http.headers)) return undefined;
    const scopes = this.#scopesToAskFor(http, error, auth);
    const challenge = bearerChallenge('insufficient_scope', scopes, this.metadata.urlFor(http));
    return `${challenge}, error_description="${auth ? 'This tool needs more access.' : 'Sign in to use this tool.'}"`;
  }

  #scopesToAskFor(http: HttpTransaction, error: InsufficientScopeError, auth: Auth | null): string[] {
    if (!auth) return [...(this.metadata?.scopes ?? []), ...this.#required, ...error.scopes];
    // A client of 2026-07-28 adds what it already has. An earlier one asks for just what it is told.
    if (isModernVersion(http.headers['mcp-protocol-version'])) return [...this.#required, ...error.scopes];
    this.provider?.onLegacyStepUp(auth, error.scopes);
    return [...this.#required, ...scopesToKeep(this.#granted(auth), error.scopes), ...error.scopes];
  }

  #bearerOf(http: HttpTransaction, verify: TokenVerifier, resource: string): Found {
    const token = bearerToken(http.headers);
    if (!token) return null;
    const context = new VerifyContext(resource, http);
    return andThen(verify(token, context), (caller) => {
      if (caller) return caller;
      const fault = faults.get(context) ?? 'It is invalid or has expired.';
      throw new Unauthorized(`The token was refused. ${fault} Get a new one.`, 'invalid_token');
    });
  }

  readonly #toAuth = (caller: Awaited<Found>): Auth | null =>
    caller ? this.#withImplied(toAuth(caller)) : null;

  #notSignedIn(http: HttpTransaction): Unauthorized {
    if (this.#takesTokens)
      return new Unauthorized('The request has no token. Send Authorization: Bearer <token>.');
    const message = 'The request is not authenticated. Sign in to the app first.';
    return new Unauthorized(message, bearerToken(http.headers) ? 'invalid_token' : undefined);
  }

  #failed(error: unknown, http: HttpTransaction, log: Logger): never {
    if (error instanceof Unauthorized) throw error;
    if (!this.#takesTokens && isHostRefusal(error)) throw this.#notSignedIn(http);
    log.error({ err: withoutToken(error, http.headers) }, 'Could not check who is calling.');
    throw unavailable('The server could not check who is calling. Try again shortly.');
  }

  /** Leaves out implied scopes, which the issuer may not know. Each comes after the one that implies it. */
  #granted({ scopes }: Auth): string[] {
    const implied = new Set<string>();
    return scopes.filter((scope) => {
      const isGranted = !implied.has(scope);
      for (const narrower of this.#implied.get(scope) ?? []) implied.add(narrower);
      return isGranted;
    });
  }

  #withImplied(auth: Auth): Auth {
    if (this.#implied.size === 0) return auth;
    const scopes = new Set(auth.scopes);
    for (const scope of scopes) for (const narrower of this.#implied.get(scope) ?? []) scopes.add(narrower);
    return { ...auth, scopes: [...scopes] };
  }
}
