import dns from 'node:dns/promises';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import {
  answerIn,
  authorize,
  call,
  exchange,
  getCode,
  newClient,
  REDIRECT_URI,
  refresh,
  register,
  send,
  signIn,
  statusOf,
} from './support/flow.js';
import { DAY, pass, startShop } from './support/shop.js';

// The resolver and fetch are mocks in every test here, so no address is ever contacted.
let lookup;
let fetch;
beforeEach(() => {
  lookup = vi.spyOn(dns, 'lookup').mockResolvedValue([{ address: '93.184.215.14', family: 4 }]);
  fetch = vi.spyOn(globalThis, 'fetch').mockRejectedValue(new Error('No document was set up.'));
});
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

const basic = (id, secret) => ({ authorization: `Basic ${btoa(`${id}:${secret}`)}` });

describe('a client that registers itself', () => {
  test.each([
    [['http://localhost/callback'], 'http://localhost:51234/callback'],
    [['http://127.0.0.1:33418/', 'https://vscode.dev/redirect'], 'http://127.0.0.1:50000/'],
    [['http://127.0.0.1:33418/', 'https://vscode.dev/redirect'], 'https://vscode.dev/redirect'],
    [['http://[::1]:1/callback'], 'http://[::1]:2/callback'],
    [['cursor://anysphere.cursor-mcp/oauth/callback'], 'cursor://anysphere.cursor-mcp/oauth/callback'],
    [['com.example.reader:/callback'], 'com.example.reader:/callback'],
    [['https://claude.ai/api/mcp/auth_callback'], 'https://claude.ai/api/mcp/auth_callback'],
  ])('with %j can return to %s', async (redirect_uris, redirect_uri) => {
    const shop = await startShop();
    const clientId = await newClient(shop, { redirect_uris, application_type: 'web' });
    expect(await statusOf(shop, await signIn(shop, { clientId, redirect_uri }))).toBe(200);
  });

  test.each([
    [['http://reader.example/callback']],
    [['http://localhost.evil.example/callback']],
    [['javascript:alert(1)']],
    [['data:text/html,hello']],
    [['https://reader.example/callback#part']],
    [['/callback']],
    [[]],
    ['https://reader.example/callback'],
    [undefined],
  ])('with %j is refused', async (redirect_uris) => {
    const { status, body } = await register(await startShop(), { redirect_uris });
    expect([status, body.error_description]).toEqual([400, expect.stringContaining('redirect_uris')]);
  });

  test('has what we do not use ignored, and none of its URLs fetched', async () => {
    const shop = await startShop();
    const clientId = await newClient(shop, {
      client_id: 'chosen',
      scope: 'books:read unknown',
      grant_types: ['authorization_code', 'urn:ietf:params:oauth:grant-type:device_code'],
      logo_uri: '',
      contacts: ['nobody'],
      sector_identifier_uri: 'https://reader.example/sector',
      jwks_uri: 'https://reader.example/keys',
    });
    const tokens = await refresh(shop, await signIn(shop, { clientId, scope: 'books:write' }));
    expect([tokens.scope, clientId === 'chosen', fetch.mock.calls]).toEqual(['books:write', false, []]);
  });

  test.each([undefined, 'client_secret_post'])('with the method %s must send its secret', async (method) => {
    const shop = await startShop();
    const { client_id, client_secret } = (await register(shop, { token_endpoint_auth_method: method })).body;
    const statusWith = async (form) =>
      (await exchange(shop, client_id, await getCode(shop, client_id), form)).status;
    expect([await statusWith({}), await statusWith({ client_secret: 'wrong' })]).toEqual([401, 401]);
    expect(await statusWith({ client_secret })).toBe(200);
    expect(await statusWith({ headers: basic(client_id, client_secret) })).toBe(200);
  });

  test('has 2,048 bytes for its name and redirect URIs', async () => {
    const shop = await startShop();
    const room = 2048 - JSON.stringify(['', [REDIRECT_URI]]).length;
    expect((await register(shop, { client_name: 'x'.repeat(room) })).status).toBe(201);
    expect((await register(shop, { client_name: 'x'.repeat(room + 1) })).body.error_description).toContain(
      '2048',
    );
  });

  test.each(['{', '[]', 'null', '"text"'])('with the body %s gets 400', async (json) => {
    const shop = await startShop();
    expect(await send(shop, '/mcp/oauth/register', { json })).toMatchObject({ status: 400 });
  });

  test('is forgotten after a day unless a user has allowed it, and then 90 days after the grant', async () => {
    const shop = await startShop();
    pass(0);
    const [unused, used] = [await newClient(shop), (await signIn(shop)).client_id];
    const areKnown = () =>
      Promise.all([unused, used].map(async (id) => (await authorize(shop, id)).status === 200));
    pass(DAY - 1);
    expect(await areKnown()).toEqual([true, true]);
    pass(1);
    expect(await areKnown()).toEqual([false, true]);
    pass(119 * DAY - 1);
    expect(await areKnown()).toEqual([false, true]);
    pass(1);
    expect(await areKnown()).toEqual([false, false]);
  });
});

describe('a client that is registered beforehand', () => {
  const client = { id: 'reports', name: 'Reports', redirectUris: ['http://127.0.0.1/callback'] };

  test('signs in by its id', async () => {
    const shop = await startShop({ clients: [client] });
    expect((await authorize(shop, 'reports')).text).toContain('<bdi>Reports</bdi>');
    expect((await call(shop, await signIn(shop, { clientId: 'reports' }))).caller.clientId).toBe('reports');
  });

  test('must send its secret, and still use PKCE', async () => {
    const shop = await startShop({ clients: [{ ...client, secret: 'hush' }] });
    const code = await getCode(shop, 'reports');
    expect((await exchange(shop, 'reports', code)).status).toBe(401);
    expect((await exchange(shop, undefined, code, { headers: basic('reports', 'hush') })).status).toBe(200);
    const withoutPkce = { code_challenge: undefined, code_challenge_method: undefined };
    expect(answerIn(await authorize(shop, 'reports', withoutPkce)).error).toBe('invalid_request');
  });

  test.each([
    ['reports', 'q+/Zx9=='],
    ['urn:reports', '100% a:b'],
  ])('as %s may send its secret %s in a Basic header, encoded or not', async (id, secret) => {
    const shop = await startShop({
      clients: [{ id, secret, name: 'Reports', redirectUris: [REDIRECT_URI] }],
    });
    async function statusWith(...credentials) {
      const headers = { authorization: `Basic ${btoa(credentials.join(':'))}` };
      return (await exchange(shop, undefined, await getCode(shop, id), { headers })).status;
    }
    expect(await statusWith(id, secret)).toBe(200);
    expect(await statusWith(encodeURIComponent(id), encodeURIComponent(secret))).toBe(200);
    expect(await statusWith(encodeURIComponent(id), 'another')).toBe(401);
  });

  test('that is not valid fails the start', async () => {
    const clients = [{ ...client, redirectUris: ['http://reports.example/callback'] }];
    await expect(startShop({ clients })).rejects.toThrow('the client "reports" is not valid: redirect_uris');
  });
});

describe('a client with a metadata document', () => {
  const clientId = 'https://reader.example/client.json';
  const DOCUMENT = {
    client_id: clientId,
    client_name: 'Reader',
    redirect_uris: ['http://127.0.0.1/callback'],
  };
  const publish = (fields, init) =>
    fetch.mockImplementation(async () => Response.json({ ...DOCUMENT, ...fields }, init));
  const REFUSED = { status: 400, location: undefined };

  test.each([
    {},
    { token_endpoint_auth_method: 'none', grant_types: ['authorization_code'], logo_uri: `${clientId}.png` },
    {
      token_endpoint_auth_method: 'private_key_jwt',
      token_endpoint_auth_methods_supported: ['none', 'private_key_jwt'],
      jwks_uri: 'https://reader.example/keys',
    },
  ])('signs in with %j, after one fetch', async (fields) => {
    publish(fields);
    const shop = await startShop();
    const tokens = await refresh(shop, await signIn(shop, { clientId }));
    expect((await call(shop, tokens)).caller.clientId).toBe(clientId);
    // The dispatcher is the provider's own check of the address that it connects to.
    const guarded = { redirect: 'manual', dispatcher: expect.anything() };
    expect(fetch.mock.calls).toEqual([[clientId, expect.objectContaining(guarded)]]);
  });

  test('can refresh while its document is down, but a new sign-in reads the current one', async () => {
    publish();
    const shop = await startShop();
    const tokens = await signIn(shop, { clientId });
    pass(2 * DAY);
    publish({}, { status: 503 });
    expect(await statusOf(shop, await refresh(shop, tokens))).toBe(200);
    publish({ redirect_uris: ['https://reader.example/moved'] });
    expect(await authorize(shop, clientId)).toMatchObject(REFUSED);
  });

  test.each([
    ['names another client', { client_id: 'https://other.example/client.json' }],
    ['has a secret', { token_endpoint_auth_method: 'client_secret_basic', client_secret: 'hush' }],
    ['needs a signed assertion', { token_endpoint_auth_method: 'private_key_jwt', jwks_uri: clientId }],
    ['is a redirect', {}, { status: 302, headers: { location: 'https://other.example/' } }],
  ])('is refused if that %s', async (_name, fields, init) => {
    publish(fields, init);
    expect(await authorize(await startShop(), clientId)).toMatchObject(REFUSED);
    expect(fetch).toHaveBeenCalled();
    expect(fetch.mock.calls.every(([url]) => url === clientId)).toBe(true);
  });

  test('has 5 KiB for it', async () => {
    const room = 5 * 1024 - JSON.stringify({ ...DOCUMENT, padding: '' }).length;
    publish({ padding: 'x'.repeat(room) });
    expect((await authorize(await startShop(), clientId)).status).toBe(200);
    publish({ padding: 'x'.repeat(room + 1) });
    expect(await authorize(await startShop(), clientId)).toMatchObject(REFUSED);
  });

  test('has 512 characters for its URL', async () => {
    const shop = await startShop();
    const statusWith = async (length) => {
      const client_id = `${clientId}?`.padEnd(length, 'x');
      publish({ client_id });
      return (await authorize(shop, client_id)).status;
    };
    expect([await statusWith(512), await statusWith(513)]).toEqual([200, 400]);
  });

  test('is refused if the resolver or the fetch never answers', async () => {
    const other = 'https://slow.example/client.json';
    lookup.mockImplementation(async (host) => (host === 'slow.example' ? new Promise(() => {}) : []));
    fetch.mockImplementation(
      (_url, { signal }) => new Promise((_resolve, reject) => (signal.onabort = () => reject(signal.reason))),
    );
    const shop = await startShop();
    expect(await Promise.all([authorize(shop, clientId), authorize(shop, other)])).toMatchObject([
      REFUSED,
      REFUSED,
    ]);
    expect(fetch.mock.calls.map(([url]) => url)).toEqual([clientId]);
  });

  test.each([
    [2499, 200],
    [2500, 400],
  ])('whose name takes %i ms to resolve gets %i, and the fetch has 2.5 s of its own', async (ms, status) => {
    publish();
    const shop = await startShop();
    const timeout = vi.spyOn(AbortSignal, 'timeout');
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    lookup.mockImplementation(async () => (await vi.advanceTimersByTimeAsync(ms), []));
    expect((await authorize(shop, clientId)).status).toBe(status);
    expect(timeout.mock.calls).toEqual(status === 200 ? [[2500]] : []);
    expect(fetch.mock.calls[0]?.[1].signal).toBe(timeout.mock.results[0]?.value);
  });

  test('is not fetched from a special-use address, by number or by name', async () => {
    publish();
    const shop = await startShop();
    const v4 = [
      '0.0.0.0',
      '10.1.2.3',
      '100.64.0.1',
      '127.0.0.2',
      '169.254.1.1',
      '172.31.0.1',
      '192.168.0.1',
      '224.0.0.1',
    ];
    const v6 = [
      '::',
      '::1',
      '::ffff:10.0.0.1',
      '64:ff9b::a00:1',
      '2002:a00:1::',
      'fd00::1',
      'fe80::1',
      'ff02::1',
    ];
    const names = ['localhost', 'app.localhost.', '2130706433', '0x7f.1'];
    for (const host of [...v4, ...v6.map((address) => `[${address}]`), ...names]) {
      expect(await authorize(shop, `https://${host}/client.json`)).toMatchObject(REFUSED);
    }
    for (const address of [...v4, ...v6]) {
      lookup.mockResolvedValue([{ address: '93.184.215.14' }, { address }]);
      expect(await authorize(shop, clientId)).toMatchObject(REFUSED);
    }
    expect(await authorize(shop, 'http://reader.example/client.json')).toMatchObject(REFUSED);
    expect(fetch).not.toHaveBeenCalled();

    lookup.mockResolvedValue([{ address: '172.32.0.1' }, { address: '2606:4700::1' }]);
    expect((await authorize(shop, clientId)).status).toBe(200);
  });
});
