import { once } from 'node:events';
import { Readable } from 'node:stream';
import fastifyRateLimit from '@fastify/rate-limit';
import compression from 'compression';
import express5 from 'express';
import { rateLimit } from 'express-rate-limit';
import express4 from 'express4';
import Fastify from 'fastify';
import { memoryBackend } from 'mcp-mount';
import { defineRouteTool, mcpCaller } from 'mcp-mount/routes';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { EXPRESS, FASTIFY, HTTP_HOSTS } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { ERAS } from '@mcp-mount/test-support/messages';
import { clientOfTools, echo, newServer, textOf } from './support.js';

const identify = ({ headers }) =>
  headers['x-user'] ? { subject: headers['x-user'], claims: { role: 'admin' } } : null;
const APPS = HTTP_HOSTS.filter(({ name }) => /^(Fastify|Express)/.test(name));
const describeRequest = (request) => ({
  caller: mcpCaller(request),
  ip: request.ip,
  protocol: request.protocol,
  headers: request.headers,
});

/** An app with its routes and its MCP endpoint. `routes` maps `'GET /path'` to a handler that both frameworks take. */
async function start(host, routes, { toolOptions, isBehindProxy = false, before } = {}) {
  const server = newServer({ backend: memoryBackend() });
  const site = await host.start({
    server,
    auth: { identify },
    allowedHosts: ['127.0.0.1', 'shop.example'],
    ...(host === FASTIFY && { fastify: { trustProxy: isBehindProxy } }),
    async before(app, express) {
      if (express) app.set('trust proxy', isBehindProxy).use('/api', express.json());
      await before?.(app);
      for (const [index, [route, handler]] of Object.entries(routes).entries()) {
        const [method, path] = route.split(' ');
        app[method.toLowerCase()](path, handler);
        server.addTool(defineRouteTool(`route${index}`, { app, route, ...toolOptions }));
      }
    },
  });
  const connect = (options) =>
    site.connect({ ...options, headers: { 'x-user': 'ada', ...options?.headers } });
  return { ...site, connect, lines: server.logger.lines, origin: new URL(site.url).origin };
}

const WHO = { 'GET /api/who': (request, reply) => void reply.send(describeRequest(request)) };

describe.each(APPS)('$name', (host) => {
  test.each(ERAS)(
    'the route gets the caller, its address and host, and none of its headers (%s)',
    async (era) => {
      const site = await start(host, WHO);
      const headers = { cookie: 'sid=1', authorization: 'Bearer secret', 'x-forwarded-for': '127.0.0.2' };
      const client = await site.connect({ era, headers });
      expect((await client.call('route0')).structuredContent).toEqual({
        caller: { subject: 'ada', scopes: [], claims: { role: 'admin' } },
        ip: '127.0.0.1',
        protocol: 'http',
        headers: {
          host: `127.0.0.1:${site.port}`,
          accept: 'application/json, */*;q=0.8',
          'user-agent': 'mcp-mount',
        },
      });
    },
  );

  const FORWARDED = {
    'x-forwarded-for': '203.0.113.9',
    'x-forwarded-host': 'shop.example:8443',
    'x-forwarded-proto': 'https',
  };
  const BEHIND_PROXY = {
    caller: { subject: 'ada' },
    ip: '203.0.113.9',
    protocol: 'https',
    headers: { host: 'shop.example:8443' },
  };

  test('behind a trusted proxy, the route sees the client and not the proxy', async () => {
    const site = await start(host, WHO, { isBehindProxy: true });
    const client = await site.connect({ headers: FORWARDED });
    expect((await client.call('route0')).structuredContent).toMatchObject(BEHIND_PROXY);
  });

  test('a task has the caller and the address too', async () => {
    const site = await start(host, WHO, { isBehindProxy: true, toolOptions: { task: 'required' } });
    const client = await site.connect({
      headers: FORWARDED,
      capabilities: { extensions: { 'io.modelcontextprotocol/tasks': {} } },
    });
    const { taskId } = await client.call('route0');
    await expect
      .poll(async () => (await client.result('tasks/get', { taskId })).result?.structuredContent)
      .toMatchObject(BEHIND_PROXY);
  });

  test("a request from the network has no caller, even with a tool's own headers while that tool runs", async () => {
    const site = await start(host, {
      ...WHO,
      'GET /api/relay': async (request, reply) => {
        const { body } = await fetchHttp(`${site.origin}/api/who`, {
          method: 'GET',
          headers: { ...request.headers, 'x-user': 'ada' },
        });
        return reply.send({ inner: body.caller, outer: mcpCaller(request).subject });
      },
    });
    expect((await (await site.connect()).call('route1')).structuredContent).toEqual({
      inner: null,
      outer: 'ada',
    });
  });

  test('real requests are served as before, beside tool calls', async () => {
    const site = await start(
      host,
      { 'POST /api/echo': (request, reply) => void reply.send(request.body) },
      { toolOptions: { input: z.object({ n: z.number() }) } },
    );
    const client = await site.connect();
    const numbers = [...Array(20).keys()];
    const replies = await Promise.all(
      numbers.map(async (n) =>
        n % 2
          ? (await client.call('route0', { n })).structuredContent
          : (await fetchHttp(`${site.origin}/api/echo`, { body: { n } })).body,
      ),
    );
    expect(replies).toEqual(numbers.map((n) => ({ n })));
  });

  test('a 401 reaches the model, and logs one hint', async () => {
    const site = await start(host, {
      'GET /api/me': (_request, reply) => void reply.status(401).send({ error: 'Log in' }),
    });
    const client = await site.connect();
    await client.call('route0');
    expect(await client.call('route0')).toMatchObject({
      isError: true,
      content: [{ text: '401 Unauthorized\n{"error":"Log in"}' }],
    });
    expect(site.lines.filter(({ level }) => level === 'warn').map(({ message }) => message)).toEqual([
      expect.stringMatching(/GET \/api\/me.*mcpCaller.*headers/),
    ]);
  });

  test("what a route throws goes through the app's error handler, and is masked and logged", async () => {
    const site = await start(host, {
      'GET /api/boom': () => {
        throw new Error('password=hunter2');
      },
    });
    const result = await (await site.connect()).call('route0');
    expect(result).toMatchObject({
      isError: true,
      content: [{ text: expect.stringMatching(/^Internal error \(reference/) }],
    });
    expect(site.lines.find(({ level }) => level === 'error').err.message).toMatch(
      /GET \/api\/boom answered 500.*hunter2/s,
    );
  });

  test('cancelling closes the request, even after its body was read', async () => {
    const [arrived, closed] = [deferred(), deferred()];
    const site = await start(
      host,
      {
        'POST /api/slow': (_request, reply) => {
          const response = reply.raw ?? reply;
          response.on('close', () => closed.resolve(response.writableEnded));
          arrived.resolve();
        },
      },
      { toolOptions: { input: z.object({ n: z.number() }) } },
    );
    const call = (await site.connect()).send('tools/call', { name: 'route0', arguments: { n: 1 } });
    await arrived.promise;
    await call.cancel();
    expect(await closed.promise).toBe(false);
    expect(site.lines.filter(({ level }) => level === 'error')).toEqual([]);
  });

  test('an endless reply is cut, and its source is stopped', async () => {
    const source = new Readable({
      read() {
        this.push('x'.repeat(65_536));
      },
    });
    const closed = new Promise((resolve) => source.on('close', resolve));
    const site = await start(host, {
      'GET /api/endless': (_request, reply) => {
        if (reply.raw) return reply.type('text/plain').send(source);
        source.pipe(reply.on('close', () => source.destroy()));
      },
    });
    expect(textOf(await (await site.connect()).call('route0'))).toMatch(/^x{100000}\n\n\[The reply was cut/);
    await closed;
  });
});

function deferred() {
  const made = {};
  made.promise = new Promise((resolve) => (made.resolve = resolve));
  return made;
}

test.each([
  [FASTIFY, (app) => app.register(fastifyRateLimit, { max: 1, allowList: ({ url }) => url === '/mcp' })],
  [
    EXPRESS,
    (app) =>
      app.use(
        '/api',
        compression({ threshold: 0 }),
        rateLimit({ limit: 1, validate: { trustProxy: false } }),
      ),
  ],
])("the app's rate limit counts each client for itself (%#)", async (host, before) => {
  const site = await start(host, WHO, { isBehindProxy: true, before });
  const from = async (address) =>
    (await site.connect({ headers: { 'x-forwarded-for': address } })).call('route0');
  expect((await from('203.0.113.1')).isError).toBeUndefined();
  expect(textOf(await from('203.0.113.1'))).toMatch(/^429 Too Many Requests\nRetry-After: \d+/);
  expect((await from('203.0.113.2')).isError).toBeUndefined();
});

test("Fastify's hooks run once each, and an injected request inside a tool's has no caller", async () => {
  const app = Fastify();
  const hooks = [];
  const responded = deferred();
  for (const name of ['onRequest', 'preValidation', 'preHandler', 'onSend', 'onResponse', 'onRequestAbort']) {
    app.addHook(name, async (request) => {
      if (request.url === '/outer') hooks.push(name);
      if (request.url === '/outer' && name === 'onResponse') responded.resolve();
    });
  }
  app.get('/inner', describeRequest);
  app.get('/outer', async () => (await app.inject('/inner')).json());
  const client = await clientOfTools([defineRouteTool('outer', { app, route: 'GET /outer' })], {
    auth: { subject: 'ada' },
  });
  expect((await client.callTool('outer')).structuredContent.caller).toBeNull();
  await responded.promise;
  expect(hooks).toEqual(['onRequest', 'preValidation', 'preHandler', 'onSend', 'onResponse']);
});

test('a client without an address does not look local, and an anonymous one has no caller', async () => {
  const app = Fastify().get('/who', describeRequest);
  const client = await clientOfTools([defineRouteTool('who', { app, route: 'GET /who' })]);
  expect((await client.callTool('who')).structuredContent).toMatchObject({
    caller: null,
    ip: '192.0.0.8',
    headers: { host: 'mcp.invalid' },
  });
});

test("a route can read its headers in each of Node's forms, and survives a write after its end", async () => {
  const app = (req, res) => res.end(`${req.headersDistinct.host} ${req.rawHeaders.at(-1)}`).end('more');
  const client = await clientOfTools([defineRouteTool('twice', { app, route: 'GET /twice' })]);
  expect(textOf(await client.callTool('twice'))).toBe('mcp.invalid mcp.invalid');
});

describe('defineRouteTool', () => {
  const call = async (options, args, clientOptions) =>
    await (
      await clientOfTools([defineRouteTool('tool', { app: echo, ...options })], clientOptions)
    ).callTool('tool', args);
  const sent = async (...args) => (await call(...args)).structuredContent;
  const input = z.object({ id: z.string(), text: z.string(), tags: z.array(z.string()) });
  const args = { id: 'a b', text: 'é', tags: ['x', 'y'] };

  test.each(['GET', 'DELETE'])('what is not in the path is the query of a %s', async (method) => {
    expect(await sent({ route: `${method} /p/:id`, input }, args)).toMatchObject({
      method,
      url: '/p/a%20b?text=%C3%A9&tags=x&tags=y',
      body: '',
    });
  });

  test.each(['POST', 'PUT', 'PATCH'])('and the JSON body of a %s', async (method) => {
    expect(await sent({ route: `${method} /p/:id`, input }, args)).toMatchObject({
      url: '/p/a%20b',
      headers: { 'content-type': 'application/json', 'content-length': '30' },
      body: '{"text":"é","tags":["x","y"]}',
    });
  });

  test('a schema for each place decides instead', async () => {
    const places = {
      query: z.object({ text: z.string() }),
      body: { type: 'object', properties: { tags: { type: 'array' } } },
    };
    expect(await sent({ route: 'POST /p/{id}', ...places }, args)).toMatchObject({
      url: '/p/a%20b?text=%C3%A9',
      body: '{"tags":["x","y"]}',
    });
  });

  test("the input's defaults are sent, and its transforms apply", async () => {
    const withDefaults = z.object({
      id: z.string().default('main'),
      title: z.string().trim(),
      archived: z.boolean().default(true),
      lines: z.array(z.object({ n: z.number().default(1) })),
    });
    expect(
      await sent({ route: 'PATCH /p/:id', input: withDefaults }, { title: ' T ', lines: [{}, { n: 1 }] }),
    ).toMatchObject({
      url: '/p/main',
      body: '{"title":"T","archived":true,"lines":[{"n":1},{"n":1}]}',
    });
  });

  test('no argument sets a header, and the headers option does', async () => {
    const headers = async (ctx) => ({ 'X-User': ctx.auth.subject, cookie: undefined });
    const seen = await sent(
      { route: 'POST /p', input: z.looseObject({}), headers },
      { host: 'other.example', headers: { 'x-user': 'root' }, 'x-user': 'root' },
      { auth: { subject: 'ada' } },
    );
    expect(seen.headers).toMatchObject({ 'x-user': 'ada', host: 'mcp.invalid' });
    expect(seen.headers).not.toHaveProperty('cookie');
    expect(await call({ route: 'GET /p', headers: () => ({ 'x-a': 'a\r\nx-b: b' }) })).toMatchObject({
      isError: true,
    });
  });

  test.each([
    [{ route: '/p' }, 'a method and a path'],
    [{ route: 'GET /p', app: {} }, 'a Fastify instance or an Express app'],
    [{ route: 'GET /p/:id', input: z.object({ name: z.string() }) }, 'input has no field "id"'],
    [{ route: 'GET /p', headers: { a: 'b' } }, 'headers must be a function'],
    [{ route: 'GET /p', maxResultChars: 0 }, 'maxResultChars is 0'],
    [{ route: 'POST /p', body: { $ref: 'other.json' } }, 'Nothing is fetched'],
  ])('refuses %j', (options, message) => {
    expect(() => defineRouteTool('tool', { app: echo, ...options })).toThrow(message);
  });
});

test.each([express4, express5])(
  'an unread body ends, and a socket timeout reaches the route (%#)',
  async (express) => {
    const app = express();
    let ended: Promise<unknown>;
    app.post('/unread', (req, res) => {
      ended = once(req, 'end');
      res.sendStatus(202);
    });
    app.get(
      '/timeout',
      (_req, res) => res.setTimeout(1, () => res.sendStatus(408)) && setTimeout(() => {}, 50),
    );
    const client = await clientOfTools([
      defineRouteTool('unread', { app, route: 'POST /unread', input: z.object({ n: z.number() }) }),
      defineRouteTool('timeout', { app, route: 'GET /timeout' }),
    ]);
    expect(textOf(await client.callTool('unread', { n: 1 }))).toBe('Accepted');
    await ended;
    expect(textOf(await client.callTool('timeout'))).toMatch(/^408/);
  },
);
