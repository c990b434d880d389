import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import autoload from '@fastify/autoload';
import rateLimit from '@fastify/rate-limit';
import swagger from '@fastify/swagger';
import timeout from 'connect-timeout';
import Fastify from 'fastify';
import { memoryBackend } from 'mcp-mount';
import { mcpPlugin } from 'mcp-mount/fastify';
import { appLogin } from 'mcp-mount/login';
import { describe, expect, test, vi } from 'vitest';
import { as, guarded, SECRETS } from '@mcp-mount/test-support/callers';
import { echo, expectStepByStep, modern, onTheWire, openSocket } from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { EXPRESS, EXPRESS_HOSTS, FASTIFY, NODE } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { ERAS, textOf } from '@mcp-mount/test-support/messages';

const WELL_KNOWN = '/.well-known/oauth-protected-resource';
const ADA = as({ subject: 'ada' });
const get = (url, headers) => fetchHttp(url, { method: 'GET', headers });
const start = (options) =>
  FASTIFY.start({ server: createServer({ secrets: SECRETS, backend: memoryBackend() }), ...options });

describe('routeOptions', () => {
  const guardUnless = (isOpen) => (app) =>
    app.addHook('onRequest', async (request, reply) => {
      if (!isOpen(request.routeOptions.config)) await reply.code(401).send({ error: 'Sign in.' });
    });

  test("mcpPublic lets the documents and the sign-in routes through the app's auth hook, and nothing else", async () => {
    const auth = appLogin({
      identify: () => null,
      loginUrl: () => '/login',
      recheck: (auth) => auth,
      scopes: { read: 'Read' },
    });
    const { url } = await start({ ...guarded(), auth, before: guardUnless((config) => config.mcpPublic) });
    const root = new URL(url).origin;
    for (const place of [
      url + WELL_KNOWN,
      `${root}${WELL_KNOWN}/mcp`,
      `${root}/.well-known/oauth-authorization-server/mcp`,
    ]) {
      expect((await get(place)).status).toBe(200);
    }
    const headers = { 'content-type': 'application/x-www-form-urlencoded' };
    expect((await fetchHttp(`${url}/oauth/token`, { headers, body: 'a=b' })).body.error).toBe(
      'invalid_request',
    );
    expect((await echo(url)).body).toEqual({ error: 'Sign in.' });
  });

  test("config reaches every route, so the app's own flag opens them all", async () => {
    const { url } = await start({
      ...guarded(),
      before: guardUnless((config) => config.open),
      routeOptions: { config: { open: true } },
    });
    expect((await echo(url)).headers['www-authenticate']).toContain(WELL_KNOWN);
    expect((await echo(url, ADA)).status).toBe(200);
    for (const place of [url + WELL_KNOWN, new URL(`${WELL_KNOWN}/mcp`, url)])
      expect((await get(place)).status).toBe(200);
  });

  test('hooks run once for the endpoint, streams included, and not for its public routes', async () => {
    const seen = [];
    const routeOptions = {
      onRequest: [async () => void seen.push('onRequest')],
      onSend: async (_request, reply) => void reply.header('x-route', 'yes'),
    };
    const before = (app) => app.register(rateLimit, { max: 100 });
    const site = await start({ ...guarded(), before, routeOptions });
    expect((await get(site.url + WELL_KNOWN)).headers['x-route']).toBeUndefined();
    const { headers } = await expectStepByStep(await site.connect({ headers: ADA }), site.server);
    expect(headers).toMatchObject({ 'x-route': 'yes', 'x-ratelimit-limit': '100' });
    expect([seen, routeOptions.onRequest.length]).toEqual([['onRequest'], 1]);
  });

  test('a rate limit in config holds for the endpoint alone', async () => {
    async function before(app) {
      await app.register(rateLimit, { global: false });
      app.get('/other', async () => 'free');
    }
    const { url } = await start({
      before,
      routeOptions: { config: { rateLimit: { max: 1, timeWindow: 60_000 } } },
    });
    expect([(await echo(url)).status, (await echo(url)).status]).toEqual([200, 429]);
    for (const _each of [1, 2]) expect((await get(new URL('/other', url))).status).toBe(200);
  });

  test('a rate limit as a hook has one count for every method, with or without a last slash', async () => {
    const app = Fastify();
    whenFinished(() => app.close());
    await app.register(rateLimit, { global: false });
    const routeOptions = { onRequest: app.rateLimit({ max: 2, timeWindow: '1 minute' }) };
    await app.register(mcpPlugin, { server: createServer(), routeOptions });
    const statuses = [];
    for (const [method, url] of [
      ['POST', '/mcp'],
      ['GET', '/mcp'],
      ['POST', '/mcp/'],
    ]) {
      statuses.push(
        (await app.inject({ ...(method === 'POST' && modern('tools/list')), method, url })).statusCode,
      );
    }
    expect(statuses).toEqual([200, 405, 429]);
  });

  test('constraints give two hosts a server each at one path', async () => {
    const at = (host) => ({
      ...guarded(),
      publicUrl: `https://${host}/mcp`,
      server: createServer({ secrets: SECRETS }).tool('host', {}, () => host),
      routeOptions: { constraints: { host } },
    });
    const { url } = await start({
      ...at('a.example'),
      before: (app) => app.register(mcpPlugin, at('b.example')),
    });
    for (const host of ['a.example', 'b.example']) {
      const { body } = await fetchHttp(`${url}/`, modern('tools/call', { name: 'host' }, { host, ...ADA }));
      expect(textOf(body.result)).toBe(host);
      expect((await get(url + WELL_KNOWN, { host })).body.resource).toBe(`https://${host}/mcp`);
    }
    expect((await echo(url, ADA)).status).toBe(404);
  });

  test('refuses what would replace a part of the route', async () => {
    await expect(start({ routeOptions: { handler() {} } })).rejects.toThrow(
      'routeOptions: there is no option "handler"',
    );
  });
});

test("@fastify/autoload gives its shared options to the app's plugin, which mounts the endpoint", async () => {
  const app = Fastify();
  whenFinished(() => app.close());
  const dir = fileURLToPath(new URL('autoloaded', import.meta.url));
  await app.register(autoload, { dir, options: { prefix: '/api', db: {}, mcp: createServer() } });
  const reply = await app.inject({
    method: 'POST',
    url: '/api/mcp',
    ...modern('tools/call', { name: 'echo' }),
  });
  expect(textOf(reply.json().result)).toBe('{}');
});

test.each([
  [
    'returns its result',
    (handler) =>
      async (...args) =>
        handler(...args),
  ],
  [
    'only awaits it',
    (handler) =>
      async (...args) => {
        await handler(...args);
      },
  ],
])('an onRoute hook may wrap each handler in an async function that %s', async (_name, wrap) => {
  function before(app) {
    app.addHook('onRoute', (route) => void (route.handler = wrap(route.handler)));
    app.addHook('onSend', () => nextTurn());
  }
  const site = await start({ ...guarded(), before });
  expect((await get(site.url + WELL_KNOWN)).body.resource).toBeDefined();
  expect((await fetchHttp(site.url, { body: '{', headers: ADA })).body.error.code).toBe(-32700);
  for (const era of ERAS) {
    const client = await site.connect({ era, headers: ADA });
    expect(textOf(await client.call('echo'))).toBe('{}');
    expect(textOf(await client.call('sleep', { ms: 5 }))).toBe('slept');
    expect(textOf(await client.call('repeat', { text: 'x', times: 1e6 })).length).toBe(1e6);
    await expectStepByStep(client, site.server);
  }
});

test('an onSend hook sees a long reply as text, and may change it', async () => {
  const before = (app) =>
    app.addHook('onSend', async (_request, _reply, payload) => payload.replaceAll('qq', 'é'));
  const client = await (await start({ before })).connect();
  expect(textOf(await client.call('repeat', { text: 'qq', times: 500_000 })) === 'é'.repeat(500_000)).toBe(
    true,
  );
});

test('@fastify/swagger lists none of our routes', async () => {
  async function before(app) {
    await app.register(swagger, { openapi: {} });
    app.get('/books', async () => []);
  }
  const { app } = await start({ ...guarded(), before });
  expect(Object.keys(app.swagger().paths)).toEqual(['/books']);
});

describe("the app's own timeouts", () => {
  const withServerTimeout = { before: (httpServer) => httpServer.setTimeout(300) };
  const slowCall = modern(
    'tools/call',
    { name: 'sleep', arguments: { ms: 600 } },
    { accept: 'application/json' },
  );

  test.each([
    ['connectionTimeout', FASTIFY, { fastify: { connectionTimeout: 300 } }],
    ['handlerTimeout', FASTIFY, { fastify: { handlerTimeout: 300 } }],
    ['server.timeout', NODE, withServerTimeout],
    ...EXPRESS_HOSTS.map((host) => ['connect-timeout', host, { before: (app) => app.use(timeout(300)) }]),
  ])('do not cut a slow call, even one that gets no heartbeat: %s', async (_name, host, options) => {
    const { url } = await host.start({ server: createServer(), ...options });
    expect(textOf((await fetchHttp(url, slowCall)).body.result)).toBe('slept');
  });

  test('still hold for the next request on the connection', async () => {
    const before = (app) => app.get('/never', () => new Promise(() => {}));
    const { port } = await start({ before, fastify: { connectionTimeout: 300 } });
    const socket = await openSocket(port);
    socket.write(onTheWire(slowCall));
    expect(String(await once(socket, 'data'))).toContain('slept');
    socket.write('GET /never HTTP/1.1\r\nhost: localhost\r\n\r\n');
    await once(socket, 'close');
  });

  test('no handler starts once connect-timeout has answered', async () => {
    const server = createServer();
    const handler = vi.fn(() => 'paid');
    server.tool('pay', {}, handler);
    function before(app, express) {
      app.use(express.json(), timeout(10), (_request, response, next) =>
        response.once('finish', () => (next(), server.gates.open('passed on'))),
      );
    }
    const { url } = await EXPRESS.start({ server, before });
    await server.start();
    expect((await fetchHttp(url, modern('tools/call', { name: 'pay' }))).status).toBe(503);
    await server.gates.passed('passed on');
    expect(handler).not.toHaveBeenCalled();
  });
});
