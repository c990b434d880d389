import { digest } from '../support/digest.js';
import { isObject, isStringArray, type JsonObject } from '../support/json.js';
import { ErrorCode, Refusal } from './errors.js';
import type { Claims } from './register.js';

/** The verified caller. */
export interface Auth {
  /** Who is calling: a user's id, or a service's. */
  readonly subject: string;
  /** The OAuth client that calls for the subject. */
  readonly clientId?: string | undefined;
  /** The customer or workspace that the subject acts in. Sessions, questions and tasks stay within it. */
  readonly tenant?: string | undefined;
  /** The scopes granted, and those that they imply. */
  readonly scopes: readonly string[];
  /** When the credential ends, in seconds since 1970, as a JWT's `exp`. */
  readonly expiresAt?: number | undefined;
  /** Whatever else the verifier knows. */
  readonly claims: Claims;
}

/** A caller as `verify` or `identify` gives one: only `subject` is required. */
export type AuthInput<GivenClaims = Claims<object>> = Pick<Auth, 'subject'> & {
  readonly [Key in Exclude<keyof Auth, 'tenant'>]?:
    (Key extends 'claims' ? GivenClaims : Auth[Key]) | undefined;
} & {
  /** The tenant's id. A number counts as its text. */
  readonly tenant?: string | number | bigint | null | undefined;
};

/** As seconds this is the year 5138, and as milliseconds 1973, so no real expiry has two readings. */
const MILLISECONDS_FROM = 1e11;

/** Checks a caller that the app's code gave, and fills in what it left out. */
export function toAuth(caller: AuthInput): Auth {
  const { subject, clientId, scopes = [], expiresAt, claims = {} } = caller;
  if (typeof subject !== 'string' || subject === '') {
    throw new TypeError(
      'A caller needs a subject: give { subject } with a string that is not empty, such as String(user.id).',
    );
  }
  if (!isStringArray(scopes)) throw new TypeError("A caller's scopes must be an array of strings.");
  if (!isObject(claims)) throw new TypeError("A caller's claims must be an object.");
  if (expiresAt != null && !Number.isFinite(expiresAt)) {
    throw new TypeError("A caller's expiresAt must be a number: seconds since 1970.");
  }
  const seconds = expiresAt != null && expiresAt > MILLISECONDS_FROM ? expiresAt / 1000 : expiresAt;
  if (caller.tenant === undefined) refuseMisnamedTenant(caller);
  const tenant = toId(caller.tenant);
  if (tenant === undefined && caller.tenant != null) {
    throw new TypeError(
      "A caller's tenant must be a string, or a number below 2^53. Give its id as text: String(id).",
    );
  }
  return tenant === undefined
    ? { subject, clientId, scopes, expiresAt: seconds ?? undefined, claims }
    : { subject, clientId, scopes, expiresAt: seconds ?? undefined, claims, tenant };
}

/** Were it ignored like other keys, user 1 of every tenant would be one caller. */
function refuseMisnamedTenant({ tenantId, tenant_id }: JsonObject): void {
  if (tenantId == null && tenant_id == null) return;
  const key = tenantId == null ? 'tenant_id' : 'tenantId';
  throw new TypeError(
    `A caller has ${key} and no tenant. Give its ${key} as tenant, or move it into claims.`,
  );
}

/** An id as text, or `undefined` for any other value. A number past 2^53 may have been rounded to another's id. */
export function toId(value: unknown): string | undefined {
  const isId =
    typeof value === 'string' ||
    typeof value === 'bigint' ||
    (typeof value === 'number' && Math.abs(value) <= Number.MAX_SAFE_INTEGER);
  return isId ? String(value) : undefined;
}

/** Milliseconds until the caller's credential ends, or `Infinity`. */
export function timeLeft(auth: Auth | null): number {
  return auth?.expiresAt === undefined ? Infinity : auth.expiresAt * 1000 - Date.now();
}

/** What sessions, request state and tasks are bound to. It stays the same when a token is renewed. */
export function callerKey(auth: Auth | null): string {
  if (!auth) return '';
  const { subject, clientId = null, tenant } = auth;
  return digest(tenant === undefined ? [subject, clientId] : [subject, clientId, tenant]);
}

/**
 * Whose share of the streams and of the heap a caller uses. A user counts once, however many clients they
 * have, since anyone can register more. All anonymous callers share one key.
 */
export function holderKey(auth: Auth | null): string {
  if (!auth) return '';
  return auth.tenant === undefined ? auth.subject : `${auth.subject}\n${auth.tenant}`;
}

/** Whether what was stored under this `callerKey` is the caller's. "No tenant" matches only "no tenant". */
export function isOwner(auth: Auth | null, key: string): boolean {
  return key === callerKey(auth);
}

/** Asks the client to come back with a token that has these scopes. Over HTTP it is a 403, or a 401 without a token. */
export class InsufficientScopeError extends Refusal {
  override name = 'InsufficientScopeError';
  /** All that the operation needs, so that one step-up is enough. */
  readonly scopes: readonly string[];

  constructor(scopes: readonly string[]) {
    const needed = readScopes('InsufficientScopeError', scopes);
    super(
      'forbidden',
      ErrorCode.InvalidRequest,
      `insufficient_scope: this needs the scopes "${needed.join(' ')}". Get a token that has them.`,
    );
    this.scopes = needed;
  }
}

export function hasScopes(auth: Auth | null, scopes: readonly string[]): boolean {
  return scopes.every((scope) => auth?.scopes.includes(scope));
}

/** The characters that RFC 6749 allows in a scope, all of which are safe in a quoted header value. */
const SCOPE = /^[\x21\x23-\x5b\x5d-\x7e]+$/;

export function isScope(scope: string): boolean {
  return SCOPE.test(scope);
}

const NO_SCOPES: readonly string[] = [];

export function readScopes(owner: string, scopes: unknown): readonly string[] {
  if (scopes === undefined) return NO_SCOPES;
  if (isStringArray(scopes) && scopes.every(isScope)) return [...scopes];
  throw new TypeError(
    `${owner}: scopes must be an array of ASCII names without spaces, quotes or backslashes.`,
  );
}
