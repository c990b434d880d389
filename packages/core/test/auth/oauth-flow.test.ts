import { StreamableHTTPClientTransport, UnauthorizedError } from '@modelcontextprotocol/client';
import { jwtVerifier } from 'mcp-mount/auth';
import { afterEach, expect, test, vi } from 'vitest';
import { createShop } from '@mcp-mount/examples/auth/server';
import { textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { freePort } from '@mcp-mount/test-support/programs';
import {
  CLIENT_ID,
  consent,
  REDIRECT_URL,
  startAuthorizationServer,
} from '@mcp-mount/test-support/authorization-server';
import { SECRETS, SETUPS } from '@mcp-mount/test-support/callers';

// oidc-provider warns of its development defaults.
vi.hoisted(() => vi.spyOn(console, 'warn').mockImplementation(() => {}));
afterEach(() => vi.useRealTimers());

/** What a client keeps between the steps of the flow. `visits` are the pages that it sent its user to. */
function oauthProvider(client) {
  const kept = { client };
  const visits = [];
  return {
    visits,
    redirectUrl: REDIRECT_URL,
    clientMetadata: {
      redirect_uris: [REDIRECT_URL],
      grant_types: ['authorization_code', 'refresh_token'],
      token_endpoint_auth_method: 'none',
    },
    clientInformation: () => kept.client,
    saveClientInformation: (registered) => void (kept.client = registered),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
    redirectToAuthorization: (url) => void visits.push(url),
  };
}

const FLOWS = [
  ...SETUPS.map((setup) => ({ ...setup, known: { client_id: CLIENT_ID } })),
  { ...SETUPS[0], name: `${SETUPS[0].name}, unregistered`, known: undefined },
];

test.each(FLOWS)(
  'the official client signs in, steps up and renews on $name',
  async ({ host, era, known }) => {
    const { issuer, jwksUrl } = await startAuthorizationServer(['books:read', 'books:write']);
    const port = await freePort();
    const publicUrl = `http://127.0.0.1:${port}/api/mcp`;
    const auth = {
      verify: jwtVerifier({ issuer, jwksUrl }),
      authorizationServers: [issuer],
      scopes: ['books:read'],
    };
    await host.start({ server: createShop(SECRETS[0]), port, prefix: '/api', publicUrl, auth });

    const authProvider = oauthProvider(known);
    const connect = () => connectOfficial(publicUrl, { era, transportOptions: { authProvider } });
    async function grant(scope) {
      const visit = authProvider.visits.at(-1);
      // The client adds offline_access by itself.
      expect(visit.searchParams.get('scope').replace(' offline_access', '')).toBe(scope);
      expect(visit.searchParams.get('resource')).toBe(publicUrl);
      const transport = new StreamableHTTPClientTransport(new URL(publicUrl), { authProvider });
      await transport.finishAuth(await consent(visit, 'ada'));
    }

    await expect(connect()).rejects.toThrow(UnauthorizedError);
    await grant('books:read');
    const client = await connect();
    expect(textOf(await client.callTool({ name: 'my_orders' }))).toBe('ada has no open orders.');

    const order = () => client.callTool({ name: 'order_book', arguments: { title: 'Dune' } });
    await expect(order()).rejects.toThrow(UnauthorizedError);
    await grant('books:read books:write');
    expect(textOf(await order())).toBe('Ordered Dune for ada.');

    const expired = authProvider.tokens().access_token;
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 601_000 });
    expect(textOf(await order())).toBe('Ordered Dune for ada.');
    expect(authProvider.tokens().access_token).not.toBe(expired);
    expect(authProvider.visits).toHaveLength(2);
  },
);
