import { deepFreeze, isObject, type Auth } from '#core';
import type { JWTPayload } from 'jose';
import { isName, type Settings } from './options.js';

/** A caller whose credential is known to end. */
export type JwtCaller = Auth & { readonly expiresAt: number };

/** Issuers differ in what they call the client. */
export function clientIdOf(claims: JWTPayload): string | undefined {
  return [claims.client_id, claims.azp, claims.cid, claims.appid].find(isName);
}

/** A name with dots is a claim of its own, as Auth0's URLs are, or else a path, as `realm_access.roles` is. */
function claimAt(claims: JWTPayload, name: string): unknown {
  if (Object.hasOwn(claims, name)) return claims[name];
  return name.split('.').reduce<unknown>((value, key) => (isObject(value) ? value[key] : undefined), claims);
}

function namesIn(claim: unknown): string[] {
  return (typeof claim === 'string' ? claim.split(' ') : [claim].flat()).filter(isName);
}

/**
 * A client asks Entra for `api://shop/books.read`, and the token's `scp` then says only `books.read`. This gives
 * the long names too, under each name of this API. Entra's tokens are those with a `tid` and `scp` as text.
 */
function qualifiedScopes(claims: JWTPayload, { audiences = [] }: Settings, resource: string): string[] {
  if (!isName(claims.tid) || typeof claims.scp !== 'string') return [];
  const apis = [...audiences, resource].map((api) => (URL.canParse(api) ? api : `api://${api}`));
  return apis.flatMap((api) => namesIn(claims.scp).map((scope) => `${api.replace(/\/$/, '')}/${scope}`));
}

function scopesOf(claims: JWTPayload, settings: Settings, resource: string): string[] {
  const names = settings.scopeClaims ?? [claims.scope == null ? 'scp' : 'scope'];
  const scopes = names.flatMap((name) => namesIn(claimAt(claims, name)));
  if (names.includes('scp')) scopes.push(...qualifiedScopes(claims, settings, resource));
  return [...new Set(scopes)];
}

/** The caller that verified claims name, if they name one. Requests share it, so it is frozen. */
export function callerOf(
  claims: JWTPayload & { exp: number },
  settings: Settings,
  resource: string,
): JwtCaller | undefined {
  const clientId = clientIdOf(claims);
  // A client that calls for itself may have no `sub`.
  const subject = claims.sub ?? clientId;
  if (!isName(subject)) return undefined;
  const scopes = scopesOf(claims, settings, resource);
  const caller = { subject, clientId, scopes, expiresAt: claims.exp, claims };
  // Core warns of a tenant that is neither text nor a number, and ignores it.
  const tenant = settings.tenantClaim && claimAt(claims, settings.tenantClaim);
  if (tenant == null) return deepFreeze(caller);
  return deepFreeze({ ...caller, tenant: typeof tenant === 'number' ? String(tenant) : (tenant as string) });
}
