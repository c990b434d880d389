import express5 from 'express';
import express4 from 'express4';
import fc from 'fast-check';
import Fastify from 'fastify';
import { defineRouteTool } from 'mcp-mount/routes';
import { describe, expect, test } from 'vitest';
import { clientOfDocument, clientOfTools, documentOf, echo, listen, textOf } from './support.js';

const OTHERS = [
  '/projects/export',
  '/projects',
  '/projects/:id/secrets',
  '/admin',
  '/items/move/:id',
  '/files/:name.json',
];
const OWN = ['/projects/:id', '/items/:id/move', '/files/:id'];

function withRoutes(app) {
  for (const path of [...OTHERS, ...OWN])
    app.get(path, (request, reply) => void reply.send({ path, params: request.params }));
  return app;
}

const inProcess = (app) =>
  clientOfTools(OWN.map((path, index) => defineRouteTool(`own${index}`, { app, route: `GET ${path}` })));
const DOCUMENT = documentOf(
  Object.fromEntries(
    [...OWN, ...OTHERS].map((path, index) => [
      path.replace(/:(\w+)/g, '{$1}'),
      { get: { operationId: `own${index}` } },
    ]),
  ),
);

describe.each([
  ['Fastify', () => inProcess(withRoutes(Fastify()))],
  [
    'Fastify, with a lenient router',
    () =>
      inProcess(
        withRoutes(
          Fastify({
            routerOptions: {
              caseSensitive: false,
              ignoreTrailingSlash: true,
              ignoreDuplicateSlashes: true,
              useSemicolonDelimiter: true,
            },
          }),
        ),
      ),
  ],
  ['Express 5', () => inProcess(withRoutes(express5()))],
  ['Express 4', () => inProcess(withRoutes(express4()))],
  ['a document, in process', () => clientOfDocument(DOCUMENT, { app: withRoutes(Fastify()) })],
  [
    'a document, over HTTP',
    async () => clientOfDocument(DOCUMENT, { baseUrl: await listen(withRoutes(express5())) }),
  ],
])('%s', (_name, connect) => {
  test('a value reaches its own route as text, or is refused before any route runs', async () => {
    const client = await connect();
    const piece = fc.constantFrom(
      '..',
      '.',
      '/',
      '\\',
      '?',
      '#',
      '%2F',
      '%2e',
      '%',
      ';',
      ' ',
      'export',
      'EXPORT',
      'secrets',
      'admin',
      'move',
      '.json',
      'é',
      '1',
      '\n',
      '\0',
    );
    await fc.assert(
      fc.asyncProperty(fc.nat(2), fc.string({ unit: piece, maxLength: 4 }), async (index, id) => {
        const result = await client.callTool(`own${index}`, { id });
        if (result.isError) expect(textOf(result)).toMatch(/would not reach|URL's path/);
        else expect(result.structuredContent).toEqual({ path: OWN[index], params: { id } });
      }),
      { seed: 1, numRuns: 400 },
    );
  });

  test('ordinary and awkward values arrive', async () => {
    const client = await connect();
    for (const id of ['42', 'exports', 'a b', 'a?b#c', '%2F', '100%', 'a;b', '日本', 'v1..2', '.env']) {
      expect((await client.callTool('own0', { id })).structuredContent).toEqual({
        path: OWN[0],
        params: { id },
      });
    }
  });

  test.each([
    ['own0', 'export'],
    ['own1', 'move'],
    ['own2', 'a.json'],
  ])('%s refuses %j, which selects another route', async (name, id) => {
    expect(textOf(await (await connect()).callTool(name, { id }))).toContain(
      `With id "${id}", the request would not reach`,
    );
  });
});

test.each([express4, express5])(
  'Express routers are searched, and what only passes a request on is no rival (%#)',
  async (express) => {
    const app = express();
    const answer = (name) => (_req, res) => res.send(name);
    app.all(express === express4 ? '*' : '/*all', (_req, _res, next) => next());
    app.use('/api/p/inner', express().get('/', answer('mounted app')));
    app.use('/api/p/stats', express.Router().get('/', answer('router')));
    app.use(
      '/api',
      express
        .Router()
        .get('/p/export', answer('export'))
        .post('/p/import', answer('import'))
        .get('/p/:key', answer('own')),
    );
    const client = await clientOfTools([defineRouteTool('get', { app, route: 'GET /api/p/:id' })]);
    for (const id of ['inner', 'stats', 'export', 'Export'])
      expect(textOf(await client.callTool('get', { id }))).toContain('would not reach');
    for (const id of ['7', 'import']) expect(textOf(await client.callTool('get', { id }))).toBe('own');
  },
);

test("Fastify's expressions, optional parameters and wildcards", async () => {
  const app = Fastify();
  const paths = [
    '/n/:id(^\\d+)',
    '/n/:slug',
    '/o/:id?',
    '/f/*',
    '/at/:lat-:lon',
    '/jobs/:id/run::now',
    '/c/:id',
    '/c/all',
    '/*',
  ];
  for (const path of paths) app.get(path, ({ params }) => ({ path, params }));
  const client = await clientOfTools(
    paths.map((path, index) => defineRouteTool(`t${index}`, { app, route: `GET ${path}` })),
  );
  const reached = async (index, args) => {
    const result = await client.callTool(`t${index}`, args);
    if (result.isError) return 'refused';
    expect(result.structuredContent.path).toBe(paths[index]);
    return result.structuredContent.params;
  };
  expect(await reached(0, { id: '12' })).toEqual({ id: '12' });
  expect(await reached(0, { id: 'abc' })).toBe('refused');
  expect(await reached(1, { slug: 'abc' })).toEqual({ slug: 'abc' });
  expect(await reached(1, { slug: '12' })).toBe('refused');
  expect(await reached(2, {})).toEqual({});
  expect(await reached(2, { id: 'x' })).toEqual({ id: 'x' });
  expect(await reached(3, { wildcard: 'a/b c' })).toEqual({ '*': 'a/b c' });
  expect(await reached(3, { wildcard: 'a/../../n/1' })).toBe('refused');
  expect(await reached(4, { lat: '1', lon: '2' })).toEqual({ lat: '1', lon: '2' });
  expect(await reached(4, { lat: '1', lon: '5-2' })).toBe('refused');
  expect(await reached(5, { id: '1' })).toEqual({ id: '1' });
  expect(await reached(6, { id: 'All' })).toEqual({ id: 'All' });
  expect(await reached(6, { id: 'x'.repeat(101) })).toBe('refused');
  expect(await reached(8, { wildcard: 'c/1' })).toBe('refused');
});

test('over HTTP, a slash is sent only where the document allows it, and never into another operation', async () => {
  const parameters = [{ name: 'ref', in: 'path', 'x-multi-segment': true }];
  const document = documentOf({
    '/plain/{ref}': { get: { operationId: 'plain' } },
    '/refs/{ref}': { get: { operationId: 'ref', parameters } },
    '/refs/{ref}/protection': { get: { operationId: 'protection', parameters } },
  });
  const client = await clientOfDocument(document, { baseUrl: await listen(echo) });
  expect(textOf(await client.callTool('plain', { ref: 'a/b' }))).toContain('cannot hold a slash');
  expect((await client.callTool('ref', { ref: 'feature/x' })).structuredContent.url).toBe(
    '/refs/feature%2Fx',
  );
  expect(textOf(await client.callTool('ref', { ref: 'main/protection' }))).toContain('would not reach');
});

test('a URL has at most 16,384 characters, which are matched against other routes without backtracking', async () => {
  const document = documentOf({
    '/{id}': { get: { operationId: 'get' } },
    '/{a}.{b}.{c}.{d}.json': { get: {} },
  });
  const client = await clientOfDocument(document);
  expect((await client.callTool('get', { id: '.'.repeat(16_383) })).structuredContent.url).toHaveLength(
    16_384,
  );
  expect(textOf(await client.callTool('get', { id: '.'.repeat(16_384) }))).toContain(
    'more than 16384 characters',
  );
  expect(textOf(await client.callTool('get', { id: '1.2.3.4.5.json' }))).toContain('would not reach');
});

test("Express 4's expressions keep a value on its own side", async () => {
  const app = express4();
  const paths = ['/n/:id(\\d+)', '/n/:slug'];
  for (const path of paths) app.get(path, (_req, res) => res.send(path));
  const client = await clientOfTools(
    paths.map((path, index) => defineRouteTool(`t${index}`, { app, route: `GET ${path}` })),
  );
  expect(textOf(await client.callTool('t0', { id: '12' }))).toBe(paths[0]);
  expect(textOf(await client.callTool('t1', { slug: 'ab' }))).toBe(paths[1]);
  expect(textOf(await client.callTool('t0', { id: 'ab' }))).toContain('would not reach');
  expect(textOf(await client.callTool('t1', { slug: '12' }))).toContain('would not reach');
});
