/** Below the mount's path. */
export const PATHS = {
  authorize: '/oauth/authorize',
  consent: '/oauth/consent',
  token: '/oauth/token',
  register: '/oauth/register',
  revoke: '/oauth/revoke',
  keys: '/oauth/jwks',
} as const;

/** The names under `/.well-known/` at which clients look for an authorization server's metadata. */
export const WELL_KNOWN = ['oauth-authorization-server', 'openid-configuration'];

/** The authorization server's name, and the base of its endpoints. */
export function issuerOf(resource: string): string {
  return resource.replace(/\/$/, '');
}
