import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair } from 'jose';
import { Provider } from 'oidc-provider';
import { whenFinished } from './cleanup.js';

export const CLIENT_ID = 'chat';
export const REDIRECT_URL = 'http://127.0.0.1/callback';

/** Starts `oidc-provider` on loopback, with one client and open registration, for a resource that has these scopes. */
export async function startAuthorizationServer(scopes) {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  whenFinished(() => new Promise((resolve) => server.close(resolve).closeAllConnections()));

  const issuer = `http://127.0.0.1:${server.address().port}`;
  const { privateKey } = await generateKeyPair('RS256', { extractable: true });
  const provider = new Provider(issuer, {
    jwks: { keys: [await exportJWK(privateKey)] },
    cookies: { keys: ['a key for tests'] },
    clients: [
      {
        client_id: CLIENT_ID,
        redirect_uris: [REDIRECT_URL],
        grant_types: ['authorization_code', 'refresh_token'],
        token_endpoint_auth_method: 'none',
      },
    ],
    // A client registers with the scopes of its first challenge, to which it would then be held.
    extraClientMetadata: {
      properties: ['scope'],
      validator: (_ctx, _key, _value, metadata) => delete metadata.scope,
    },
    findAccount: (_ctx, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    issueRefreshToken: () => true,
    ttl: { AccessToken: 600, Grant: 3600, Interaction: 3600, RefreshToken: 3600, Session: 3600 },
    features: {
      registration: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: () => ({ scope: scopes.join(' '), accessTokenFormat: 'jwt' }),
      },
    },
  });
  server.on('request', provider.callback());
  return { issuer, jwksUrl: `${issuer}/jwks` };
}

/** Does what a user does in a browser: signs in and consents. Gives the query that the client gets back. */
export async function consent(authorizationUrl, login) {
  const cookies = new Map();
  let url = new URL(authorizationUrl);
  let body;
  for (let step = 0; step < 12; step++) {
    if (url.href.startsWith(REDIRECT_URL)) return url.searchParams;
    const headers = { cookie: [...cookies.values()].join('; ') };
    const response = await fetch(url, { method: body ? 'POST' : 'GET', body, headers, redirect: 'manual' });
    for (const cookie of response.headers.getSetCookie())
      cookies.set(cookie.split('=')[0], cookie.split(';')[0]);

    const page = await response.text();
    const prompt = /name="prompt" value="(\w+)"/.exec(page)?.[1];
    body = prompt && new URLSearchParams({ prompt, login, password: 'any' });
    if (response.headers.has('location')) url = new URL(response.headers.get('location'), url);
    else if (!prompt) throw new Error(`The authorization server answered ${response.status}: ${page}`);
  }
  throw new Error('The authorization server never sent the user back.');
}
