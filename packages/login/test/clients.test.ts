import { describe, expect, test } from 'vitest';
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
} from '@mcp-mount/test-support/login/flow';
import { DAY, pass, startShop } from '@mcp-mount/test-support/login/shop';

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
    [['https://claude.ai@reader.example/callback']],
    [['https://reader.example/a\nb']],
    [['/callback']],
    [[]],
    ['https://reader.example/callback'],
    [undefined],
  ])('with %j is refused', async (redirect_uris) => {
    const { status, body } = await register(await startShop(), { redirect_uris });
    expect([status, body.error_description]).toEqual([400, expect.stringContaining('redirect_uris')]);
  });

  test('has what we do not use ignored', async () => {
    const shop = await startShop();
    const clientId = await newClient(shop, {
      client_id: 'chosen',
      scope: 'books:read unknown',
      grant_types: ['authorization_code', 'urn:ietf:params:oauth:grant-type:device_code'],
      logo_uri: '',
      contacts: ['nobody'],
    });
    const tokens = await refresh(shop, await signIn(shop, { clientId, scope: 'books:write' }));
    expect([tokens.scope, clientId === 'chosen']).toEqual(['books:write', false]);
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

  test('that has a secret needs it to refresh and to revoke', async () => {
    const shop = await startShop();
    const { client_id, client_secret } = (await register(shop, { token_endpoint_auth_method: undefined }))
      .body;
    const { body } = await exchange(shop, client_id, await getCode(shop, client_id), { client_secret });
    const tokens = { ...body, client_id };
    expect((await refresh(shop, tokens)).error).toBe('invalid_client');
    expect(
      (await send(shop, '/mcp/oauth/revoke', { form: { client_id, token: body.access_token } })).status,
    ).toBe(401);
    expect(await statusOf(shop, await refresh(shop, tokens, { client_secret }))).toBe(200);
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

  test('is forgotten 90 days after it registered, or after its grant', async () => {
    const shop = await startShop();
    pass(0);
    const [unused, used] = [await newClient(shop), (await signIn(shop)).client_id];
    const areKnown = () =>
      Promise.all([unused, used].map(async (id) => (await authorize(shop, id)).status === 200));
    pass(90 * DAY - 1);
    expect(await areKnown()).toEqual([true, true]);
    pass(1);
    expect(await areKnown()).toEqual([false, true]);
    pass(30 * DAY - 1);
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
});
