import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { defineTool, McpServer } from 'mcp-mount';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { MODERN, textOf } from '@mcp-mount/test-support/messages';
import { WITH_TASKS } from '@mcp-mount/test-support/task-client';
import { clientOf, deferred, serveTracker, testClient } from '@mcp-mount/test-support/tenants';
import { createServer, itemsOf } from '@mcp-mount/test-support/tenant-tracker.js';

const byTenant = { key: (auth) => auth?.tenant };
const toolOf = (name, text = name, options = {}) => defineTool(name, options, () => text);
const names = async (client) => (await client.listTools()).tools.map(({ name }) => name);
const said = async (client, name) => textOf(await client.callTool(name));

function useFakeTime() {
  vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
}

describe('a source', () => {
  test('loads a key once however many wait, with the lifespan and nothing of a request', async () => {
    const [gate, requests, seen] = [deferred(), new AsyncLocalStorage(), []];
    const mcp = new McpServer({
      name: 'Tracker',
      *lifespan() {
        yield { db: 'open' };
      },
    });
    mcp.source('custom', byTenant, (...args) => seen.push([...args, requests.getStore()]) && gate);
    const client = await clientOf(mcp, 'acme');
    const calls = Array.from({ length: 20 }, () => requests.run('a request', () => said(client, 'a')));
    gate.resolve([toolOf('a')]);
    expect(new Set(await Promise.all(calls))).toEqual(new Set(['a']));
    expect(seen).toEqual([['acme', { db: 'open' }, undefined]]);
  });

  test('yields to a registered namesake, whose use loads nothing', async () => {
    const mcp = createServer({ load: () => [toolOf('ping', 'from the source'), toolOf('other')] });
    const client = await clientOf(
      mcp.use((_ctx, next) => next()),
      'acme',
    );
    expect([await said(client, 'ping'), mcp.loads]).toEqual(['pong', []]);
    expect(await names(client)).toEqual(['ping', 'other']);
  });

  test('keeps a key for a minute, and a thousand keys', async () => {
    useFakeTime();
    let key = 'first';
    const mcp = createServer({ source: { key: () => key }, load: () => [] });
    const client = await clientOf(mcp);
    async function loadsOfFirst(others) {
      for (key of [...Array.from({ length: others }, (_, index) => `${others}-${index}`), 'first'])
        await names(client);
      return mcp.loads.filter((each) => each === 'first').length;
    }
    expect([await loadsOfFirst(0), await loadsOfFirst(999), await loadsOfFirst(1000)]).toEqual([1, 1, 2]);
    vi.advanceTimersByTime(59_999);
    expect(await loadsOfFirst(0)).toBe(2);
    vi.advanceTimersByTime(1);
    expect(await loadsOfFirst(0)).toBe(3);
  });

  test('frees a key when it expires, though nobody asks for it again', async () => {
    useFakeTime();
    let tool;
    const load = () => {
      const items = [toolOf('a')];
      tool = new WeakRef(items[0]);
      return items;
    };
    const isKept = async () => (await nextTurn(), globalThis.gc(), tool.deref() !== undefined);
    await names(await clientOf(createServer({ load, source: { ttlMs: 1000 } }), 'acme'));
    vi.advanceTimersByTime(999);
    expect(await isKept()).toBe(true);
    vi.advanceTimersByTime(1);
    expect(await isKept()).toBe(false);
  });

  test('gives up the oldest keys before they fill a small heap', async () => {
    const program = `
      import { defineTool, McpServer } from 'mcp-mount';
      import { createTestClient } from 'mcp-mount/testing';
      import { z } from 'zod';
      const mcp = new McpServer({ name: 'Tenants' });
      let loads = 0;
      mcp.source('own', { key: (auth) => auth.tenant }, (tenant) => {
        loads++;
        const input = () => z.object({ team: z.enum([tenant]), tags: z.array(z.string()).optional() });
        return Array.from({ length: 50 }, (_, index) => defineTool('t' + index, { input: input() }, () => ''));
      });
      for (const tenant of [...Array(200).keys(), 199])
        await (await createTestClient(mcp, { auth: { subject: '1', tenant } })).callTool('t0', { team: String(tenant) });
      console.log(loads);
      process.exit();`;
    const flags = ['--max-old-space-size=64', '--input-type=module', '-e', program];
    const { stdout } = await promisify(execFile)(process.execPath, flags, { cwd: import.meta.dirname });
    expect(stdout).toBe('200\n');
  });

  test('gives items that are guarded, paged and switched like any other', async () => {
    const load = () => [
      toolOf('hidden', '', { visible: () => false }),
      toolOf('scoped', '', { scopes: ['admin'] }),
      toolOf('off', 'on', { enabled: false }),
    ];
    const mcp = createServer({ load, pageSize: 1 });
    const client = await clientOf(mcp, 'acme');
    expect(await names(client)).toEqual(['ping', 'scoped']);
    expect(await said(client, 'hidden')).toBe('Unknown tool: hidden');
    await expect(client.callTool('scoped')).rejects.toThrow('insufficient_scope');
    await mcp.enableTool('off');
    expect([await said(client, 'off'), mcp.loads]).toEqual(['on', ['acme']]);
  });

  test.for([
    ['throws', () => Promise.reject(new Error('The password is hunter2.')), 'Internal error (reference'],
    ['gives no definitions', () => [{ name: 'a' }], 'must give an array of what defineTool'],
    ['gives a name twice', () => [toolOf('a'), toolOf('a')], 'Internal error (reference'],
  ])('that %s fails the request once, and is asked again by the next', async ([, load, message]) => {
    const logger = recordingLogger();
    const mcp = createServer({
      logger,
      load: (tenant) => (mcp.loads.length <= 2 ? load() : itemsOf(tenant)),
    });
    const client = await clientOf(
      mcp.use((_ctx, next) => next()),
      'acme',
    );
    expect(await said(client, 'echo')).toContain(message);
    await expect(client.listTools()).rejects.toThrow(message);
    expect(await names(client)).toContain('echo');
    expect(logger.lines.filter(({ level }) => level === 'error')).toHaveLength(2);
  });

  test('has ten seconds to load, and holds up only the requests that need it', async () => {
    useFakeTime();
    const mcp = createServer({ load: (tenant) => (tenant === 'acme' ? deferred() : itemsOf(tenant)) });
    const [acme, globex] = [await clientOf(mcp, 'acme'), await clientOf(mcp, 'globex')];
    let failure;
    const listing = acme.listTools().catch((error) => (failure = error));
    await vi.advanceTimersByTimeAsync(9999);
    expect([await said(acme, 'ping'), await names(globex), failure]).toEqual([
      'pong',
      ['ping', 'echo', 'create'],
      undefined,
    ]);
    await vi.advanceTimersByTimeAsync(1);
    expect((await listing).message).toBe('Source "custom" did not load within 10000 ms. Try again later.');
  });

  test('that is slow holds up a call, so that no unguarded namesake runs in its place', async () => {
    useFakeTime();
    const mcp = new McpServer({ name: 'Tracker' });
    const slow = deferred();
    mcp.source('own', byTenant, () => slow).source('shared', byTenant, () => [toolOf('refund')]);
    const refund = (await clientOf(mcp, 'acme')).callTool('refund').catch((error) => error.message);
    await vi.advanceTimersByTimeAsync(5000);
    slow.resolve([toolOf('refund', 'Refunded.', { scopes: ['admin'] })]);
    expect(await refund).toContain('insufficient_scope');
  });

  test.for([
    ['throws', byTenant, () => Promise.reject(new Error('Down.'))],
    ['has a key that throws', { key: (auth) => auth.claims.org.id }, () => []],
    ['has a key that rejects', { key: () => Promise.reject(new Error('Down.')) }, () => []],
  ])('that %s fails each lookup that would reach a later one', async ([, options, load]) => {
    const mcp = new McpServer({ name: 'Tracker', logger: recordingLogger() });
    mcp.source('broken', options, load).source('sound', byTenant, (tenant) => itemsOf(tenant));
    mcp.tool('relay', { task: 'required' }, async (_args, ctx) =>
      textOf(await ctx.callTool('echo', { severity: 1 })),
    );
    const client = await testClient(mcp, {
      auth: { subject: 'ann', tenant: 'acme' },
      extensions: WITH_TASKS.extensions,
    });
    expect(await client.callTool('echo', { severity: 1 })).toMatchObject({ isError: true });
    await expect(client.readResource('issue://1')).rejects.toThrow('(reference');
    await expect(client.getPrompt('triage', { name: 'a' })).rejects.toThrow('(reference');

    const { taskId } = await client.request('tools/call', { name: 'relay' });
    const result = async () => (await client.request('tasks/get', { taskId })).result;
    await expect.poll(result).toBeDefined();
    expect(textOf(await result())).toContain('(reference');
  });

  test('goes before a later one that has a namesake', async () => {
    const mcp = new McpServer({ name: 'Tracker' });
    for (const name of ['first', 'second']) mcp.source(name, byTenant, async () => [toolOf('a', name)]);
    const client = await clientOf(mcp, 'acme');
    expect([await said(client, 'a'), await names(client)]).toEqual(['first', ['a']]);
  });

  test('is refused at once if it has a mistake', async () => {
    const mcp = createServer();
    expect(() => mcp.source('a', {}, () => [])).toThrow('give a name, { key:');
    expect(() => mcp.source('a', { ...byTenant, ttl: 1 }, () => [])).toThrow('there is no option "ttl"');
    expect(() => mcp.source('custom', byTenant, () => [])).toThrow('already registered');
    await expect(mcp.reloadSource('costum')).rejects.toThrow('There is no source "costum"');
    await expect(mcp.reloadSource('custom', { id: 'acme' })).rejects.toThrow('must be text or a number');
  });
});

describe('a reload', () => {
  test('drops one key, or all', async () => {
    const mcp = createServer();
    const clients = [await clientOf(mcp, 'acme'), await clientOf(mcp, 'globex')];
    for (const key of ['nobody', 'globex', undefined]) {
      await mcp.reloadSource('custom', key);
      for (const client of clients) await names(client);
    }
    expect(mcp.loads).toEqual(['acme', 'globex', 'globex', 'acme', 'globex']);
  });

  test('discards a load that is under way, even for the request that began it', async () => {
    const old = deferred();
    const mcp = createServer({ load: () => (mcp.loads.length === 1 ? old : [toolOf('new')]) });
    const client = await clientOf(mcp, 'acme');
    const early = names(client);
    await expect.poll(() => mcp.loads).toHaveLength(1);
    await mcp.reloadSource('custom', 'acme');
    expect(await names(client)).toEqual(['ping', 'new']);
    old.resolve([toolOf('old')]);
    expect([await early, await names(client)]).toEqual([
      ['ping', 'new'],
      ['ping', 'new'],
    ]);
  });

  test('that comes during every load starves no request, and none gets items from before it was sent', async () => {
    let edition = 0;
    const mcp = createServer({
      async load() {
        const read = edition++;
        await mcp.reloadSource('custom', 'acme');
        return [toolOf('a', String(read)), toolOf(`edition_${read}`)];
      },
    });
    const client = await clientOf(mcp, 'acme');
    expect([await said(client, 'a'), await said(client, 'a'), await names(client)]).toEqual([
      '0',
      '1',
      ['ping', 'a', 'edition_3'],
    ]);
  });

  describe('beside many streams', () => {
    const OTHERS = 300;
    const TOOLS_CHANGED = 'notifications/tools/list_changed';

    async function serve(key) {
      const site = await serveTracker({ host: FASTIFY, era: MODERN }, { source: { key } });
      const listen = async (tenant) => (await site.join(tenant)).listen({ toolsListChanged: true });
      const others = await Promise.all(
        Array.from({ length: OTHERS }, (_, index) => listen(`other-${index}`)),
      );
      return { server: site.server, listen, others };
    }

    test("looks only at its own key's, also at one that has opened since the last", async () => {
      const key = vi.fn((auth) => auth.tenant);
      const { server, listen, others } = await serve(key);
      await server.reloadSource('custom', 'acme');
      const { inbox } = await listen('acme');

      key.mockClear();
      for (let count = 0; count < 20; count++) await server.reloadSource('custom', 'acme');
      expect(key.mock.calls.map(([{ tenant }]) => tenant)).toEqual(Array(20).fill('acme'));
      await inbox.take(TOOLS_CHANGED);
      await server.notifyToolsChanged({ tenant: 'other-0' });
      await others[0].inbox.take(TOOLS_CHANGED);
      expect(
        others.filter((each) => each.inbox.messages.some(({ method }) => method === TOOLS_CHANGED)),
      ).toEqual([others[0]]);
    });

    test('of each tenant in a loop reaches every stream', async () => {
      const { server, others } = await serve((auth) => auth.tenant);
      for (const index of others.keys()) await server.reloadSource('custom', `other-${index}`);
      expect(await Promise.all(others.map(({ inbox }) => inbox.take(TOOLS_CHANGED)))).toHaveLength(OTHERS);
    });

    test('reaches one whose caller has got that key since it opened', async () => {
      const plans = new Map();
      const { server, listen } = await serve((auth) => plans.get(auth.tenant) ?? 'free');
      const { inbox } = await listen('acme');
      await server.reloadSource('custom', 'pro');
      plans.set('acme', 'pro');
      await server.reloadSource('custom', 'pro');
      expect(await inbox.take(TOOLS_CHANGED)).toBeDefined();
    });
  });

  test('reaches a list that is waiting for another source', async () => {
    const slow = deferred();
    const mcp = createServer({ load: () => [toolOf(`edition_${mcp.loads.length}`)] }).source(
      'slow',
      byTenant,
      () => slow,
    );
    const listing = names(await clientOf(mcp, 'acme'));
    await expect.poll(() => mcp.loads).toHaveLength(1);
    await mcp.reloadSource('custom');
    slow.resolve([]);
    expect(await listing).toEqual(['ping', 'edition_2']);
  });
});
