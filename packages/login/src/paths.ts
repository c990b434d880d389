/** Below the mount's path. */
export const PATHS = {
  authorize: '/oauth/authorize',
  consent: '/oauth/consent',
  token: '/oauth/token',
  register: '/oauth/register',
  revoke: '/oauth/revoke',
  keys: '/oauth/jwks',
} as const;

/** The authorization server's name, and the base of its endpoints. */
export function issuerOf(resource: string): string {
  return resource.replace(/\/$/, '');
}

/** It begins with one slash, since two would name another host. */
export function consentPath(resource: string): string {
  return new URL(issuerOf(resource) + PATHS.consent).pathname.replace(/^\/+/, '/');
}
