import type { Grant } from '../grants.js';
import { ACCESS_TOKEN_TTL_MS } from '../limits.js';
import type { Sealed } from '../sealed.js';

/** A successful response of the token endpoint. */
export interface Tokens {
  readonly access_token: string;
  readonly token_type: 'Bearer';
  readonly expires_in: number;
  readonly scope: string;
  readonly refresh_token?: string;
}

/** An access token, and with `generation` that refresh token, which is the same text however often it is issued. */
export function issue(sealed: Sealed, grant: Grant, scopes: readonly string[], generation?: number): Tokens {
  const { id: grantId, resource, subject, tenant, clientId, claims } = grant;
  const now = Date.now();
  const expiresAt = Math.min(now + ACCESS_TOKEN_TTL_MS, grant.expiresAt);
  const content = { grantId, resource, expiresAt, subject, tenant, clientId, scopes, claims };
  return {
    access_token: sealed.seal('access-token', content),
    token_type: 'Bearer',
    expires_in: Math.ceil((expiresAt - now) / 1000),
    scope: scopes.join(' '),
    ...(generation !== undefined && {
      refresh_token: sealed.sealStably('refresh-token', { grantId, generation }),
    }),
  };
}
