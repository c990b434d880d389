import { isObject, type JsonObject } from '#core';
import { MAX_CLIENT_BYTES } from '../limits.js';
import { oauthError } from '../protocol.js';
import type { Client } from './clients.js';
import { isRedirectUri, REDIRECT_URI_RULE } from './redirect-uris.js';

export function invalidMetadata(problem: string): Error {
  return oauthError('invalid_client_metadata', problem);
}

export async function parseMetadata(body: Pick<Response, 'json'>): Promise<JsonObject> {
  const metadata = await body.json().catch(() => undefined);
  if (isObject(metadata)) return metadata;
  throw invalidMetadata('The metadata must be a JSON object.');
}

/** Takes what we use of a client's metadata (RFC 7591). Its `scope` is not among that, since it would bar a step-up. */
export function clientOf(id: string, metadata: JsonObject): Client {
  const name = metadata.client_name ?? undefined;
  const redirectUris = metadata.redirect_uris ?? [];
  if (name !== undefined && typeof name !== 'string') throw invalidMetadata('client_name must be text.');
  if (!Array.isArray(redirectUris) || !redirectUris.every(isRedirectUri)) {
    throw oauthError('invalid_redirect_uri', `redirect_uris must be a list of ${REDIRECT_URI_RULE}.`);
  }
  if (Buffer.byteLength(JSON.stringify([name, redirectUris])) <= MAX_CLIENT_BYTES)
    return { id, name, redirectUris };
  throw invalidMetadata(
    `client_name and redirect_uris must together take at most ${MAX_CLIENT_BYTES} bytes.`,
  );
}
