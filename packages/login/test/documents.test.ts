import https from 'node:https';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { mockPublicHost, PUBLIC_ADDRESS } from '@mcp-mount/test-support/public-host';
import { authorize, call, refresh, signIn, statusOf, textOf } from '@mcp-mount/test-support/login/flow';
import { DAY, MINUTE, pass, startShop } from '@mcp-mount/test-support/login/shop';

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

const clientId = 'https://reader.example/client.json';
const DOCUMENT = { client_id: clientId, client_name: 'Reader', redirect_uris: ['http://127.0.0.1/callback'] };
const REFUSED = { status: 400, location: undefined };

const serving =
  (fields, status = 200, headers = {}) =>
  (_request, response) =>
    response.writeHead(status, headers).end(JSON.stringify({ ...DOCUMENT, ...fields }));

async function start(handler = serving()) {
  const host = await mockPublicHost(handler);
  return { host, shop: await startShop() };
}

describe('a client with a metadata document', () => {
  test.each([
    {},
    { token_endpoint_auth_method: 'none', grant_types: ['authorization_code'], logo_uri: `${clientId}.png` },
    { token_endpoint_auth_method: 'private_key_jwt', token_endpoint_auth_methods_supported: ['none'] },
  ])('signs in with %j, after one fetch', async (fields) => {
    const { host, shop } = await start(serving(fields));
    const tokens = await refresh(shop, await signIn(shop, { clientId }));
    expect([(await call(shop, tokens)).caller.clientId, host.requests]).toEqual([clientId, [clientId]]);
  });

  test("has the document's host named on the consent page, also if the file has a BOM", async () => {
    const { shop } = await start((_request, response) => response.end(`\uFEFF${JSON.stringify(DOCUMENT)}`));
    expect(textOf(await authorize(shop, clientId))).toContain('Its name comes from reader.example.');
  });

  test('can refresh while its document is down, but a new sign-in reads the current one', async () => {
    const { host, shop } = await start(serving({}, 200, { 'cache-control': 'public, max-age=600' }));
    const tokens = await signIn(shop, { clientId });
    host.handler = serving({}, 503);
    pass(9 * MINUTE);
    expect((await authorize(shop, clientId)).status).toBe(200);
    pass(DAY);
    expect(await statusOf(shop, await refresh(shop, tokens))).toBe(200);
    host.handler = serving({ redirect_uris: ['https://reader.example/moved'] });
    expect(await authorize(shop, clientId)).toMatchObject(REFUSED);
  });

  test.each([
    ['the status 403', serving({}, 403)],
    ['the status 302', serving({}, 302, { location: 'https://reader.example/moved' })],
    ['must be its own URL', serving({ client_id: 'https://other.example/client.json' })],
    ['token_endpoint_auth_method', serving({ token_endpoint_auth_method: 'client_secret_basic' })],
    ['redirect_uris must be', serving({ redirect_uris: ['javascript:alert(1)'] })],
    ['must be a JSON object', (_request, response) => response.end('<html>')],
    ['longer than 5120 bytes', serving({ padding: 'x'.repeat(5120) })],
    ['the connection failed', (request) => request.socket.destroy()],
  ])('is refused, and the page and the log say "%s"', async (cause, handler) => {
    const { host, shop } = await start(handler);
    const page = await authorize(shop, clientId);
    expect(page).toMatchObject({ ...REFUSED, text: expect.stringContaining(cause) });
    expect(shop.logger.lines.at(-1)).toMatchObject({
      level: 'warn',
      clientId,
      message: expect.stringContaining(cause),
    });
    expect(host.requests).toEqual([clientId]);
  });

  test.each([
    ['the resolver', (host) => (host.addresses = undefined)],
    ['the server', (host) => (host.handler = () => {})],
    ['the body', (host) => (host.handler = (_request, response) => response.write('{'))],
  ])('is refused if %s never answers', async (_name, stall) => {
    const { host, shop } = await start();
    stall(host);
    const soon = AbortSignal.timeout(200);
    vi.spyOn(AbortSignal, 'timeout').mockReturnValue(soon);
    expect(textOf(await authorize(shop, clientId))).toContain('did not answer within 5000 ms');
  });

  test.each([
    'https://reader.example/',
    'https://claude.ai@reader.example/client.json',
    'https://reader.example/a/../client.json',
    'https://reader.example/client.json#part',
    'http://reader.example/client.json',
    `${clientId}?`.padEnd(513, 'x'),
  ])('is not fetched from %s', async (client_id) => {
    const { host, shop } = await start(serving({ client_id }));
    expect([await authorize(shop, client_id), host.connections]).toMatchObject([REFUSED, 0]);
  });

  test('is not fetched from a special-use address, by number or by name', async () => {
    const { host, shop } = await start();
    const v4 = '0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.1.1 172.31.0.1 192.168.0.1 224.0.0.1'.split(
      ' ',
    );
    const v6 = ':: ::1 ::ffff:a00:1 64:ff9b::a00:1 2002:a00:1:: fd00::1 fe80::1 ff02::1'.split(' ');
    const refusalOf = async (id) => /no public address/.exec((await authorize(shop, id)).text)?.[0];
    for (const address of [...v4, ...v6.map((each) => `[${each}]`)])
      expect([address, await refusalOf(`https://${address}/client.json`)]).toEqual([
        address,
        'no public address',
      ]);
    for (const addresses of [[], ...[...v4, ...v6].map((address) => [PUBLIC_ADDRESS, address])]) {
      host.addresses = addresses;
      expect([addresses, await refusalOf(clientId)]).toEqual([addresses, 'no public address']);
    }
    expect(host.connections).toBe(0);

    host.addresses = ['172.32.0.1', '2606:4700::1'];
    expect((await authorize(shop, clientId)).status).toBe(200);
  });

  test("keeps its check where the app has set a proxy's agent for the whole process", async () => {
    const { host, shop } = await start();
    const proxied = [vi.spyOn(https.globalAgent, 'addRequest'), vi.spyOn(https, 'request')];
    for (const mock of proxied) mock.mockImplementation(() => expect.unreachable());
    host.addresses = ['10.0.0.1'];
    expect(textOf(await authorize(shop, clientId))).toContain('no public address');
    host.addresses = [PUBLIC_ADDRESS];
    expect((await authorize(shop, clientId)).status).toBe(200);
  });
});
