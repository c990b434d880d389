import { EncryptJWT, SignJWT } from 'jose';
import { jwtVerifier } from 'mcp-mount/auth';
import { beforeEach, describe, expect, test } from 'vitest';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { bearer, createServer, guarded, whoami } from '@mcp-mount/test-support/callers';
import { RESOURCE, secondsFromNow, startIssuer } from '@mcp-mount/test-support/issuer';

// The tokens here have the shapes that the providers document. No provider is called.

let issuer;
beforeEach(async () => void (issuer = await startIssuer()));

/** Starts a mount, and gives a function that calls it with a token, or with one made of these claims. */
async function mount(options, auth) {
  const verify = jwtVerifier({ ...issuer.options, ...options });
  const { url } = await FASTIFY.start({ server: createServer(), ...guarded({ verify, ...auth }) });
  return async (claims) =>
    whoami(url, bearer(typeof claims === 'string' ? claims : await issuer.sign(claims)));
}

function withType(typ, claims) {
  const { alg, kid, privateKey } = issuer.keys[0];
  const usual = { iss: issuer.options.issuer, aud: RESOURCE, sub: 'ada', exp: secondsFromNow(60) };
  return new SignJWT({ ...usual, ...claims }).setProtectedHeader({ alg, kid, typ }).sign(privateKey);
}

const refusal = (words) => ({ status: 401, body: { error: { message: expect.stringContaining(words) } } });

describe('Auth0', () => {
  const iss = 'https://shop.eu.auth0.com/';
  const token = {
    iss,
    sub: 'auth0|123456',
    aud: [RESOURCE, `${iss}userinfo`],
    azp: 'editor',
    scope: 'openid books:read',
    permissions: ['books:read', 'books:write'],
    org_id: 'org_acme',
  };

  test('gives the scopes and the organization', async () => {
    const call = await mount({ issuer: iss, tenantClaim: 'org_id' });
    expect((await call(token)).caller).toMatchObject({
      subject: 'auth0|123456',
      clientId: 'editor',
      tenant: 'org_acme',
      scopes: ['openid', 'books:read'],
    });
  });

  test('gives the permissions as scopes on request', async () => {
    const call = await mount({ issuer: iss, scopeClaims: ['scope', 'permissions'] });
    expect((await call(token)).caller.scopes).toEqual(['openid', 'books:read', 'books:write']);
  });

  test('has an encrypted token explained', async () => {
    const encrypted = await new EncryptJWT({})
      .setProtectedHeader({ alg: 'dir', enc: 'A256GCM', iss })
      .encrypt(Buffer.alloc(32));
    const call = await mount({ issuer: iss });
    expect(await call(encrypted)).toMatchObject(refusal('It is encrypted'));
  });
});

describe('Entra', () => {
  const [tid, appId] = ['aaaabbbb-0000-cccc-1111-dddd2222eeee', '00001111-aaaa-2222-bbbb-3333cccc4444'];
  const v2 = { iss: `https://login.microsoftonline.com/${tid}/v2.0`, aud: appId, azp: 'editor', tid };
  const v1 = { iss: `https://sts.windows.net/${tid}/`, aud: RESOURCE, appid: 'editor', tid };
  const options = {
    issuer: [v2.iss, v1.iss],
    audience: [appId, RESOURCE],
    scopeClaims: ['scp', 'roles'],
    tenantClaim: 'tid',
  };

  test.each([v2, v1])('is known as $iss', async (token) => {
    const call = await mount(options);
    expect((await call(token)).caller).toMatchObject({ clientId: 'editor', tenant: tid });
  });

  test('is not known by the name of another directory', async () => {
    const call = await mount(options);
    const iss = 'https://sts.windows.net/another/';
    expect(await call({ ...v1, iss })).toMatchObject(refusal(`is not ${v2.iss} or ${v1.iss}.`));
  });

  test.each([
    ['books.read', 200],
    [`${RESOURCE}/books.read`, 200],
    [`api://${appId}/books.read`, 200],
    [`${RESOURCE}/books.write`, 403],
    ['api://another/books.read', 403],
  ])('answers a short scp where %s is needed with %i', async (scope, status) => {
    const call = await mount(options, { requiredScopes: [scope] });
    expect((await call({ ...v2, scp: 'books.read profile' })).status).toBe(status);
  });

  test("gives a service's roles as scopes only on request", async () => {
    const token = { ...v2, roles: ['books.admin'] };
    expect((await (await mount(options))(token)).caller.scopes).toEqual(['books.admin']);
    expect((await (await mount({ ...options, scopeClaims: undefined }))(token)).caller.scopes).toEqual([]);
  });
});

test('Okta gives its client and a list of scopes, under either of its domains', async () => {
  const issuers = ['https://shop.okta.com/oauth2/default', 'https://id.shop.example/oauth2/default'];
  const call = await mount({ issuer: issuers });
  for (const iss of issuers) {
    const token = { ver: 1, iss, sub: 'ada@shop.example', cid: 'editor', uid: '00u1', scp: ['books:read'] };
    expect((await call(token)).caller).toMatchObject({ clientId: 'editor', scopes: ['books:read'] });
  }
});

test('Keycloak gives its nested roles as scopes on request', async () => {
  const call = await mount({ scopeClaims: ['scope', 'realm_access.roles'] });
  const token = {
    typ: 'Bearer',
    aud: [RESOURCE, 'account'],
    scope: 'books:read',
    realm_access: { roles: ['staff'] },
  };
  expect((await call(token)).caller.scopes).toEqual(['books:read', 'staff']);
});

describe('Cognito', () => {
  const token = { aud: undefined, token_use: 'access', client_id: 'editor', scope: `${RESOURCE}/books.read` };

  test('has a token without an audience accepted by its client', async () => {
    const call = await mount({ clientIds: ['editor'] });
    expect((await call(token)).caller).toMatchObject({ clientId: 'editor', scopes: [token.scope] });
    expect((await call({ ...token, aud: RESOURCE })).status).toBe(200);
  });

  test.each([
    ['of another client', { client_id: 'other' }, 'not one of clientIds'],
    ['of no client', { client_id: undefined }, 'not one of clientIds'],
    ['for another audience', { aud: 'https://other.example' }, 'does not hold'],
    ['that is an ID token', { aud: 'editor', token_use: 'id', client_id: undefined }, 'It is an ID token'],
  ])('has a token %s refused', async (_name, claims, words) => {
    const call = await mount({ clientIds: ['editor'] });
    expect(await call({ ...token, ...claims })).toMatchObject(refusal(words));
  });
});

test.each([
  ['org', { org: 42 }, '42'],
  ['https://shop.example/org', { 'https://shop.example/org': 'acme' }, 'acme'],
  ['org.id', { org: { id: 'acme' } }, 'acme'],
  [({ org }) => org ?? null, { org: 7 }, '7'],
  [({ org }) => org ?? null, {}, undefined],
  [undefined, { tenant: 'acme' }, undefined],
])('the tenantClaim %s reads %j as %s', async (tenantClaim, claims, tenant) => {
  const call = await mount({ tenantClaim });
  expect((await call(claims)).caller.tenant).toBe(tenant);
});

test.for([undefined, null, '', ['8'], { id: '8' }, true].map((org) => ({ org })))(
  'a token whose tenantClaim is $org is refused',
  async ({ org }) => {
    const [byName, byFunction] = [
      await mount({ tenantClaim: 'org' }),
      await mount({ tenantClaim: (claims) => claims.org ?? undefined }),
    ];
    expect(await byName({ org })).toMatchObject(refusal('no valid "org" claim'));
    expect(await byFunction({ org })).toMatchObject(refusal('neither a tenant nor null'));
  },
);

describe('a token without a sub', () => {
  const token = { sub: undefined, azp: 'editor' };

  test.each([{ sid: 's1' }, { email: 'ada@shop.example' }, { preferred_username: 'ada' }, { auth_time: 1 }])(
    'is refused if it has %j, since all users would be one caller',
    async (claims) =>
      expect(await (await mount())({ ...token, ...claims })).toMatchObject(refusal('no "sub" claim')),
  );

  test.each([{}, { preferred_username: 'service-account-editor', sid: 's1' }])(
    'names its client if it has %j',
    async (claims) => expect((await (await mount())({ ...token, ...claims })).caller.subject).toBe('editor'),
  );
});

describe('a JWT that says what it is', () => {
  const ID_TOKENS = [
    ['JWT', { token_use: 'id' }],
    ['JWT', { token_type: 'id_token' }],
    ['JWT', { tokenName: 'id_token' }],
    ['JWT', { typ: 'ID' }],
    ['ID', {}],
    ['id_token+jwt', {}],
    [undefined, { at_hash: 'abc' }],
  ];

  test.each([
    ['logout+jwt', {}, 'a logout token'],
    ['application/Logout+JWT', { typ: 'ID' }, 'a logout token'],
    ['JWT', { typ: 'Logout' }, 'a logout token'],
    ['JWT', { events: { 'http://schemas.openid.net/event/backchannel-logout': {} } }, 'a logout token'],
    ['secevent+jwt', {}, 'a security event'],
    ['JWT', { typ: 'Refresh' }, 'a refresh token'],
  ])('is refused with the type %s and the claims %j', async (typ, claims, kind) => {
    const call = await mount();
    expect(await call(await withType(typ, claims))).toMatchObject(refusal(`It is ${kind}, not an access`));
  });

  test.each(ID_TOKENS)('is refused as an ID token with %s and %j', async (typ, claims) => {
    const call = await mount({ audience: 'shop-app' });
    expect(await call(await withType(typ, { ...claims, aud: 'shop-app' }))).toMatchObject(
      refusal('It is an ID token'),
    );
  });

  test('passes as an ID token with accessTokensOnly: false', async () => {
    const call = await mount({ accessTokensOnly: false });
    for (const [typ, claims] of ID_TOKENS) expect((await call(await withType(typ, claims))).status).toBe(200);
  });

  test.each(['JWT', 'at+jwt', 'application/at+jwt', 'shop+jwt', 7])(
    'passes with the type %s',
    async (typ) => {
      const call = await mount();
      expect((await call(await withType(typ, { events: null }))).status).toBe(200);
    },
  );
});

test.each([
  [{ issuer: [] }, 'needs issuer'],
  [{ issuer: ['https://login.example', ''] }, 'needs issuer'],
  [{ clientIds: [] }, 'clientIds must be'],
  [{ scopeClaims: [7] }, 'scopeClaims must be'],
  [{ tenantClaim: '' }, 'tenantClaim must be'],
  [{ accessTokensOnly: 'false' }, 'accessTokensOnly must be'],
])('the options %o are refused', (options, message) => {
  expect(() => jwtVerifier({ ...issuer.options, ...options })).toThrow(message);
});
