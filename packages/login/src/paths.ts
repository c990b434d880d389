/** Below the mount's path. */
export const PATHS = {
  authorize: '/oauth/authorize',
  consent: '/oauth/consent',
  token: '/oauth/token',
  register: '/oauth/register',
  revoke: '/oauth/revoke',
  keys: '/oauth/jwks',
} as const;

/** A client of 2025-03-26 looks for the metadata only under this name, and only at the root of the host. */
export const BARE_WELL_KNOWN = 'oauth-authorization-server';

/** The names under `/.well-known/` at which clients look for an authorization server's metadata. */
export const WELL_KNOWN: readonly string[] = [BARE_WELL_KNOWN, 'openid-configuration'];

/** The authorization server's name, and the base of its endpoints. */
export function issuerOf(resource: string): string {
  return resource.replace(/\/$/, '');
}

/** It begins with one slash, since two would name another host. */
export function consentPath(resource: string): string {
  return new URL(issuerOf(resource) + PATHS.consent).pathname.replace(/^\/+/, '/');
}
