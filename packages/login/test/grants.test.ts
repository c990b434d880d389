import { appLogin } from 'mcp-mount/login';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { bearer, SETUPS } from '@mcp-mount/test-support/callers';
import {
  authorize,
  exchange,
  getCode,
  newClient,
  refresh,
  register,
  signIn,
  statusOf,
} from '@mcp-mount/test-support/login/flow';
import {
  ADA,
  BOB,
  DAY,
  identify,
  loginUrl,
  pass,
  recheck,
  startShop,
} from '@mcp-mount/test-support/login/shop';

afterEach(() => vi.useRealTimers());

const AT_ACME = { ...ADA, tenant: 'acme' };
const AT_7 = { ...ADA, tenant: 7 };

describe('grants()', () => {
  test('names each client once, with all that it was granted', async () => {
    const shop = await startShop();
    pass(0);
    const createdAt = new Date();
    const { client_id: clientId } = await signIn(shop, { scope: 'books:read' });
    pass(DAY);
    await signIn(shop, { clientId, scope: 'books:write' });
    const other = await newClient(shop, { client_name: '<Notes>' });
    await signIn(shop, { clientId: other, scope: 'books:read' });
    await signIn(shop, { user: BOB });
    await getCode(shop, await newClient(shop, { client_name: 'Never came for its token' }));

    expect(await shop.login.grants({ subject: 'ada' })).toEqual([
      { clientId, clientName: 'Reader', scopes: ['books:read', 'books:write'], createdAt },
      { clientId: other, clientName: '<Notes>', scopes: ['books:read'], createdAt: new Date() },
    ]);
    pass(30 * DAY);
    expect(await shop.login.grants({ subject: 'ada' })).toEqual([]);
  });

  test('keeps to a tenant where one is given', async () => {
    const shop = await startShop();
    pass(0);
    const acme = await signIn(shop, { user: AT_ACME });
    pass(1);
    const seven = await signIn(shop, { user: AT_7 });
    const idsOf = async (who) => (await shop.login.grants(who)).map(({ clientId }) => clientId);
    expect([await idsOf(AT_ACME), await idsOf(AT_7)]).toEqual([[acme.client_id], [seven.client_id]]);
    expect(await idsOf({ ...ADA, allTenants: true })).toEqual([acme.client_id, seven.client_id]);
  });
});

test.each(['grants', 'revoke'])('%s() does not guess the tenant of a subject who has one', async (method) => {
  const shop = await startShop();
  const [atAcme, personal] = [await signIn(shop, { user: AT_ACME }), await signIn(shop)];
  for (const owner of [ADA, { ...ADA, tenant: undefined }, { ...ADA, tenantId: 'acme' }])
    await expect(shop.login[method](owner)).rejects.toThrow('or allTenants: true');
  await expect(shop.login[method]({ ...AT_ACME, allTenants: true })).rejects.toThrow('either');
  await expect(shop.login[method]({ ...ADA, tenant: { id: 1 } })).rejects.toThrow('tenant');
  expect(await statusOf(shop, personal)).toBe(200);

  expect(await shop.login.grants({ ...ADA, tenant: null })).toMatchObject([{ clientId: personal.client_id }]);
  await shop.login.revoke({ ...ADA, tenant: null });
  expect([await statusOf(shop, atAcme), await statusOf(shop, personal)]).toEqual([200, 401]);
});

test('a user whose tenant is an object cannot sign in, and the log says why', async () => {
  const shop = await startShop();
  const page = await authorize(shop, await newClient(shop), { user: { ...ADA, tenant: { id: 1 } } });
  expect([page.status, shop.logger.lines.at(-1).err.message]).toEqual([
    503,
    expect.stringContaining('tenant'),
  ]);
});

describe('revoke()', () => {
  test('ends only the grants that it names', async () => {
    const shop = await startShop();
    const first = await signIn(shop, { user: AT_ACME });
    const clientId = first.client_id;
    const all = [
      first,
      await signIn(shop, { user: AT_ACME }),
      await signIn(shop, { user: AT_7, clientId }),
      await signIn(shop, { user: BOB, clientId }),
    ];
    const statuses = () => Promise.all(all.map((tokens) => statusOf(shop, tokens)));
    expect(await statuses()).toEqual([200, 200, 200, 200]);
    await shop.login.revoke({ subject: 'ada', tenant: 'acme', clientId });
    expect(await statuses()).toEqual([401, 200, 200, 200]);
    await shop.login.revoke({ subject: 'ada', tenant: 'acme' });
    expect(await statuses()).toEqual([401, 401, 200, 200]);
    await shop.login.revoke({ subject: 'ada', allTenants: true });
    expect(await statuses()).toEqual([401, 401, 401, 200]);
    expect((await refresh(shop, first)).error).toBe('invalid_grant');
    expect(await statusOf(shop, await signIn(shop, { user: AT_ACME, clientId }))).toBe(200);
  });

  test('stays in force after a restart without a backend', async () => {
    const shop = await startShop();
    const tokens = await signIn(shop);
    await shop.login.revoke(ADA);
    await shop.close();
    expect(await statusOf(await startShop(), tokens)).toBe(401);
  });

  test('also ends a code that was not yet exchanged', async () => {
    const shop = await startShop();
    const clientId = await newClient(shop);
    const code = await getCode(shop, clientId);
    await shop.login.revoke(ADA);
    expect((await exchange(shop, clientId, code)).body.error).toBe('invalid_grant');
  });

  test('wins over a refresh that is under way', async () => {
    const shop = await startShop({ recheck: (auth) => shop.login.revoke(auth).then(() => auth) });
    const tokens = await refresh(shop, await signIn(shop));
    expect([await statusOf(shop, tokens), await shop.login.grants(ADA)]).toEqual([401, []]);
    pass(DAY);
    expect((await refresh(shop, tokens)).error).toBe('invalid_grant');
  });

  test.each(SETUPS)("ends that user's streams on $name", async ({ host, era }) => {
    const shop = await startShop({ host });
    async function listen(user) {
      const { access_token } = await signIn(shop, { user });
      return (await shop.connect({ era, headers: bearer(access_token) })).listen({ toolsListChanged: true });
    }
    const [ada, bob] = [await listen(ADA), await listen(BOB)];
    await shop.login.revoke(ADA);
    await ada.inbox.closed();
    await shop.server.notifyToolsChanged();
    expect(await bob.inbox.take('notifications/tools/list_changed')).toBeDefined();
  });
});

test('a user has 100 grants, and a further one ends the one that was left unused longest', async () => {
  const shop = await startShop();
  pass(0);
  const first = await signIn(shop);
  const clientId = first.client_id;
  const elsewhere = await signIn(shop, { clientId, user: AT_ACME });
  pass(1);
  const second = await signIn(shop, { clientId });
  pass(1);
  await refresh(shop, first);
  for (let count = 2; count < 100; count++) await getCode(shop, clientId);
  expect(await statusOf(shop, second)).toBe(200);
  await getCode(shop, clientId);
  const statuses = await Promise.all([first, second, elsewhere].map((tokens) => statusOf(shop, tokens)));
  expect(statuses).toEqual([200, 401, 200]);
});

describe('a mistake is named:', () => {
  const client = { id: 'a', name: 'A', redirectUris: ['https://a.example/'] };

  test.each([
    [{ identify: true }, 'identify must be a function'],
    [{ loginUrl: '/login' }, 'needs loginUrl'],
    [{ scopes: ['books:read'] }, 'the words for each'],
    [{ requiredScopes: ['books:read'] }, 'required scope "books:read"'],
    [{ requiredScope: [] }, 'no option "requiredScope"'],
    [{ recheck: undefined }, 'needs recheck'],
    [{ grantTtlMs: 0 }, 'grantTtlMs is 0'],
    [{ clients: [{ ...client, secret: '' }] }, 'the client "a" is empty or not set'],
    [{ clients: [{ ...client, secret: undefined }] }, 'the client "a" is empty or not set'],
    [{ clients: [{ ...client, clientSecret: 'hush' }] }, 'no option "clientSecret"'],
    [{ clients: [{ ...client, redirectUris: ['http://a.example/'] }] }, 'the client "a" must be HTTPS URLs'],
    [{ clients: [client, client] }, 'two clients'],
  ])('the options %o', (options, message) => {
    expect(() => appLogin({ identify, loginUrl, recheck, ...options })).toThrow(message);
  });

  test('a scope with a space', async () => {
    await expect(startShop({ scopes: { 'read books': 'Read' } })).rejects.toThrow('without spaces');
  });

  test('a mount without publicUrl', async () => {
    await expect(startShop({ mount: { publicUrl: undefined } })).rejects.toThrow('appLogin needs publicUrl');
  });

  test('a publicUrl with plain HTTP, unless it is on localhost', async () => {
    const startAt = (publicUrl) => startShop({ mount: { publicUrl, allowedHosts: ['shop.example'] } });
    await expect(startAt('http://shop.example/mcp')).rejects.toThrow('needs an HTTPS publicUrl');
    const computed = {
      ...(await startAt(() => 'http://shop.example/mcp')),
      resource: 'http://shop.example/mcp',
    };
    expect((await register(computed)).status).toBe(500);
    expect(computed.logger.lines.find(({ level }) => level === 'error').err.message).toContain(
      'needs an HTTPS publicUrl',
    );
    const local = await startAt('http://acme.localhost/mcp');
    expect(await statusOf(local, await signIn(local))).toBe(200);
  });

  test('a subject that is a number', async () => {
    await expect((await startShop()).login.grants({ subject: 1 })).rejects.toThrow('String(user.id)');
  });

  test("a recheck that finds another tenant's user of the same id", async () => {
    const shop = await startShop({ recheck: () => AT_ACME });
    expect((await refresh(shop, await signIn(shop, { user: AT_7 }))).error).toBe('invalid_grant');
    expect(shop.logger.lines.at(-1)).toMatchObject({
      level: 'warn',
      message: expect.stringContaining('recheck gave another subject or tenant'),
    });
  });

  test('an option beside the log-in, which counts as its own', async () => {
    const auth = { ...appLogin({ identify, loginUrl, recheck }), requiredScopes: ['books:read'] };
    await expect(startShop({ mount: { auth } })).rejects.toThrow('required scope "books:read"');
  });

  test('grants() before the mount, or for no proper user', async () => {
    await expect(appLogin({ identify, loginUrl, recheck }).grants(ADA)).rejects.toThrow('not mounted');
    await expect((await startShop()).login.revoke({ clientId: 'a' })).rejects.toThrow('needs a subject');
  });
});
