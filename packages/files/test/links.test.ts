import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { defineTool, McpServer, memoryBackend } from 'mcp-mount';
import { downloadLink } from 'mcp-mount/files';
import { appLogin } from 'mcp-mount/login';
import { mcpCaller } from 'mcp-mount/routes';
import pinoHttp from 'pino-http';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { backendAt, DATABASES } from '@mcp-mount/test-support/backends';
import { as, bearer, guarded, SECRETS } from '@mcp-mount/test-support/callers';
import { EXPRESS } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { mirroredHeaders, modernRequest } from '@mcp-mount/test-support/messages';
import { Budget, CONNECT, MemoryBackend } from '@mcp-mount/core';
import { signIn } from '@mcp-mount/test-support/login/flow';
import { identify, loginUrl, SCOPES } from '@mcp-mount/test-support/login/shop';
import { attachRoute, formOf, post, startSite, statusOf } from './support/site.js';

const KEYS = { auth: { verify: guarded().auth.verify } };
const ADA = { headers: as({ subject: 'ada' }) };

/** `guards` go on the tools `export` and `get`, and `resource` on what the second links to. */
function tracker({ guards, resource } = {}) {
  return (app, mcp) => {
    const headers = (ctx) => ({ 'x-token': ctx.headers.get('authorization') });
    app.get(
      '/export',
      { config: { mcp: { name: 'export', download: true, headers, ...guards } } },
      (request) => ({
        caller: mcpCaller(request),
        token: request.headers['x-token'],
      }),
    );
    attachRoute(app, guards);
    mcp.resource('report://mine', { ...resource }, (_variables, ctx) => `For ${ctx.auth?.subject}`);
    mcp.tool('get', { ...guards }, (_args, ctx) => downloadLink(ctx, 'report://mine'));
  };
}

const at = (site, url) => `${site.url}/files/${url.split('/').at(-1)}`;

async function storeOf(backend) {
  const user = { serverName: 'Tracker', log: console, onMessage() {}, onRecovered() {} };
  const store = await backend[CONNECT](user);
  onTestFinished(() => store.close());
  return store;
}

test.each(DATABASES)(
  'on $name a link works on any replica, and an upload on only one',
  async ({ startDatabase }) => {
    const { url } = await startDatabase();
    const start = () => startSite(tracker(), { server: { backend: backendAt({ url }) }, mount: KEYS });
    const [first, second] = [await start(), await start()];
    const exported = await (await fetch(at(second, await first.link('export', {}, ADA)))).json();
    expect(exported).toMatchObject({ caller: { subject: 'ada' }, token: ADA.headers.authorization });
    expect(await (await fetch(at(second, await first.link('get', {}, ADA)))).text()).toBe('For ada');

    const upload = await first.link('attach', { id: '7' }, ADA);
    const responses = await Promise.all([first, second].map((site) => post(at(site, upload), formOf('x'))));
    expect(responses.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 410]);
  },
);

test.each(DATABASES)(
  'while $name is down, a tool that makes a link says to try again',
  async ({ startDatabase }) => {
    const database = await startDatabase();
    const site = await startSite(tracker(), {
      server: { backend: backendAt({ url: database.url }) },
      mount: KEYS,
    });
    await database.stop();
    const { isError, content } = await site.call('export', {}, ADA);
    expect(isError).toBe(true);
    expect(content[0].text).toContain('Try again shortly');
  },
);

test('a replica that shares no backend does not know a link, and its log says so once', async () => {
  const [first, second] = [await startSite(tracker()), await startSite(tracker())];
  const url = at(second, await first.link('get'));
  expect([await statusOf(url), await statusOf(url)]).toEqual([404, 404]);
  expect(second.logger.lines.filter(({ message }) => message.includes('link to a file'))).toMatchObject([
    { level: 'warn', message: expect.stringContaining('give the server a backend') },
  ]);
});

test("a failed transfer is logged without its caller's token", async () => {
  const site = await startSite(
    (_app, mcp) => {
      const fail = (_variables, ctx) =>
        Promise.reject(new Error(`Refused ${ctx.headers.get('authorization')}`));
      mcp.resource('report://mine', {}, fail);
      mcp.tool('get', {}, (_args, ctx) => downloadLink(ctx, 'report://mine'));
    },
    { mount: KEYS },
  );
  expect(await statusOf(await site.link('get', {}, ADA))).toBe(500);
  expect(site.logger.lines.at(-1).err.message).toBe('Refused Bearer [token]');
});

test('a link ends at ttlMs', async () => {
  const site = await startSite(tracker(), { ttlMs: 60_000 });
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  const urls = [await site.link('export'), await site.link('attach', { id: '7' })];
  vi.setSystemTime(Date.now() + 59_000);
  for (const url of urls) expect(await statusOf(url)).toBe(200);
  vi.setSystemTime(Date.now() + 2000);
  for (const url of urls) expect(await (await fetch(url)).text()).toContain('This link has expired');
  expect((await post(urls[1], formOf('x'))).status).toBe(404);
});

describe('each use checks the stored caller anew', () => {
  async function signedIn(options) {
    const user = { subject: 'ada', claims: { role: 'staff' } };
    const login = appLogin({ identify, loginUrl, scopes: SCOPES, recheck: () => user.fail?.() ?? user });
    const site = await startSite(tracker(options), { mount: { auth: login } });
    const tokens = await signIn({ url: site.url, resource: site.url }, { scope: 'books:read books:write' });
    const client = { headers: bearer(tokens.access_token) };
    const urls = [
      await site.link('get', {}, client),
      await site.link('export', {}, client),
      await site.link('attach', { id: '7' }, client),
    ];
    const statuses = () => Promise.all(urls.map((url) => statusOf(url)));
    expect(await statuses()).toEqual([200, 200, 200]);
    return { site, login, user, urls, statuses };
  }

  test('for the grant', async () => {
    const { login, urls, statuses } = await signedIn();
    await login.revoke({ subject: 'ada' });
    expect(await statuses()).toEqual([403, 403, 403]);
    expect((await post(urls[2], formOf('x'))).status).toBe(403);
  });

  test.each([
    ["the tool's scopes", { guards: { scopes: ['books:write'] } }, [403, 403, 403]],
    ["the tool's visible", { guards: { visible: (auth) => auth.claims.role === 'staff' } }, [403, 403, 403]],
    ['the scopes that a write takes by default', {}, [403, 200, 403]],
    [
      "the resource's scopes",
      { guards: { scopes: [] }, resource: { scopes: ['books:write'] } },
      [403, 200, 200],
    ],
    [
      "the resource's visible",
      { guards: { scopes: [] }, resource: { visible: (auth) => auth.claims.role === 'staff' } },
      [403, 200, 200],
    ],
  ])('for %s', async (_name, options, expected) => {
    const { user, statuses } = await signedIn(options);
    Object.assign(user, { scopes: ['books:read'], claims: { role: 'guest' } });
    expect(await statuses()).toEqual(expected);
  });

  test('and gives the route their claims of now', async () => {
    const { user, urls } = await signedIn();
    user.claims = { role: 'guest' };
    expect((await (await fetch(urls[1])).json()).caller.claims).toEqual({ role: 'guest' });
  });

  test('and asks them to try again while the app cannot tell', async () => {
    const { user, statuses } = await signedIn();
    user.fail = () => Promise.reject(new Error('The database has gone.'));
    expect(await statuses()).toEqual([503, 503, 503]);
    delete user.fail;
    expect(await statuses()).toEqual([200, 200, 200]);
  });
});

test('middleware, confirm and onCall apply when a link is made, and not when it is used', async () => {
  const seen = [];
  const guards = { confirm: () => void seen.push('confirm') };
  const site = await startSite(tracker({ guards }), {
    server: { onCall: ({ outcome }) => seen.push(outcome) },
  });
  site.server.use((ctx, next) => (ctx.tool && seen.push('middleware'), next()));
  const url = await site.link('attach', { id: '7' });
  expect((await post(url, formOf('x'))).status).toBe(200);
  expect(seen).toEqual(['middleware', 'confirm', 'ok']);
});

test("a task, a source's tool and an included server's tool can each give a link", async () => {
  const link = (_args, ctx) => downloadLink(ctx, 'report://mine');
  const site = await startSite(
    (app, mcp) => {
      tracker()(app, mcp);
      const child = new McpServer({ name: 'Child' });
      child.tool('get', {}, link);
      mcp.include(child, { prefix: 'child' });
      mcp.source('own', { key: (auth) => auth.subject }, () => [defineTool('sourced', {}, link)]);
      mcp.tool('later', { task: 'required' }, link);
    },
    { mount: KEYS },
  );
  const capabilities = { extensions: { 'io.modelcontextprotocol/tasks': {} } };
  const client = await site.connect({ ...ADA, capabilities });
  const { taskId } = (await client.request('tools/call', { name: 'later' })).result;
  const task = async () => (await client.request('tasks/get', { taskId })).result;
  await expect.poll(task).toMatchObject({ status: 'completed' });
  const urls = [
    (await task()).result.content[0].uri,
    await site.link('sourced', {}, ADA),
    await site.link('child_get', {}, ADA),
  ];
  for (const url of urls) expect(await (await fetch(url)).text()).toBe('For ada');
});

test("a link is below its tenant's own URL", async () => {
  const mount = { ...KEYS, path: '/t/:tenant/mcp', publicUrl: 'https://tracker.example/t/:tenant/mcp' };
  const site = await startSite(tracker(), { mount, server: { backend: memoryBackend() } });
  const body = modernRequest(1, 'tools/call', { name: 'get' });
  const headers = { ...mirroredHeaders(body), ...as({ subject: 'ada', tenant: 'acme' }) };
  const url = site.url.replace(':tenant', 'acme');
  const { uri } = (await fetchHttp(url, { body, headers })).body.result.content[0];
  expect(uri).toMatch(/^https:\/\/tracker.example\/t\/acme\/mcp\/files\//);
  expect(await (await fetch(at({ url }, uri))).text()).toBe('For ada');
});

test("links count towards their caller's quota", async () => {
  const backend = new MemoryBackend(new Budget(64 * 1024));
  const site = await startSite(tracker(), { server: { backend }, mount: KEYS });
  let result;
  for (let count = 0; count < 100 && !result?.isError; count++) result = await site.call('get', {}, ADA);
  expect(result.content[0].text).toContain('There is no room');
  expect(await statusOf(await site.link('get', {}, { headers: as({ subject: 'bob' }) }))).toBe(200);
});

test("no line of ours has the link, although the request's own logger would add it", async () => {
  let requestLog = '';
  const site = await startSite(
    (app, mcp) => {
      app.use(pinoHttp({ level: 'debug', autoLogging: false }, { write: (line) => (requestLog += line) }));
      mcp.resource('report://mine', {}, () => Promise.reject(new Error('The disk has failed.')));
      mcp.tool('get', {}, (_args, ctx) => downloadLink(ctx, 'report://mine'));
    },
    { host: EXPRESS, server: { logger: undefined } },
  );
  let ownLog = '';
  const stderr = vi.spyOn(process.stderr, 'write').mockImplementation((line) => Boolean((ownLog += line)));
  onTestFinished(() => stderr.mockRestore());
  const url = await site.link('get');
  expect(await statusOf(url)).toBe(500);
  await site.server.close();
  expect(await statusOf(url)).toBe(503);
  expect(ownLog).toContain('The disk has failed.');
  expect(requestLog).toContain('MCP request');
  expect(requestLog + ownLog).not.toContain(url.split('/').at(-1));
});

describe('the stored format', () => {
  const keyOf = (id) => `files:v1:${hash('sha256', id, 'base64url')}`;

  test('has neither the link nor its caller in the clear', async () => {
    const backend = memoryBackend();
    const site = await startSite(tracker(), { server: { backend }, mount: KEYS });
    const id = (await site.link('export', {}, ADA)).split('/').at(-1);
    const fields = await (await storeOf(backend)).read(keyOf(id));
    expect(Object.fromEntries(fields)).toEqual({
      state: 'open',
      link: expect.stringMatching(/^v1\.[\w-]+$/),
    });
  });

  test('of version 1 opens', async () => {
    const sample = JSON.parse(readFileSync(new URL('samples/links-v1.json', import.meta.url), 'utf8'));
    const backend = memoryBackend();
    const site = await startSite(tracker(), { server: { backend, secrets: SECRETS } });
    const store = await storeOf(backend);
    for (const { key, fields } of Object.values(sample))
      await store.update(key, { set: fields, ttlMs: 60_000 });
    const urlOf = (kind) => at(site, sample[kind].id);
    expect(await (await fetch(urlOf('resource'))).text()).toBe('For ada');
    expect(await (await fetch(urlOf('download'))).json()).toMatchObject({ token: ADA.headers.authorization });
    const { structuredContent } = await (await post(urlOf('upload'), formOf('x'))).json();
    expect(structuredContent).toMatchObject({ id: '7', subject: 'ada' });
    expect(await statusOf(urlOf('used'))).toBe(410);
  });
});
