import { McpServer } from 'mcp-mount';
import { FASTIFY } from './hosts.js';
import { fetchHttp } from './http.js';
import { ERAS, mirroredHeaders, MODERN, modernRequest } from './messages.js';
import { RESOURCE } from './issuer.js';

export const SECRETS = ['a secret for tests, of 32 bytes or more'];
export const METADATA_URL = `${RESOURCE}/.well-known/oauth-protected-resource`;
export const SETUPS = ERAS.map((era) => ({ name: `${FASTIFY.name}, ${era}`, host: FASTIFY, era }));

export const bearer = (token) => ({ authorization: `Bearer ${token}` });

/**
 * The headers of a token that is simply the caller, encoded. `guarded` takes it at its word.
 * With `lastsMs`, it expires that long after each check, however slow the machine.
 */
export const as = (caller) => bearer(Buffer.from(JSON.stringify(caller)).toString('base64url'));

function verify(token) {
  try {
    const { lastsMs, ...caller } = JSON.parse(Buffer.from(token, 'base64url').toString());
    return lastsMs ? { ...caller, expiresAt: (Date.now() + lastsMs) / 1000 } : caller;
  } catch {
    return null;
  }
}

/** The mount options of a resource server. */
export function guarded(auth) {
  return { publicUrl: RESOURCE, auth: { verify, authorizationServers: ['https://login.example'], ...auth } };
}

/** A server whose tool `whoami` gives `ctx.auth` as JSON. */
export function createServer(options) {
  const mcp = new McpServer({ name: 'Shop', secrets: SECRETS, ...options });
  mcp.tool('whoami', { annotations: { readOnlyHint: true } }, (_args, ctx) => JSON.stringify(ctx.auth));
  return mcp;
}

/** Calls `whoami`, and gives the response with the `caller` that the tool saw. */
export async function whoami(url, headers) {
  const body = modernRequest(1, 'tools/call', { name: 'whoami' });
  const response = await fetchHttp(url, { body, headers: { ...mirroredHeaders(body), ...headers } });
  const text = response.body?.result?.content[0].text;
  return { ...response, challenge: response.headers['www-authenticate'], caller: text && JSON.parse(text) };
}

/** The method and params that subscribe to a URI in this era. */
export function watchRequest(era, uri) {
  return era === MODERN
    ? ['subscriptions/listen', { notifications: { resourceSubscriptions: [uri] } }]
    : ['resources/subscribe', { uri }];
}

/** The status, challenge and reply of one request by a wire client. */
export async function outcomeOf(client, method, params, headers) {
  const sent = client.send(method, params, { id: 'same', headers });
  const response = await sent.response;
  return {
    status: response.statusCode,
    challenge: response.headers['www-authenticate'],
    ...(await sent.reply()),
  };
}
