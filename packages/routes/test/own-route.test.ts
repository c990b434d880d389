import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import express5 from 'express';
import express4 from 'express4';
import Fastify from 'fastify';
import { mcpMiddleware } from 'mcp-mount/express';
import { defineRouteTool, routeTools } from 'mcp-mount/routes';
import { describe, expect, test } from 'vitest';
import {
  clientOf,
  clientOfDocument,
  clientOfTools,
  documentOf,
  echo,
  newServer,
  textOf,
  WAYS,
} from './support.js';

const REFUSED = expect.stringContaining('would not reach');

/** Handlers for both frameworks, which note that they ran. */
function handlers() {
  const ran: string[] = [];
  const answer = (name: string) => (_request, reply) => {
    ran.push(name);
    void reply.send(name);
  };
  return { ran, answer };
}

async function callerOf(app, route: string, options?) {
  const client = await clientOfTools([defineRouteTool('tool', { app, route })], options);
  return async (args) => textOf(await client.callTool('tool', args));
}

describe.each([
  ['Express 5', express5],
  ['Express 4', express4],
])('%s', (_name, express) => {
  test.each([
    ['a mounted app', (inner) => express().use('/api/v1', inner)],
    ['an app in an app', (inner) => express().use('/api', express().use('/v1', inner))],
    ['an app in a router', (inner) => express().use('/api', express.Router().use('/v1', inner))],
    ['an app below a parameter', (inner) => express().use('/api/:version', inner)],
    ['an app at the root', (inner) => express().use(express().use('/api/v1', inner))],
  ])('another route in %s does not run', async (_where, mount) => {
    const { ran, answer } = handlers();
    const inner = express()
      .use((_req, _res, next) => next(void ran.push('middleware')))
      .get('/p/export', answer('export'))
      .get(['/p/new', '/p/all'], answer('list'))
      .get(/^\/p\/x\d$/, answer('expression'))
      .use('/p/stats', answer('stats'))
      .get('/p/:key', answer('own'));
    const call = await callerOf(mount(inner), 'GET /api/v1/p/:id');
    for (const id of ['export', 'all', 'x1', 'stats']) expect(await call({ id })).toEqual(REFUSED);
    expect(ran).toEqual([]);
    expect(await call({ id: '7' })).toBe('own');
    expect(ran).toEqual(['middleware', 'own']);
  });

  test('no value is sent past a router that cannot be read', async () => {
    const { ran, answer } = handlers();
    const inner = express.Router().get('/p/export', answer('export')).get('/p/:id', answer('own'));
    const app = express().get('/first/:id', answer('first')).use(inner);
    // As instrumentation wraps a layer.
    (app._router ?? app.router).stack.at(-1).handle = (req, res, next) => inner(req, res, next);
    const client = await clientOfTools([defineRouteTool('tool', { app, route: 'GET /p/:id' })]);
    expect(await client.callTool('tool', { id: 'export' })).toMatchObject({ isError: true });
    expect(client.lines).toMatchObject([{ err: { message: expect.stringContaining('cannot be read') } }]);
    expect(ran).toEqual([]);
    expect(await (await callerOf(app, 'GET /first/:id'))({ id: '7' })).toBe('first');
  });

  test('a route that comes later is no rival, unless the earlier one only passes the request on', async () => {
    const { answer } = handlers();
    const app = express().get('/:ref', answer('own')).get('/:ref.:as', answer('other'));
    expect(await (await callerOf(app, 'GET /:ref'))({ ref: 'v1.2.0' })).toBe('own');
    const loading = express()
      .all('/p/:id', (_req, _res, next) => next())
      .get('/p/export', answer('export'))
      .get('/p/:key', answer('own'));
    expect(await (await callerOf(loading, 'GET /p/:id'))({ id: 'export' })).toEqual(REFUSED);
  });

  test('a route that the app lacks stops the start', async () => {
    const { answer } = handlers();
    const app = express()
      .use(express.json(), mcpMiddleware({ server: newServer() }))
      .use('/api', express.json(), express().get('/projects/:id', answer('own')))
      .use('/files', answer('middleware'))
      .get(express === express4 ? '*' : '/*all', answer('page'));
    for (const route of ['GET /api/projcts/:id', 'PUT /api/projects/:id', 'GET /projects/:id']) {
      await expect(callerOf(app, route)).rejects.toThrow(`the app has no route ${route}`);
    }
    expect(await (await callerOf(app, 'GET /files/:name'))({ name: 'a' })).toBe('middleware');
    expect(await (await callerOf((req, res) => app(req, res), 'GET /any'))({})).toBe('page');
  });

  test("a source's tool for a route that the app lacks fails, and the log says why", async () => {
    const app = express().get(express === express4 ? '*' : '/*all', handlers().answer('page'));
    const server = newServer();
    server.source('late', { key: () => 'all' }, () => [
      defineRouteTool('tool', { app, route: 'GET /projcts' }),
    ]);
    const client = await clientOf(server);
    expect(await client.callTool('tool')).toMatchObject({ isError: true });
    expect(client.lines).toMatchObject([
      { err: { message: expect.stringContaining('has no route GET /projcts') } },
    ]);
  });

  test('a route may be declared after its tool', async () => {
    const app = express();
    const tool = defineRouteTool('tool', { app, route: 'GET /late' });
    app.get('/late', handlers().answer('own'));
    expect(textOf(await (await clientOfTools([tool])).callTool('tool'))).toBe('own');
  });
});

describe('Fastify', () => {
  async function serve(declare, host: string, fastify?) {
    const [app, server, { ran, answer }] = [Fastify(fastify), newServer(), handlers()];
    await app.register(routeTools, { server });
    app.addHook('onRequest', async () => void ran.push('hook'));
    declare(app, answer);
    await app.ready();
    const client = await clientOf(server, { headers: { host } });
    return { ran, call: async (args?) => textOf(await client.callTool('tool', args)) };
  }
  const config = { mcp: { name: 'tool' } };

  test('a route with a host is sent that host', async () => {
    const { call } = await serve((app, answer) => {
      app.get('/report', { config, constraints: { host: 'admin.example' } }, answer('own'));
      app.get('/report', answer('other'));
    }, 'shop.example');
    expect(await call()).toBe('own');
  });

  test.each([
    [{ host: /^\w+\.admin\.example$/ }, {}, 'eu.admin.example', 'shop.example'],
    [{}, { host: 'admin.example' }, 'shop.example', 'admin.example'],
  ])('of the constraints %o and %o, its own route runs or none', async (own, other, fitting, unfitting) => {
    const declare = (app, answer) => {
      app.get('/report', { config, constraints: own }, answer('own'));
      app.get('/report', { config: { mcp: true }, constraints: other }, answer('other'));
    };
    expect(await (await serve(declare, fitting)).call()).toBe('own');
    const { call, ran } = await serve(declare, unfitting);
    expect(await call()).toEqual(REFUSED);
    expect(ran).toEqual([]);
  });

  test("a constraint of the app's own is respected, even an asynchronous one", async () => {
    const plan = {
      name: 'plan',
      storage: () => new Map(),
      deriveConstraint: (req, _context, done) =>
        setImmediate(() => done(null, req.headers.host.split('.')[0])),
    };
    const declare = (app, answer) => {
      app.get('/report', { config, constraints: { plan: 'pro' } }, answer('own'));
      app.get('/report', answer('other'));
    };
    const callAt = async (host) =>
      (await serve(declare, host, { routerOptions: { constraints: { plan } } })).call();
    expect(await callAt('pro.example')).toBe('own');
    expect(await callAt('free.example')).toEqual(REFUSED);
  });

  test('another route does not run after rewriteUrl', async () => {
    const { ran, answer } = handlers();
    const app = Fastify({ rewriteUrl: ({ url }) => url.replace(/^\/v1/, '') });
    app.get('/p/export', answer('export')).get('/p/:id', answer('own'));
    const client = await clientOfDocument(documentOf({ '/v1/p/{id}': { get: { operationId: 'get' } } }), {
      app,
    });
    expect(textOf(await client.callTool('get', { id: 'export' }))).toEqual(REFUSED);
    expect(textOf(await client.callTool('get', { id: '7' }))).toBe('own');
    expect(ran).toEqual(['own']);
  });

  test('a route that the app lacks stops its start, or throws at once after that', async () => {
    const { answer } = handlers();
    const build = () => Fastify().get('/projects/:id(^\\d+)', answer('own')).get('/*', answer('page'));
    const app = build();
    defineRouteTool('tool', { app, route: 'GET /projcts/:id' });
    await expect(app.ready()).rejects.toThrow('the app has no route GET /projcts/:id');

    const booted = build();
    await booted.ready();
    expect(() => defineRouteTool('tool', { app: booted, route: 'PUT /projects/:id' })).toThrow(
      'no route PUT',
    );
    expect(await (await callerOf(booted, 'GET /projects/:key'))({ key: '1' })).toBe('own');
  });

  test('an app that had booted before the entry was imported is checked too', async () => {
    const program = `
      import Fastify from 'fastify';
      import { McpServer } from 'mcp-mount';
      import { createTestClient } from 'mcp-mount/testing';
      const app = Fastify().get('/p/export', () => 'export').get('/p/:id', () => 'own');
      await app.ready();
      const { defineRouteTool } = await import('mcp-mount/routes');
      const tool = defineRouteTool('tool', { app, route: 'GET /p/:id' });
      const client = await createTestClient(new McpServer({ name: 'late' }).addTool(tool));
      for (const id of ['7', 'export']) console.log((await client.callTool('tool', { id })).content[0].text);
      await client.close();`;
    const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
      cwd: import.meta.dirname,
    });
    expect(stdout.trim().split('\n')).toEqual(['own', REFUSED]);
  });
});

test.each([Fastify, express5, express4])('a more general route may serve the path (%#)', async (create) => {
  const { answer } = handlers();
  const app = create().get('/books/export', answer('export')).get('/:model/:id', answer('general'));
  const document = documentOf({ '/books/{id}': { get: { operationId: 'tool' } } });
  const described = await clientOfDocument(document, { app });
  const calls = [
    await callerOf(app, 'GET /books/:id'),
    async (args) => textOf(await described.callTool('tool', args)),
  ];
  for (const call of calls) {
    expect(await call({ id: '7' })).toBe('general');
    expect(await call({ id: 'books' })).toBe('general');
    expect(await call({ id: 'export' })).toEqual(REFUSED);
  }
});

describe.each(WAYS)('a document, $name', ({ reach }) => {
  test.each([
    [{ enum: ['diff', 'patch'] }, 'v1.2.diff'],
    [{ const: 'diff' }, 'main.diff'],
    [{ type: 'string', pattern: '^(diff|[a-z]{5})$' }, 'v1.2.patch'],
    [{ type: 'integer' }, 'v1.2.0', 'v1.2.x'],
  ])(
    "an operation is no rival where its parameter's %j rules the value out",
    async (schema, other, own = 'v1.2.0') => {
      const document = documentOf({
        '/commits/{ref}': { get: { operationId: 'get' } },
        '/commits/{ref}.{as}': { get: { parameters: [{ name: 'as', in: 'path', schema }] } },
      });
      const client = await clientOfDocument(document, {
        ...(await reach(echo)),
        include: ({ id }) => id === 'get',
      });
      expect((await client.callTool('get', { ref: own })).structuredContent.url).toBe(`/commits/${own}`);
      expect(textOf(await client.callTool('get', { ref: other }))).toEqual(REFUSED);
    },
  );
});
