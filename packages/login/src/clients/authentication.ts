import { timingSafeEqual } from 'node:crypto';
import { unescape } from 'node:querystring';
import { oauthError, type Parameters, type Visit } from '../protocol.js';
import type { Login } from '../state.js';
import { findClient, hasDocument, hashSecret, type Client } from './clients.js';

export const AUTH_METHODS: readonly string[] = ['none', 'client_secret_basic', 'client_secret_post'];

type Credentials = readonly [id: string, secret: string | undefined];

/** Gives the id of the client that sent a form. A client that has a secret must have sent it. */
export async function authenticate(login: Login, { request }: Visit, form: Parameters): Promise<string> {
  for (const [id, secret] of credentialsIn(request, form, login.settings.clients.keys())) {
    // Such a client has no secret, so it can refresh while its document is down.
    if (hasDocument(login, id)) return id;
    const client = await findClient(login, id);
    if (client && hasSecret(client, secret)) return id;
  }
  throw oauthError('invalid_client', 'The client is unknown, or its secret is missing or wrong.', 401);
}

function hasSecret({ secretHash }: Client, secret = ''): boolean {
  return !secretHash || timingSafeEqual(Buffer.from(hashSecret(secret)), Buffer.from(secretHash));
}

/**
 * OAuth wants the id and the secret in a Basic header percent-encoded, and the official clients send them as they
 * are. Ids and secrets that we make are the same either way, so only a registered client has a second reading.
 */
function credentialsIn(request: Request, form: Parameters, registeredIds: Iterable<string>): Credentials[] {
  const [, basic] = /^Basic +(.+)/i.exec(request.headers.get('authorization') ?? '') ?? [];
  if (!basic) {
    if (form.client_id) return [[form.client_id, form.client_secret]];
    throw oauthError('invalid_request', 'Send client_id, or a Basic authorization header.');
  }
  const text = Buffer.from(basic, 'base64').toString();
  const unencoded = [...registeredIds]
    .filter((id) => text.startsWith(`${id}:`))
    .map((id): Credentials => [id, text.slice(id.length + 1)]);
  // An id that is a URL has colons of its own.
  const colon = text.lastIndexOf(':');
  const decode = (part: string): string => unescape(part.replaceAll('+', ' '));
  return [...unencoded, [decode(text.slice(0, colon)), decode(text.slice(colon + 1))]];
}
