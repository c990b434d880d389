import type { ClientMetadata } from 'oidc-provider';
import type { Client } from '../clients.js';
import { MAX_CLIENT_BYTES, MAX_CLIENT_ID_LENGTH } from '../limits.js';

export const AUTH_METHODS = ['none', 'client_secret_basic', 'client_secret_post'] as const;
export const GRANT_TYPES = ['authorization_code', 'refresh_token'];

/** The rest is dropped, since it would be stored, would make the provider fetch URLs, or would bar a step-up. */
const KEPT = new Set([
  'client_id',
  'client_id_issued_at',
  'client_name',
  'client_secret',
  'client_secret_expires_at',
  'redirect_uris',
  'token_endpoint_auth_method',
  'token_endpoint_auth_methods_supported',
]);

/** Brings any client's metadata, in place, to the one form that we serve. Gives the problem if it cannot. */
export function normalize(metadata: ClientMetadata): string | undefined {
  for (const key of Object.keys(metadata)) {
    if (!KEPT.has(key) || metadata[key] === null || metadata[key] === '') delete metadata[key];
  }
  const { client_id: id, client_name: name, redirect_uris: uris } = metadata;
  // Few clients say that they are native, and only a native one may use any loopback port or its own scheme.
  // That kind may also use HTTPS, but not plain HTTP across a network.
  const isWeb = Array.isArray(uris) && uris.every((uri) => /^https:/i.test(String(uri)));
  Object.assign(metadata, { application_type: isWeb ? 'web' : 'native', grant_types: [...GRANT_TYPES] });

  if (id.length > MAX_CLIENT_ID_LENGTH)
    return `client_id must have at most ${MAX_CLIENT_ID_LENGTH} characters`;
  if (Buffer.byteLength(JSON.stringify([name, uris])) <= MAX_CLIENT_BYTES) return undefined;
  return `client_name and redirect_uris must together take at most ${MAX_CLIENT_BYTES} bytes`;
}

/** The secret's hash stands in for the secret: see `compareClientSecret`. */
export function metadataOf({ id, name, redirectUris, secretHash }: Client): ClientMetadata {
  return {
    client_id: id,
    client_name: name,
    redirect_uris: [...redirectUris],
    client_secret: secretHash,
    // The provider takes the secret in the header and in the body alike.
    token_endpoint_auth_method: secretHash ? 'client_secret_basic' : 'none',
  };
}

export function clientOf(metadata: Partial<ClientMetadata>, secretHash: string | undefined): Client {
  const { client_id: id, client_name: name, redirect_uris: redirectUris = [] } = metadata;
  return { id: id!, name, redirectUris, secretHash };
}
