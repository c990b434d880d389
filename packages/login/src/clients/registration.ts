import { randomBytes } from 'node:crypto';
import { randomId } from '#core';
import { GRANT_TYPES, oauthError, type Visit } from '../protocol.js';
import type { Login } from '../state.js';
import { AUTH_METHODS } from './authentication.js';
import { hashSecret, storeClient } from './clients.js';
import { clientOf, invalidMetadata, parseMetadata } from './metadata.js';

/** The registration endpoint of RFC 7591. */
export async function register({ replicas }: Login, { request }: Visit): Promise<Response> {
  const metadata = await parseMetadata(request);
  const client = clientOf(randomId(), metadata);
  if (client.redirectUris.length === 0)
    throw oauthError('invalid_redirect_uri', 'redirect_uris must not be empty.');
  const method = metadata.token_endpoint_auth_method || 'client_secret_basic';
  if (!AUTH_METHODS.includes(method as string)) {
    throw invalidMetadata(`token_endpoint_auth_method must be one of ${AUTH_METHODS.join(', ')}.`);
  }

  const secret = method === 'none' ? undefined : randomBytes(32).toString('base64url');
  await storeClient(replicas, { ...client, secretHash: secret && hashSecret(secret) });
  const registered = {
    client_id: client.id,
    client_id_issued_at: Math.floor(Date.now() / 1000),
    ...(secret && { client_secret: secret, client_secret_expires_at: 0 }),
    client_name: client.name,
    redirect_uris: client.redirectUris,
    token_endpoint_auth_method: method,
    grant_types: GRANT_TYPES,
    response_types: ['code'],
  };
  return Response.json(registered, { status: 201 });
}
