import { setTimeout as delay } from 'node:timers/promises';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { bearer, whoami } from '@mcp-mount/test-support/callers';
import { oauthProvider } from '@mcp-mount/test-support/oauth-provider';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { freePort } from '@mcp-mount/test-support/programs';
import {
  answerIn,
  authorize,
  call,
  exchange,
  getCode,
  newClient,
  press,
  REDIRECT_URI,
  refresh,
  send,
  signIn,
  statusOf,
} from '@mcp-mount/test-support/login/flow';
import { ADA, DAY, MINUTE, pass, startShop } from '@mcp-mount/test-support/login/shop';

afterEach(() => vi.useRealTimers());
const INVALID_GRANT = { error: 'invalid_grant' };

test('a client gets a token that gives its user to the tools', async () => {
  const shop = await startShop();
  const clientId = await newClient(shop);
  const user = { ...ADA, tenant: 'acme' };
  const answer = answerIn(await press(shop, await authorize(shop, clientId, { user }), 'allow', { user }));
  expect(answer).toEqual({ code: expect.any(String), state: 'the state', iss: shop.resource });

  const { status, headers, body } = await exchange(shop, clientId, answer.code);
  expect([status, headers['cache-control']]).toEqual([200, 'no-store']);
  expect(body).toEqual({
    access_token: expect.any(String),
    refresh_token: expect.any(String),
    token_type: 'Bearer',
    expires_in: 600,
    scope: 'books:read books:write',
  });
  expect((await call(shop, body)).caller).toEqual({
    ...user,
    clientId,
    scopes: ['books:read', 'books:write'],
    expiresAt: expect.closeTo(Date.now() / 1000 + 600, -2),
  });
  for (const token of [answer.code, body.access_token, body.refresh_token]) {
    expect(Buffer.from(token.split('.')[1], 'base64url').toString('latin1')).not.toMatch(
      /Lovelace|staff|acme/,
    );
  }
});

describe('a code', () => {
  test.each([
    ['a wrong verifier', { code_verifier: 'x'.repeat(43) }, 'invalid_grant'],
    ['no verifier', { code_verifier: undefined }, 'invalid_grant'],
    ['another redirect URI', { redirect_uri: 'http://127.0.0.1:7777/other' }, 'invalid_grant'],
    ['another resource', { resource: 'https://other.example/mcp' }, 'invalid_target'],
    ['another path', { resource: 'https://shop.example/admin?/mcp' }, 'invalid_target'],
    ['another grant type', { grant_type: 'client_credentials' }, 'unauthorized_client'],
    ['no grant type', { grant_type: undefined }, 'invalid_request'],
    ['an unknown client', { client_id: 'unknown' }, 'invalid_client'],
  ])('is refused with %s, and is not used up', async (_name, form, error) => {
    const shop = await startShop();
    const clientId = await newClient(shop);
    const code = await getCode(shop, clientId);
    expect(await exchange(shop, clientId, code, form)).toMatchObject({ body: { error } });
    expect((await exchange(shop, clientId, code)).status).toBe(200);
  });

  test('is for its own client alone', async () => {
    const shop = await startShop();
    const code = await getCode(shop, await newClient(shop));
    expect((await exchange(shop, await newClient(shop), code)).body).toMatchObject(INVALID_GRANT);
  });

  test('lasts a minute', async () => {
    const shop = await startShop();
    const clientId = await newClient(shop);
    pass(0);
    const [first, second] = [await getCode(shop, clientId), await getCode(shop, clientId)];
    pass(MINUTE - 1);
    expect((await exchange(shop, clientId, first)).status).toBe(200);
    pass(1);
    expect((await exchange(shop, clientId, second)).body).toMatchObject(INVALID_GRANT);
  });

  test('that comes again without its verifier leaves the grant alone', async () => {
    const shop = await startShop();
    const clientId = await newClient(shop);
    const code = await getCode(shop, clientId);
    const tokens = (await exchange(shop, clientId, code)).body;
    await exchange(shop, clientId, code, { code_verifier: 'x'.repeat(43) });
    expect(await statusOf(shop, tokens)).toBe(200);
  });

  test('that comes again ends its grant', async () => {
    const shop = await startShop();
    const clientId = await newClient(shop);
    const code = await getCode(shop, clientId);
    const tokens = (await exchange(shop, clientId, code)).body;
    expect((await exchange(shop, clientId, code)).body).toMatchObject(INVALID_GRANT);
    expect(await statusOf(shop, tokens)).toBe(401);
  });

  test.each([
    undefined,
    'HTTPS://Shop.Example:443/mcp/',
    'https://shop.example/mcp?utm_source=x',
    'https://shop.example',
  ])('may be asked for the resource %s', async (resource) => {
    const shop = await startShop();
    const clientId = await newClient(shop);
    const code = await getCode(shop, clientId, { resource });
    expect(await statusOf(shop, (await exchange(shop, clientId, code, { resource })).body)).toBe(200);
  });
});

describe('an access token', () => {
  test('lasts ten minutes', async () => {
    const shop = await startShop();
    pass(0);
    const tokens = await signIn(shop);
    pass(10 * MINUTE - 1);
    expect(await statusOf(shop, tokens)).toBe(200);
    pass(1);
    expect((await call(shop, tokens)).body.error.message).toContain('It has expired.');
  });

  test('is refused at another URL of a server with the same secret', async () => {
    const tokens = await signIn(await startShop());
    const other = await startShop({ mount: { publicUrl: 'https://admin.shop.example/mcp' } });
    expect((await call(other, tokens)).body.error.message).toContain('It is for another resource.');
  });

  test('has no stand-in', async () => {
    const shop = await startShop();
    const tokens = await signIn(shop);
    const code = await getCode(shop, tokens.client_id);
    for (const token of [tokens.refresh_token, code, tokens.access_token.slice(0, -1), 'v1.']) {
      expect((await whoami(shop.url, bearer(token))).status).toBe(401);
    }
    const swapped = { ...tokens, refresh_token: tokens.access_token };
    expect(await refresh(shop, swapped)).toMatchObject(INVALID_GRANT);
  });

  test('holds 2,048 bytes of its user, and for more the log says what to do', async () => {
    const shop = await startShop();
    const userOf = (bytes) => ({
      subject: 'ada',
      claims: { a: 'x'.repeat(bytes - '{"subject":"ada","claims":{"a":""}}'.length) },
    });
    const tokens = await signIn(shop, { user: userOf(2048) });
    expect([await statusOf(shop, tokens), tokens.access_token.length < 4096]).toEqual([200, true]);

    expect((await authorize(shop, tokens.client_id, { user: userOf(2049) })).status).toBe(503);
    expect(shop.logger.lines.at(-1).err.message).toContain('Give fewer claims');
  });
});

describe('a refresh token', () => {
  test('is replaced when it is used', async () => {
    const shop = await startShop();
    let tokens = await signIn(shop);
    for (let day = 0; day < 3; day++) {
      pass(DAY);
      const next = await refresh(shop, tokens);
      expect(next.refresh_token).not.toBe(tokens.refresh_token);
      expect((await call(shop, next)).caller).toMatchObject(ADA);
      tokens = next;
    }
  });

  test.each([35_000, -35_000, 2 * MINUTE])(
    'and its successor both give that successor %i ms later',
    async (ms) => {
      const shop = await startShop();
      pass(0);
      const old = await signIn(shop);
      const next = await refresh(shop, old);
      pass(ms);
      for (const tokens of [old, next, old]) {
        const answer = await refresh(shop, tokens);
        expect([answer.refresh_token, await statusOf(shop, answer)]).toEqual([next.refresh_token, 200]);
      }
      pass(DAY);
      expect(await statusOf(shop, await refresh(shop, next))).toBe(200);
    },
  );

  test('that comes again after two minutes ends the grant, however often it was retried', async () => {
    const shop = await startShop();
    pass(0);
    const tokens = await signIn(shop);
    await refresh(shop, tokens);
    pass(MINUTE);
    const next = await refresh(shop, tokens);
    pass(MINUTE + 1);
    expect(await refresh(shop, tokens)).toMatchObject(INVALID_GRANT);
    expect([await statusOf(shop, next), await refresh(shop, next)]).toMatchObject([401, INVALID_GRANT]);
  });

  test('that is two rotations old ends the grant at once', async () => {
    const shop = await startShop();
    const oldest = await signIn(shop);
    const older = await refresh(shop, oldest);
    pass(3 * MINUTE);
    const newest = await refresh(shop, older);
    expect(await refresh(shop, oldest)).toMatchObject(INVALID_GRANT);
    expect([await statusOf(shop, newest), await shop.login.grants(ADA)]).toEqual([401, []]);
  });

  test("lives through the official client's parallel calls as its access token expires", async () => {
    const port = await freePort();
    const shop = await startShop({ mount: { port, publicUrl: `http://127.0.0.1:${port}/mcp` } });
    const { client_id, ...tokens } = await signIn(shop);
    const authProvider = oauthProvider(REDIRECT_URI);
    authProvider.saveClientInformation({ client_id, issuer: shop.resource });
    authProvider.saveTokens({ ...tokens, issuer: shop.resource });
    let requests = 0;
    // Requests overtake each other, so refreshes with the old token and with the new one interleave.
    const slowFetch = (...args) => delay((requests++ * 37) % 100).then(() => fetch(...args));
    const client = await connectOfficial(shop.url, { transportOptions: { authProvider, fetch: slowFetch } });
    for (let expiry = 0; expiry < 3; expiry++) {
      pass(11 * MINUTE);
      await Promise.all(Array.from({ length: 10 }, () => client.callTool({ name: 'whoami' })));
    }
    expect([authProvider.visits, await statusOf(shop, authProvider.tokens())]).toEqual([[], 200]);
  });

  test('is for its own client alone', async () => {
    const shop = await startShop();
    const tokens = await signIn(shop);
    expect(await refresh(shop, { ...tokens, client_id: await newClient(shop) })).toMatchObject(INVALID_GRANT);
    expect(await statusOf(shop, await refresh(shop, tokens))).toBe(200);
  });

  test.each([
    [undefined, 30 * DAY],
    [90 * MINUTE, 90 * MINUTE],
  ])('with a grantTtlMs of %s ends after %i ms, with its access token', async (grantTtlMs, ms) => {
    const shop = await startShop({ grantTtlMs });
    pass(0);
    const first = await signIn(shop);
    pass(ms - 5000);
    const last = await refresh(shop, first);
    expect([last.expires_in, await statusOf(shop, last)]).toEqual([5, 200]);
    pass(5000);
    expect([await statusOf(shop, last), await refresh(shop, last)]).toMatchObject([401, INVALID_GRANT]);
    expect(await statusOf(shop, await signIn(shop, { clientId: first.client_id }))).toBe(200);
  });

  test.each(['access_token', 'refresh_token'])('ends when its client revokes the %s', async (kind) => {
    const shop = await startShop();
    const tokens = await signIn(shop);
    const revoke = (client_id) =>
      send(shop, `${shop.resource}/oauth/revoke`, { form: { client_id, token: tokens[kind] } });
    await revoke(await newClient(shop));
    expect(await statusOf(shop, tokens)).toBe(200);
    expect((await revoke(tokens.client_id)).status).toBe(200);
    expect([await statusOf(shop, tokens), await refresh(shop, tokens)]).toMatchObject([401, INVALID_GRANT]);
  });
});

describe('scopes', () => {
  test.each([
    ['books:read', undefined, 'books:read'],
    ['books:write openid offline_access admin', undefined, 'books:write'],
    ['openid', undefined, 'books:read books:write'],
    [undefined, ['books:read', 'other'], 'books:read'],
    [undefined, ['owner'], 'books:write'],
    ['books:write', ['books:read'], ''],
  ])('asked as %s, by a user who holds %j, are "%s"', async (scope, scopes, granted) => {
    const shop = await startShop({ impliedScopes: { owner: ['books:write'] } });
    const tokens = await signIn(shop, { scope, user: { ...ADA, scopes } });
    expect(tokens.scope).toBe(granted);
    expect((await call(shop, await refresh(shop, tokens))).caller.scopes.join(' ')).toBe(granted);
  });

  test('need not exist', async () => {
    const shop = await startShop({ scopes: undefined });
    expect((await call(shop, await signIn(shop))).caller).toMatchObject({ ...ADA, scopes: [] });
  });

  test('can be narrowed for one refresh, but not widened', async () => {
    const shop = await startShop();
    const narrow = await refresh(shop, await signIn(shop), { scope: 'books:write offline_access' });
    expect((await call(shop, narrow)).caller.scopes).toEqual(['books:write']);
    expect((await refresh(shop, narrow)).scope).toBe('books:read books:write');
    const reader = await signIn(shop, { scope: 'books:read' });
    expect((await refresh(shop, reader, { scope: 'books:read books:write' })).scope).toBe('books:read');
  });

  test('are required and implied as with verify', async () => {
    const impliedScopes = { 'books:write': ['books:read'] };
    const shop = await startShop({ requiredScopes: ['books:write'], impliedScopes });
    const refused = await call(shop, await signIn(shop, { scope: 'books:read' }));
    expect([refused.status, refused.challenge]).toEqual([403, expect.stringContaining('books:write')]);
    const writer = await signIn(shop, { scope: 'books:write' });
    expect((await call(shop, writer)).caller.scopes).toEqual(['books:write', 'books:read']);
  });
});

test('allowAnonymous serves a request without a token, but not one with a bad token', async () => {
  const shop = await startShop({ allowAnonymous: true });
  expect(await whoami(shop.url)).toMatchObject({ status: 200, caller: null });
  expect((await whoami(shop.url, bearer('bad'))).status).toBe(401);
});

describe('verify', () => {
  const KEY = { subject: 'robot', scopes: ['books:read'] };

  test('lets an API key in beside a sign-in, and sees no token of ours', async () => {
    const verify = vi.fn(async (token) => (token === 'v1.key' ? KEY : null));
    const shop = await startShop({ verify });
    const tokens = await signIn(shop);
    expect((await whoami(shop.url, bearer('v1.key'))).caller).toMatchObject(KEY);
    expect((await call(shop, tokens)).caller).toMatchObject(ADA);
    expect(await whoami(shop.url, bearer('bad'))).toMatchObject({
      status: 401,
      challenge: expect.stringContaining('resource_metadata'),
    });

    const code = await getCode(shop, tokens.client_id);
    await shop.login.revoke(ADA);
    for (const token of [tokens.access_token, tokens.refresh_token, code])
      expect((await whoami(shop.url, bearer(token))).status).toBe(401);
    expect(verify.mock.calls.map(([token, { resource }]) => [token, resource])).toEqual([
      ['v1.key', shop.resource],
      ['bad', shop.resource],
    ]);
  });

  test('that throws gives 503', async () => {
    const shop = await startShop({ verify: () => Promise.reject(new Error('The database is down.')) });
    expect((await whoami(shop.url, bearer('key'))).status).toBe(503);
  });
});

describe('recheck', () => {
  const user = { ...ADA, tenant: 'acme' };

  test('gives new claims and caps the scopes, at each refresh', async () => {
    const recheck = vi.fn(async ({ subject }) => ({
      subject,
      claims: { role: 'guest' },
      scopes: ['books:read'],
    }));
    const shop = await startShop({ recheck });
    const first = await signIn(shop, { user });
    expect(recheck).not.toHaveBeenCalled();

    const second = await refresh(shop, first);
    const granted = { clientId: first.client_id, scopes: ['books:read', 'books:write'] };
    expect(recheck).toHaveBeenLastCalledWith({ ...user, ...granted });
    const changed = { subject: 'ada', tenant: 'acme', claims: { role: 'guest' } };
    expect((await call(shop, second)).caller).toMatchObject({ ...changed, scopes: ['books:read'] });

    recheck.mockImplementation((auth) => ({ ...auth, scopes: [...auth.scopes, 'admin'] }));
    expect((await call(shop, await refresh(shop, second))).caller).toMatchObject({ ...changed, ...granted });
  });

  test.each([
    null,
    undefined,
    { subject: 'bob' },
    { subject: 'ada', tenant: 'globex' },
    { subject: 'ada', tenant: null },
  ])('ends the grant by giving %j', async (caller) => {
    const shop = await startShop({ recheck: () => caller });
    const tokens = await signIn(shop, { user });
    expect(await refresh(shop, tokens)).toMatchObject(INVALID_GRANT);
    expect([await statusOf(shop, tokens), await shop.login.grants(user)]).toEqual([401, []]);
  });

  test('that throws is logged, and leaves the refresh token unused', async () => {
    const recheck = vi.fn((auth) => auth).mockRejectedValueOnce(new Error('The database is down.'));
    const shop = await startShop({ recheck });
    const tokens = await signIn(shop);
    const refused = await refresh(shop, tokens);
    expect([refused.error, JSON.stringify(refused)]).toEqual([
      'temporarily_unavailable',
      expect.not.stringContaining('database'),
    ]);
    expect(shop.logger.lines.at(-1)).toMatchObject({
      level: 'error',
      err: { message: 'The database is down.' },
    });
    pass(DAY);
    expect(await statusOf(shop, await refresh(shop, tokens))).toBe(200);
  });
});
