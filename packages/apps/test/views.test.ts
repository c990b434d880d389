import Fastify from 'fastify';
import { defineResource, defineTool, McpServer } from 'mcp-mount';
import { defineView } from 'mcp-mount/apps';
import { defineRouteTool, routeTools } from 'mcp-mount/routes';
import { toolSearch } from 'mcp-mount/search';
import { describe, expect, test } from 'vitest';
import { as, guarded, SECRETS } from '@mcp-mount/test-support/callers';
import { FASTIFY, ERA_TARGETS } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { ERAS, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { VIEW_CAPABILITIES, VIEW_TYPE } from '@mcp-mount/test-support/view-host';
import { testClient } from '@mcp-mount/test-support/tenants';
import { createServer, FRAME } from './server.js';

const SERVER = new URL('server.js', import.meta.url);
const APPS = 'io.modelcontextprotocol/ui';
const URI = 'ui://shop/chart';
const PUBLIC = { ttlMs: 60_000, scope: 'public' };

const serverOf = (options) =>
  new McpServer({ name: 'shop', secrets: SECRETS, logger: recordingLogger(), ...options });
const chart = (options = {}, render = () => 'chart') => defineView(URI, options, render);
const ok = () => 'ok';
const names = async (client) => (await client.result('tools/list')).tools.map(({ name }) => name);
const advertised = async (client) =>
  (client.initialized ?? (await client.result('server/discover'))).capabilities.extensions?.[APPS];
const htmlFor = async (server, auth) =>
  (await (await testClient(server, { auth })).readResource(URI)).contents[0].text;

/** A client that shows views, and one that does not. */
async function clientsOf(server, era = MODERN) {
  const site = await FASTIFY.start({ server });
  return [await site.connect({ era, capabilities: VIEW_CAPABILITIES }), await site.connect({ era })];
}

test.each(ERA_TARGETS)(
  'a tool points to its view, which is served and advertised: $name',
  async ({ connect }) => {
    const client = await connect(SERVER, { capabilities: VIEW_CAPABILITIES });
    const uri = 'ui://shop/sales';
    expect(await advertised(client)).toEqual({});
    expect((await client.result('tools/list')).tools.map(({ _meta }) => _meta)).toEqual([
      { 'shop.example/team': 'books', ui: { resourceUri: uri } },
      { ui: { resourceUri: uri, visibility: ['app'] } },
    ]);
    const shared = { uri, mimeType: VIEW_TYPE, _meta: { ui: FRAME } };
    expect((await client.result('resources/list')).resources).toEqual([{ ...shared, name: 'sales' }]);
    expect((await client.result('resources/read', { uri })).contents).toEqual([
      { ...shared, text: '<!doctype html><p>Sales' },
    ]);
  },
);

describe.each(ERAS)('in %s', (era) => {
  test('a client without the extension gets the plain result, and can call an app-only tool but not list it', async () => {
    const server = createServer()
      .tool('listed', {}, async (_args, ctx) => (await ctx.listTools()).map(({ name }) => name).join())
      .tool('inner', {}, async (_args, ctx) => textOf(await ctx.callTool('next_page', { page: 1 })));
    const [viewer, plain] = await clientsOf(server, era);
    for (const [client, own] of [
      [viewer, ['next_page']],
      [plain, []],
      [viewer, ['next_page']],
    ]) {
      expect(await names(client)).toEqual(['sales', ...own, 'listed', 'inner']);
      expect(textOf(await client.call('listed'))).toBe(['sales', ...own, 'listed', 'inner'].join());
      expect(textOf(await client.call('next_page', { page: 1 }))).toContain('Ulysses');
      expect(textOf(await client.call('inner'))).toContain('Ulysses');
    }
    expect(textOf(await plain.call('sales'))).toBe('{"page":1,"titles":["Emma","Dune"]}');
  });

  test('the extension is advertised only with a view, or a source that may give one', async () => {
    const server = serverOf().tool('plain', {}, ok);
    const site = await FASTIFY.start({ server });
    const now = async () => advertised(await site.connect({ era }));
    expect(await now()).toBeUndefined();
    server.include(serverOf().tool('chart', { view: chart() }, ok));
    expect(await now()).toEqual({});
    const [client] = await clientsOf(
      serverOf().source('s', { key: () => 'k' }, () => []),
      era,
    );
    expect(await advertised(client)).toEqual({});
  });

  test('toolSearch lists the tools of views, and neither finds nor runs an app-only one', async () => {
    const server = createServer({ extensions: [toolSearch()] }).tool('page_count', {}, ok);
    const [viewer, plain] = await clientsOf(server, era);
    expect((await names(viewer)).slice(3)).toEqual(['sales', 'next_page']);
    expect((await names(plain)).slice(3)).toEqual(['sales']);
    for (const client of [viewer, plain]) {
      const { tools } = (await client.call('search_tools', { query: 'next page' })).structuredContent;
      expect(tools.map(({ name }) => name)).toEqual(['page_count']);
      const run = await client.call('call_tool', { name: 'next_page', arguments: { page: 1 } });
      expect(textOf(run)).toContain('Unknown tool: next_page');
    }
    expect(textOf(await viewer.call('next_page', { page: 1 }))).toContain('Ulysses');
  });
});

test.each([
  [{ mimeTypes: ['text/html; profile=mcp-app'] }, true],
  [{}, true],
  [{ mimeTypes: ['text/uri-list'] }, false],
  [{ mimeTypes: [7] }, false],
  [null, false],
])('a client that declares %j sees app-only tools: %s', async (settings, sees) => {
  const site = await FASTIFY.start({ server: createServer() });
  const client = await site.connect({ capabilities: { extensions: { [APPS]: settings } } });
  expect((await names(client)).includes('next_page')).toBe(sees);
});

test('what depends on the client or the caller is never cached publicly', async () => {
  const server = serverOf({ cache: PUBLIC }).tool('a', { view: chart({ cache: PUBLIC }) }, ok);
  const [client] = await clientsOf(server);
  const requests = [['tools/list'], ['resources/list'], ['resources/read', { uri: URI }]];
  const scopes = () =>
    Promise.all(requests.map(async (request) => (await client.result(...request)).cacheScope));
  expect(await scopes()).toEqual(['public', 'public', 'public']);
  server.addTool(defineTool('a', { view: chart({ cache: PUBLIC }), visibility: ['app'] }, ok));
  expect(await scopes()).toEqual(['private', 'public', 'public']);
  server.addTool(defineTool('a', { view: chart({ cache: PUBLIC }), visible: () => true }, ok));
  expect(await scopes()).toEqual(['private', 'private', 'private']);
});

test('a view is read by whoever may use one of its tools, in whichever section', async () => {
  const view = chart();
  const is = (subject) => (auth) => auth?.subject === subject;
  const server = serverOf()
    .tool('a', { view, visible: is('ann'), scopes: ['a'] }, ok)
    .tool('b', { view, visible: is('ann'), scopes: ['b'] }, ok)
    .include(serverOf().tool('c', { view, visible: is('cy') }, ok))
    .source('own', { key: (auth) => auth?.tenant }, () => [defineTool('d', { view }, ok)]);
  const site = await FASTIFY.start({ server, ...guarded() });
  async function outcome(caller) {
    const client = await site.connect({ headers: as(caller) });
    const read = client.send('resources/read', { uri: URI });
    const { result, error } = await read.reply();
    const { resources } = await client.result('resources/list');
    return [(await read.response).statusCode, result?.contents[0].text ?? error.code, resources.length];
  }
  expect(await outcome({ subject: 'ann', scopes: ['b'] })).toEqual([200, 'chart', 1]);
  expect(await outcome({ subject: 'ann' })).toEqual([403, -32600, 1]);
  expect(await outcome({ subject: 'ann', tenant: 'acme' })).toEqual([200, 'chart', 1]);
  expect(await outcome({ subject: 'cy' })).toEqual([200, 'chart', 1]);
  expect(await outcome({ subject: 'bo', scopes: ['a', 'b'] })).toEqual([200, -32602, 0]);
});

test('a view goes with its last tool, and only its readers hear of its changes', async () => {
  const view = chart();
  const server = serverOf()
    .tool('a', { view }, ok)
    .tool('b', { view, scopes: ['b'] }, ok);
  const [reader, other] = [
    await testClient(server, { auth: { subject: 'ann', scopes: ['b'] } }),
    await testClient(server),
  ];
  await server.disableTool('a');
  await expect(other.readResource(URI)).rejects.toThrow('insufficient_scope');
  await server.notifyResourceUpdated(URI);
  const updates = ({ notifications }) => notifications.filter(({ params }) => params?.uri === URI).length;
  expect([updates(reader), updates(other)]).toEqual([1, 0]);
  server.removeTool('b');
  await expect(reader.readResource(URI)).rejects.toThrow('not found');
  expect((await reader.request('resources/list')).resources).toEqual([]);
});

test('each key of a source has its own view', async () => {
  const server = serverOf().source('own', { key: (auth) => auth?.tenant }, (tenant) => [
    defineTool('a', { view: chart({}, () => tenant) }, ok),
  ]);
  expect(await htmlFor(server, { subject: 'ann', tenant: 'acme' })).toBe('acme');
  expect(await htmlFor(server, { subject: 'ann', tenant: 'zeta' })).toBe('zeta');
});

test("an included server's lifespan and middleware apply to its view", async () => {
  const seen = [];
  const child = serverOf({
    async *lifespan() {
      yield 'child';
    },
  })
    .tool('a', { view: chart({}, (ctx) => ctx.requestContext.lifespanContext) }, ok)
    .use((ctx, next) => (seen.push(ctx.requestContext.params.uri), next()));
  expect(await htmlFor(serverOf().include(child, { prefix: 'c' }))).toBe('child');
  expect(seen).toEqual([URI]);
});

test("a route's tool takes a view and a visibility", async () => {
  const [app, server, view] = [Fastify(), serverOf(), chart()];
  await app.register(routeTools, { server });
  app.get('/sales', { config: { mcp: { name: 'sales', view } } }, () => ({ total: 3 }));
  await app.ready();
  server.addTool(defineRouteTool('again', { app, route: 'GET /sales', view, visibility: ['app'] }));
  const [viewer, plain] = await clientsOf(server);
  expect([await names(viewer), await names(plain)]).toEqual([['sales', 'again'], ['sales']]);
  expect((await viewer.call('again')).structuredContent).toEqual({ total: 3 });
  expect(await htmlFor(server)).toBe('chart');
});

test("a user's own _meta.ui is kept beside ours", async () => {
  const _meta = { ui: { later: 1, visibility: ['model'] } };
  const client = await testClient(serverOf().tool('a', { view: chart({ _meta, domain: 'd' }), _meta }, ok));
  expect((await client.listTools()).tools[0]._meta.ui).toEqual({ ..._meta.ui, resourceUri: URI });
  expect((await client.readResource(URI)).contents[0]._meta.ui).toEqual({ ..._meta.ui, domain: 'd' });
});

test('HTML may come as the bytes of a file, but not as anything else', async () => {
  const serving = (value) => serverOf().tool('a', { view: chart({}, async () => value) }, ok);
  expect(await htmlFor(serving(Buffer.from('\uFEFF<p>é')))).toBe('<p>é');
  await expect(htmlFor(serving({ html: '' }))).rejects.toThrow('must give its HTML as a string');
});

describe('two different things under one URI', () => {
  const CLASH = 'serve different things under the URI "ui://shop/chart"';
  const withView = (name) => serverOf().tool(name, { view: chart() }, ok);

  test('throw at registration, whichever comes last, and change nothing', async () => {
    const [parent, child] = [withView('a'), serverOf()];
    parent.include(child);
    expect(() => parent.tool('b', { view: chart() }, ok)).toThrow(`Tool "b" and Tool "a" ${CLASH}`);
    expect(() => child.tool('b', { view: chart() }, ok)).toThrow(CLASH);
    expect(() => child.resource(URI, {}, ok)).toThrow(CLASH);
    expect(() => parent.include(withView('b'))).toThrow(CLASH);
    expect(() => serverOf().resource(URI, {}, ok).include(withView('b'))).toThrow(CLASH);
    parent.addTool(defineTool('a', { view: chart({}, () => 'new') }, ok));
    expect(await htmlFor(parent)).toBe('new');
    parent.removeTool('a');
    child.resource(URI, {}, ok);
  });

  test.each([
    ['within a source', serverOf, () => ['a', 'b'].map((name) => defineTool(name, { view: chart() }, ok))],
    ["with a source's tool", () => withView('a'), () => [defineTool('b', { view: chart() }, ok)]],
    ["with a source's resource", () => withView('a'), () => [defineResource(URI, {}, ok)]],
  ])('fail the list: %s', async (_name, make, load) => {
    const [client] = await clientsOf(make().source('own', { key: () => 'k' }, load));
    await expect(client.result('tools/list')).rejects.toThrow(CLASH);
  });
});

test.each([
  [() => defineView('https://shop.example/chart', {}, ok), 'begins with ui://'],
  [() => defineView('ui://shop/{id}', {}, ok), 'a fixed URI'],
  [() => defineView(URI, {}, '<p>'), 'a function that gives the HTML'],
  [() => chart({ scopes: ['a'] }), 'no option "scopes"'],
  [() => chart({ csp: { connectSrc: [] } }), 'no option "connectSrc"'],
  [() => chart({ csp: { connectDomains: 'https://a.example' } }), 'one origin in each string'],
  [() => chart({ csp: { resourceDomains: ['https://a.example; img-src *'] } }), 'one origin in each string'],
  [() => chart({ permissions: { camera: true } }), 'as in { camera: {} }'],
  [() => chart({ permissions: { clipboard: {} } }), 'no option "clipboard"'],
  [() => chart({ prefersBorder: 'no' }), 'true or false'],
  [() => defineTool('a', { view: URI }, ok), 'what defineView gives'],
  [() => defineTool('a', { visibility: 'app' }, ok), "visibility must be ['model'], ['app']"],
  [() => defineTool('a', { visibility: [] }, ok), 'visibility must be'],
])('a mistake throws at once: %#', (define, message) => {
  expect(define).toThrow(message);
});

test.each(ERAS)(
  'a test client that declares the extension calls an app-only tool: %s',
  async (protocolVersion) => {
    const client = await testClient(createServer(), { protocolVersion, extensions: { [APPS]: {} } });
    expect((await client.callTool('next_page', { page: 1 })).structuredContent.titles).toEqual(['Ulysses']);
  },
);
