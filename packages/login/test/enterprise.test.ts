import { randomUUID } from 'node:crypto';
import { CrossAppAccessProvider } from '@modelcontextprotocol/client';
import { describe, expect, test } from 'vitest';
import { makeKey, RESOURCE, secondsFromNow, startIssuer } from '@mcp-mount/test-support/issuer';
import { jsonOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { freePort } from '@mcp-mount/test-support/programs';
import { mockPublicHost } from '@mcp-mount/test-support/public-host';
import { askForToken, call, newClient, send, statusOf } from '@mcp-mount/test-support/login/flow';
import { MINUTE, pass, startShop } from '@mcp-mount/test-support/login/shop';

const JWT_BEARER = 'urn:ietf:params:oauth:grant-type:jwt-bearer';
const AGENT = { id: 'agent', name: 'Agent', secret: 'hush' };
const ADA = { subject: 'ada', tenant: '7' };

async function start({ tenant = 7, identify = ({ sub }) => ({ subject: sub, tenant: 7 }), ...options } = {}) {
  const idp = await startIssuer();
  const issuer = async (iss) =>
    iss === idp.options.issuer ? { jwksUrl: idp.options.jwksUrl, tenant } : null;
  const shop = await startShop({ clients: [AGENT], enterprise: { issuer, identify }, ...options });
  function assert(claims, header) {
    const usual = { aud: shop.resource, resource: shop.resource, client_id: 'agent', scope: 'books:read' };
    const fresh = { jti: randomUUID(), iat: secondsFromNow(0), exp: secondsFromNow(300) };
    return idp.sign(
      { ...usual, ...fresh, ...claims },
      { ...idp.keys[0], typ: 'oauth-id-jag+jwt', ...header },
    );
  }
  async function trade(assertion, form, at = shop) {
    const usual = { grant_type: JWT_BEARER, client_id: 'agent', client_secret: 'hush' };
    return (await askForToken(at, { ...usual, assertion: await assertion, ...form })).body;
  }
  return { idp, shop, assert, trade };
}

describe('enterprise-managed authorization', () => {
  test('serves the official client, under one grant that the app can list and revoke', async () => {
    const port = await freePort();
    const { shop, assert } = await start({ mount: { port, publicUrl: `http://127.0.0.1:${port}/mcp` } });
    const authProvider = new CrossAppAccessProvider({
      clientId: 'agent',
      clientSecret: 'hush',
      expectedIssuer: shop.resource,
      assertion: ({ authorizationServerUrl, resourceUrl }) =>
        assert({ aud: authorizationServerUrl, resource: resourceUrl }),
    });
    const client = await connectOfficial(shop.url, { transportOptions: { authProvider } });
    const whoami = async () => jsonOf(await client.callTool({ name: 'whoami' }));
    expect(await whoami()).toMatchObject({ ...ADA, clientId: 'agent', scopes: ['books:read'] });
    const [first, apps] = [authProvider.tokens(), await shop.login.grants(ADA)];
    expect([first.refresh_token, apps]).toMatchObject([undefined, [{ clientName: 'Agent' }]]);

    pass(11 * MINUTE);
    expect(await whoami()).toMatchObject(ADA);
    expect(authProvider.tokens().access_token).not.toBe(first.access_token);
    await shop.login.revoke(ADA);
    expect(await statusOf(shop, authProvider.tokens())).toBe(401);
  });

  test('is advertised and served only where it is set up', async () => {
    const { shop, assert, trade } = await start();
    const plain = await startShop({ clients: [AGENT] });
    const metadataOf = async (at) => (await send(at, '/.well-known/oauth-authorization-server/mcp')).body;
    expect(await metadataOf(shop)).toMatchObject({
      grant_types_supported: expect.arrayContaining([JWT_BEARER]),
      authorization_grant_profiles_supported: ['urn:ietf:params:oauth:grant-profile:id-jag'],
    });
    expect(JSON.stringify(await metadataOf(plain))).not.toMatch(/jwt-bearer|id-jag/);
    expect((await trade(assert(), {}, plain)).error).toBe('unsupported_grant_type');
  });

  test('refuses an assertion that is wrong in any one way, and says which', async () => {
    const { assert, trade } = await start();
    const cases = [
      ['type', assert({}, { typ: 'JWT' })],
      ['type', assert({}, { typ: undefined })],
      ['"aud"', assert({ aud: 'https://other.example/mcp' })],
      ['"aud"', assert({ aud: [RESOURCE, 'https://other.example'] })],
      ['"aud"', assert({ aud: undefined })],
      ['"resource"', assert({ resource: 'https://shop.example/admin' })],
      ['"client_id"', assert({ client_id: 'other' })],
      ['expired', assert({ exp: secondsFromNow(-1) })],
      ['"exp"', assert({ exp: undefined })],
      ['"exp"', assert({ exp: secondsFromNow(2 * 86_400) })],
      ...['sub', 'jti', 'iat', 'iss'].map((name) => [`"${name}"`, assert({ [name]: undefined })]),
      ['"scope"', assert({ scope: ['books:read'] })],
      ['"cnf"', assert({ cnf: { jkt: 'thumbprint' } })],
      ['trusts', assert({ iss: 'https://other.example' })],
      ['not signed', assert({}, await makeKey('first'))],
      ['not a JWT', 'text'],
    ];
    for (const [words, assertion] of cases)
      expect(await trade(assertion)).toEqual({
        error: 'invalid_grant',
        error_description: expect.stringContaining(words),
      });
    expect(await trade(assert({ resource: undefined, aud: [`${RESOURCE}/`] }))).toHaveProperty(
      'access_token',
    );
  });

  test('takes each assertion once, also in a race', async () => {
    const { assert, trade } = await start();
    const assertion = await assert();
    const answers = await Promise.all([1, 2, 3].map(() => trade(assertion)));
    expect(answers.filter(({ error }) => error === 'invalid_grant')).toHaveLength(2);
  });

  test.each([
    ['has no account', { identify: () => null }],
    ['is of another tenant', { tenant: 'globex' }],
    ['has no tenant', { identify: ({ sub }) => ({ subject: sub }) }],
    ['has a tenant, and the issuer none', { tenant: null }],
  ])('refuses a user who %s', async (_name, options) => {
    const { assert, trade } = await start(options);
    expect((await trade(assert())).error).toBe('invalid_grant');
  });

  test("refuses a user at another tenant's URL", async () => {
    const mount = { path: '/t/:tenant/mcp', publicUrl: 'https://shop.example/t/:tenant/mcp' };
    const { shop, assert, trade } = await start({ mount });
    const errorAt = async (resource) =>
      (await trade(assert({ aud: resource, resource }), {}, { ...shop, resource })).error;
    expect(await errorAt('https://shop.example/t/8/mcp')).toBe('invalid_grant');
    expect(await errorAt('https://shop.example/t/7/mcp')).toBeUndefined();
  });

  test.each([
    ['books:read', 'books:read books:write', undefined, 'books:read'],
    ['books:read books:write admin', undefined, undefined, 'books:read books:write'],
    ['books:read books:write', 'books:write', undefined, 'books:write'],
    ['books:read books:write', undefined, ['books:read'], 'books:read'],
    [undefined, 'books:read', undefined, ''],
  ])(
    'for the scopes %s, asked as %s by a user who holds %j, gives "%s"',
    async (asserted, scope, scopes, granted) => {
      const { shop, assert, trade } = await start({ identify: () => ({ ...ADA, scopes }) });
      const tokens = await trade(assert({ scope: asserted }), { scope });
      expect([tokens.scope, (await call(shop, tokens)).caller.scopes.join(' ')]).toEqual([granted, granted]);
    },
  );

  test('is for a registered client with its secret, or one with a metadata document', async () => {
    const { shop, assert, trade } = await start();
    const tradeAs = (client_id) => trade(assert({ client_id }), { client_id, client_secret: undefined });
    expect((await tradeAs('agent')).error).toBe('invalid_client');
    expect((await tradeAs(await newClient(shop))).error).toBe('unauthorized_client');

    const client_id = 'https://agent.example/client.json';
    await mockPublicHost((_request, response) => response.end(JSON.stringify({ client_id })));
    expect((await call(shop, await tradeAs(client_id))).caller.clientId).toBe(client_id);
    expect((await tradeAs('https://agent.example/other.json')).error).toBe('invalid_client');
  });

  test('tells the client to try again while the key server is down', async () => {
    const { idp, shop, assert, trade } = await start();
    await idp.stop();
    expect((await trade(assert())).error).toBe('temporarily_unavailable');
    expect(shop.logger.lines.at(-1).err.message).toContain('Check jwksUrl');
  });
});
