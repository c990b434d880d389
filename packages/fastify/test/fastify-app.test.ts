import { once } from 'node:events';
import { connect } from 'node:http2';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import compress from '@fastify/compress';
import cors from '@fastify/cors';
import helmet from '@fastify/helmet';
import rateLimit from '@fastify/rate-limit';
import sse from '@fastify/sse';
import Fastify from 'fastify';
import { mcpPlugin } from 'mcp-mount/fastify';
import { describe, expect, test } from 'vitest';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { fetchHttp, JSON_HEADERS } from '@mcp-mount/test-support/http';
import { ERAS, jsonOf, LEGACY, textOf } from '@mcp-mount/test-support/messages';
import {
  echo,
  expectNoticeByNotice,
  expectStepByStep,
  modern,
  PROGRESS,
  withProgress,
} from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';

const ORIGIN = 'https://app.example';
const BROWSER = { origin: ORIGIN, 'accept-encoding': 'gzip, br' };
const APP_HEADERS = {
  'access-control-allow-origin': ORIGIN,
  'access-control-allow-credentials': 'true',
  'access-control-expose-headers': 'X-Total, Mcp-Session-Id, WWW-Authenticate, Retry-After',
  'x-content-type-options': 'nosniff',
  'x-ratelimit-limit': '100',
  'x-on-send': 'app',
  'x-on-route': 'app',
};

async function addPlugins(app) {
  await app.register(cors, { origin: ORIGIN, credentials: true, exposedHeaders: ['X-Total'] });
  await app.register(helmet);
  await app.register(rateLimit, { max: 100 });
  await app.register(compress, { threshold: 0, customTypes: /^text\// });
  await app.register(sse);
  app.addHook('onSend', async (_request, reply) => void reply.header('x-on-send', 'app'));
  app.addHook('onRoute', (route) => {
    route.onSend = [
      route.onSend ?? [],
      async (_request, reply) => void reply.header('x-on-route', 'app'),
    ].flat();
  });
}

const start = (options) => FASTIFY.start({ server: createServer(), allowedOrigins: [ORIGIN], ...options });

describe('with CORS, helmet, rate limit and compression', () => {
  test.each(ERAS)('streams of %s have their headers, and events come one by one', async (era) => {
    const site = await start({ before: addPlugins });
    const client = await site.connect({ era, headers: { origin: ORIGIN } });
    Object.assign(client.headers, BROWSER);
    expect((await expectStepByStep(client, site.server)).headers).toMatchObject(APP_HEADERS);
    expect((await expectNoticeByNotice(client, site.server)).headers).toMatchObject(APP_HEADERS);
  });

  test('JSON is compressed both ways', async () => {
    const { url } = await start({ before: addPlugins });
    const { body, headers } = modern('tools/call', { name: 'echo', arguments: { a: 1 } }, BROWSER);
    const response = await fetch(url, {
      method: 'POST',
      headers: { ...headers, 'accept-encoding': 'gzip', 'content-encoding': 'gzip' },
      body: gzipSync(JSON.stringify(body)),
    });
    expect(Object.fromEntries(response.headers)).toMatchObject({
      ...APP_HEADERS,
      'content-encoding': 'gzip',
    });
    expect(jsonOf((await response.json()).result)).toEqual({ a: 1 });
  });

  test("the rate limit refuses in the app's own words", async () => {
    const { url } = await start({ before: (app) => app.register(rateLimit, { max: 1 }) });
    await echo(url);
    expect(await echo(url)).toMatchObject({ status: 429, body: { error: 'Too Many Requests' } });
  });
});

test.each([
  ['JSON', { name: 'echo' }],
  ['a stream', withProgress('progress')],
])('every hook runs once for %s', async (_name, params) => {
  const hooks = ['onRequest', 'preParsing', 'preValidation', 'preHandler', 'onSend', 'onResponse'];
  const seen = [];
  const before = (app) => hooks.forEach((hook) => app.addHook(hook, async () => void seen.push(hook)));
  await fetchHttp((await start({ before })).url, modern('tools/call', params));
  await expect.poll(() => seen).toEqual(hooks);
});

test("a hook sees a safe, parsed body, and its throw goes to the app's error handler", async () => {
  const before = (app) => {
    app.setErrorHandler((error, _request, reply) => reply.code(402).send({ keys: error.message }));
    app.addHook('preHandler', async ({ body }) => {
      throw new Error(Object.keys(body.params.arguments).join());
    });
  };
  const reply = await echo((await start({ before })).url, {}, JSON.parse('{"a":1,"__proto__":{"b":2}}'));
  expect(reply).toMatchObject({ status: 402, body: { keys: 'a' } });
});

test('a hook sees no __proto__ key, whichever of its characters is written as an escape', async () => {
  const before = (app) => app.addHook('preHandler', async ({ body }, reply) => reply.send(Object.keys(body)));
  const { url } = await start({ before });
  const key = '__proto__';
  for (let index = 0; index < key.length; index++) {
    const escaped = `${key.slice(0, index)}\\u00${key.charCodeAt(index).toString(16)}${key.slice(index + 1)}`;
    expect((await fetchHttp(url, { body: `{"a":1,"${escaped}":{}}` })).body).toEqual(['a']);
  }
});

test('an onSend hook that refuses a stream ends its call', async () => {
  const before = (app) =>
    app.addHook('onSend', async (_request, reply) => {
      if (reply.statusCode === 200) throw Object.assign(new Error('No.'), { statusCode: 451 });
    });
  const { url, server } = await start({ before, heartbeatMs: 20 });
  const reply = await fetchHttp(url, modern('tools/call', { name: 'hold', arguments: { key: 'k' } }));
  expect(reply.status).toBe(451);
  await server.gates.passed('k aborted');
});

test("a subscription lets go of its params, and the app's last hook still sees its method", async () => {
  const bodies = [];
  const before = (app) => app.addHook('onResponse', async ({ body }) => void bodies.push(body));
  const { connect, server } = await start({ before });
  const { id } = await (await connect()).listen({ toolsListChanged: true });
  await server.close();
  await expect.poll(() => bodies).toEqual([{ jsonrpc: '2.0', id, method: 'subscriptions/listen' }]);
});

test("the app's own JSON parser reads our route too", async () => {
  const before = (app) =>
    app.addContentTypeParser('application/json', { parseAs: 'string' }, async (_request, body) =>
      JSON.parse(body.replace('theirs', 'parsed')),
    );
  const site = await start({ before });
  expect(jsonOf((await echo(site.url, {}, { by: 'theirs' })).body.result)).toEqual({ by: 'parsed' });
  expect((await fetchHttp(site.url, { body: '{' })).body.error.code).toBe(-32700);
  const compressed = { headers: { ...JSON_HEADERS, 'content-encoding': 'gzip' }, body: gzipSync('{}') };
  expect((await fetchHttp(site.url, compressed)).status).toBe(415);
  expect((await (await site.connect({ era: LEGACY })).endSession()).status).toBe(204);
});

test("the app's routes answer as they do without the plugin", async () => {
  async function answers(isMounted) {
    const app = Fastify();
    whenFinished(() => app.close());
    app.post('/before', async ({ body }) => body);
    if (isMounted) await app.register(mcpPlugin, { server: createServer() });
    app.post('/after', async ({ body }) => body);
    const headers = { 'content-type': 'application/json', host: 'other.example', origin: ORIGIN };
    const bodies = ['{"a":1}', '{', '', '{"__proto__":1}', `"${'x'.repeat(2_000_000)}"`];
    const requests = ['/before', '/after', '/mcp/x'].flatMap((url) =>
      bodies.map((body) => app.inject({ method: 'POST', url, headers, body })),
    );
    return (await Promise.all(requests)).map((reply) => [reply.body, { ...reply.headers, date: '' }]);
  }
  expect(await answers(true)).toEqual(await answers(false));
});

test("a throw goes to the request's logger, with its stack and the client's reference", async () => {
  const lines = [];
  const logger = { stream: { write: (line) => lines.push(JSON.parse(line)) } };
  const { body } = await fetchHttp(
    (await start({ fastify: { logger } })).url,
    modern('tools/call', { name: 'crash' }),
  );
  const { reqId, err, reference } = lines.find(({ level }) => level === 50);
  expect([reqId, err.stack]).toEqual(['req-1', expect.stringMatching(/hunter2\n\s+at .*server\.ts/)]);
  expect(textOf(body.result)).toBe(
    `Internal error (reference ${reference}). The server's log has the details.`,
  );
});

describe('inject', () => {
  async function injector(fastifyOptions, mountOptions) {
    const app = Fastify(fastifyOptions);
    whenFinished(() => app.close());
    const server = createServer();
    await app.register(mcpPlugin, { server, ...mountOptions });
    const inject = (request, options) => app.inject({ method: 'POST', url: '/mcp', ...request, ...options });
    return { app, server, inject };
  }

  test('gives JSON, a whole stream, and a refusal', async () => {
    const { inject } = await injector({}, { bodyLimit: 1000 });
    expect(textOf((await inject(modern('tools/call', { name: 'echo' }))).json().result)).toBe('{}');
    expect((await inject(modern('tools/call', withProgress('progress')))).body).toMatch(/progress[^]*done/);
    expect((await inject(modern('tools/call', { name: 'x'.repeat(1000) }))).statusCode).toBe(413);
  });

  test('gives a live stream, which app.close() ends', async () => {
    const { app, server, inject } = await injector();
    const listen = modern('subscriptions/listen', { notifications: { toolsListChanged: true } });
    const response = await inject(listen, { payloadAsStream: true });
    await server.notifyToolsChanged();
    await app.close();
    expect(await text(response.stream())).toMatch(/acknowledged[^]*list_changed[^]*"complete"/);
  });

  test.each([
    [{ routerOptions: { ignoreTrailingSlash: true } }, {}, '/mcp'],
    [{}, { prefix: '/api/' }, '/api/mcp'],
    [{}, { prefix: '/:tenant' }, '/acme/mcp'],
    [{}, { prefix: '/api', path: '/' }, '/api'],
    [{ routerOptions: { ignoreTrailingSlash: true } }, { prefix: '/api', path: '/' }, '/api'],
  ])('with %j and %j serves %s, with a slash too', async (fastifyOptions, mountOptions, path) => {
    const { inject } = await injector(fastifyOptions, mountOptions);
    for (const url of [path, `${path}/`]) {
      expect((await inject(modern('tools/call', withProgress('progress')), { url })).body).toContain(
        PROGRESS,
      );
    }
  });
});

describe('HTTP/2', () => {
  async function startHttp2() {
    const site = await start({ fastify: { http2: true }, before: addPlugins, bodyLimit: 100_000 });
    const session = connect(site.url);
    whenFinished(() => session.destroy());
    async function send(method, params, extra) {
      const { body, headers } = modern(method, params, { origin: ORIGIN, ...extra });
      const stream = session.request({ ':method': 'POST', ':path': '/mcp', ...headers });
      const [response] = await once(stream.end(JSON.stringify(body)), 'response');
      const lines = createInterface({ input: stream })[Symbol.asyncIterator]();
      async function next() {
        const { value } = await lines.next();
        return /^(data: )?\{/.test(value) ? JSON.parse(value.replace('data: ', '')) : next();
      }
      return { stream, response, next };
    }
    return { ...site, send };
  }

  test('serves JSON, streams and refusals on one connection', async () => {
    const warnings = [];
    process.on('warning', ({ message }) => warnings.push(message));
    const { server, send } = await startHttp2();
    const call = await send('tools/call', withProgress('steps', { key: 'k' }));
    expect(call.response).toMatchObject({ ...APP_HEADERS, 'content-type': 'text/event-stream' });
    for (const step of [1, 2, 3]) {
      expect((await call.next()).params.progress).toBe(step);
      expect(textOf((await (await send('tools/call', { name: 'echo' })).next()).result)).toBe('{}');
      server.gates.open(`k ${step}`);
    }
    expect(textOf((await call.next()).result)).toBe('done');

    const large = await send('tools/call', { name: 'echo', arguments: { text: 'x'.repeat(500_000) } });
    expect([large.response[':status'], (await large.next()).error.code]).toEqual([413, -32600]);
    expect((await send('tools/list', {}, { ':authority': 'other.example' })).response[':status']).toBe(403);
    expect(warnings).toEqual([]);
  });

  test('app.close() does not wait for an idle connection', async () => {
    const { app, send } = await startHttp2();
    expect((await (await send('tools/list', {})).next()).result).toBeDefined();
    await app.close();
  });

  test('a reset stream cancels its call, and app.close() ends the rest and the connection', async () => {
    const { app, server, send } = await startHttp2();
    server.tool('report_and_hold', {}, async (_args, ctx) => {
      await ctx.reportProgress(1);
      await once(ctx.signal, 'abort');
      server.gates.open('k aborted');
    });
    (await send('tools/call', withProgress('report_and_hold'))).stream.destroy();
    await server.gates.passed('k aborted');

    const listening = await send('subscriptions/listen', { notifications: {} });
    await listening.next();
    await app.close();
    expect((await listening.next()).result.resultType).toBe('complete');
  });
});
