import { deepFreeze, isObject, toId, type Auth, type Claims } from '#core';
import type { JWTPayload } from 'jose';
import { BadToken } from './bad-token.js';
import { isText, type Settings } from './options.js';

/** A caller whose credential is known to end. */
export type JwtCaller = Auth & { readonly expiresAt: number };

/** Issuers differ in what they call the client. */
export function clientIdOf(claims: JWTPayload): string | undefined {
  return [claims.client_id, claims.azp, claims.cid, claims.appid].find(isText);
}

/** A name with dots is a claim of its own, as Auth0's URLs are, or else a path, as `realm_access.roles` is. */
function claimAt(claims: JWTPayload, name: string): unknown {
  if (Object.hasOwn(claims, name)) return claims[name];
  return name.split('.').reduce<unknown>((value, key) => (isObject(value) ? value[key] : undefined), claims);
}

function namesIn(claim: unknown): string[] {
  return (typeof claim === 'string' ? claim.split(' ') : [claim].flat()).filter(isText);
}

/**
 * A client asks Entra for `api://shop/books.read`, and the token's `scp` then says only `books.read`. This gives
 * the long names too, under each name of this API. Entra's tokens are those with a `tid` and `scp` as text.
 */
function qualifiedScopes(claims: JWTPayload, { audiences = [] }: Settings, resource: string): string[] {
  if (!isText(claims.tid) || typeof claims.scp !== 'string') return [];
  const apis = [...audiences, resource].map((api) => (URL.canParse(api) ? api : `api://${api}`));
  return apis.flatMap((api) => namesIn(claims.scp).map((scope) => `${api.replace(/\/$/, '')}/${scope}`));
}

function scopesOf(claims: JWTPayload, settings: Settings, resource: string): string[] {
  const names = settings.scopeClaims ?? [claims.scope == null ? 'scp' : 'scope'];
  const scopes = names.flatMap((name) => namesIn(claimAt(claims, name)));
  if (names.includes('scp')) scopes.push(...qualifiedScopes(claims, settings, resource));
  return [...new Set(scopes)];
}

/** Claims that describe a person or their sign-in, which a client that calls for itself does not have. */
const USER_CLAIMS = [
  'sid',
  'session_state',
  'auth_time',
  'amr',
  'email',
  'phone_number',
  'name',
  'given_name',
  'family_name',
  'nickname',
  'preferred_username',
  'username',
  'user_name',
  'unique_name',
  'upn',
  'user_id',
  'uid',
  'oid',
];

/** A client that calls for itself may have no `sub`. Without one, all the users of a client would be one caller. */
function subjectOf(claims: JWTPayload, clientId: string | undefined): string {
  if (isText(claims.sub)) return claims.sub;
  if (claims.sub != null || clientId === undefined) throw new BadToken('It has no "sub" claim.');
  // Keycloak describes a client's own account as if it were a user's.
  const isServiceAccount = claims.preferred_username === `service-account-${clientId.toLowerCase()}`;
  const userClaim = USER_CLAIMS.find((name) => claims[name] != null);
  if (isServiceAccount || userClaim === undefined) return clientId;
  throw new BadToken(
    `It has a user's "${userClaim}" but no "sub" claim. Have the issuer add it: in Keycloak, with the client scope "basic".`,
  );
}

/** Only a function that gives `null` lets a token through without a tenant. */
function tenantOf(claims: JWTPayload, { tenantClaim }: Settings): string | undefined {
  if (tenantClaim === undefined) return undefined;
  const isFunction = typeof tenantClaim === 'function';
  const given = isFunction ? tenantClaim(claims as Claims) : claimAt(claims, tenantClaim);
  if (isFunction && given === null) return undefined;
  const tenant = toId(given);
  if (tenant) return tenant;
  throw new BadToken(
    isFunction
      ? 'The tenantClaim function gave neither a tenant nor null for it.'
      : `It has no valid "${tenantClaim}" claim, which names its tenant.`,
  );
}

/** The caller that verified claims name. Throws a `BadToken` if they name none. Requests share it, so it is frozen. */
export function callerOf(
  claims: JWTPayload & { exp: number },
  settings: Settings,
  resource: string,
): JwtCaller {
  const clientId = clientIdOf(claims);
  const subject = subjectOf(claims, clientId);
  const tenant = tenantOf(claims, settings);
  const scopes = scopesOf(claims, settings, resource);
  return deepFreeze({ subject, clientId, scopes, expiresAt: claims.exp, claims, ...(tenant && { tenant }) });
}
