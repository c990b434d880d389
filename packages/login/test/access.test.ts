import { defineTool, McpServer, toolResult } from 'mcp-mount';
import { redisBackend, redisTasks } from 'mcp-mount/redis';
import { toolSearch } from 'mcp-mount/search';
import { describe, expect, test, vi } from 'vitest';
import { bearer, createServer, outcomeOf } from '@mcp-mount/test-support/callers';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { CLIENT_INFO, ERAS, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { WITH_TASKS, withTaskMethods } from '@mcp-mount/test-support/task-client';
import { signIn } from '@mcp-mount/test-support/login/flow';
import { ADA, startShop } from '@mcp-mount/test-support/login/shop';

const READER = { scope: 'books:read' };

async function connect(shop, parameters, options) {
  const headers = bearer((await signIn(shop, parameters)).access_token);
  return shop.connect({ era: MODERN, headers, ...options });
}

const connectForTasks = async (shop, parameters) =>
  withTaskMethods(await connect(shop, parameters, { capabilities: WITH_TASKS }));

describe('a tool that is not read-only and names no scopes', () => {
  async function startWithTools(options) {
    const shop = await startShop({ server: { extensions: [toolSearch()] }, ...options });
    const remove = vi.fn(() => 'Removed.');
    const through = async (_args, ctx) => toolResult(await ctx.callTool('remove'));
    const stock = new McpServer({ name: 'Stock' });
    stock.tool('remove', {}, remove);
    shop.server.include(stock, { prefix: 'stock' });
    shop.server.source('own', { key: () => 'all' }, () => [defineTool('remove_own', {}, remove)]);
    shop.server.tool('remove', { annotations: { destructiveHint: true } }, remove);
    shop.server.tool('nest', { scopes: [] }, through);
    shop.server.tool('nest_later', { scopes: [], task: 'required' }, through);
    shop.server.tool('look', { annotations: { readOnlyHint: true } }, () => 'Seen.');
    shop.server.tool('wave', { scopes: [] }, () => 'Waved.');
    return { shop, remove };
  }

  test.each(ERAS)("needs all of the log-in's scopes, however a client of %s reaches it", async (era) => {
    const { shop, remove } = await startWithTools();
    const [reader, owner] = [await connect(shop, READER, { era }), await connect(shop, {}, { era })];
    const calls = [
      ...['remove', 'remove_own', 'stock_remove', 'nest'].map((name) => ({ name })),
      { name: 'call_tool', arguments: { name: 'remove' } },
    ];
    for (const call of calls) {
      expect([call, await outcomeOf(reader, 'tools/call', call)]).toMatchObject([
        call,
        { status: 403, challenge: expect.stringContaining('scope="books:read books:write"') },
      ]);
    }
    expect(remove).not.toHaveBeenCalled();
    for (const call of calls) expect(textOf(await owner.call(call.name, call.arguments))).toBe('Removed.');
  });

  test('publishes them in its securitySchemes', async () => {
    const { shop } = await startWithTools({ server: {} });
    const { tools } = await (await connect(shop, READER)).result('tools/list');
    const scopes = Object.fromEntries(
      tools.map(({ name, securitySchemes }) => [name, securitySchemes[0].scopes]),
    );
    expect(scopes).toMatchObject({ remove: ['books:read', 'books:write'], look: [], wave: [] });
  });

  test('needs them in a batch', async () => {
    const { shop, remove } = await startWithTools();
    const headers = bearer((await signIn(shop, READER)).access_token);
    const request = (id, method, params) => ({ jsonrpc: '2.0', id, method, params });
    const hello = { protocolVersion: '2025-03-26', capabilities: {}, clientInfo: CLIENT_INFO };
    const session = await fetchHttp(shop.url, { headers, body: request(0, 'initialize', hello) });
    const { body } = await fetchHttp(shop.url, {
      headers: { ...headers, 'mcp-session-id': session.headers['mcp-session-id'] },
      body: [request(1, 'tools/call', { name: 'remove' })],
    });
    expect(body).toMatchObject([{ error: { message: expect.stringContaining('insufficient_scope') } }]);
    expect(remove).not.toHaveBeenCalled();
  });

  test('needs them when a task calls it', async () => {
    const { shop, remove } = await startWithTools();
    const reader = await connectForTasks(shop, READER);
    expect(JSON.stringify(await reader.ended(await reader.start('nest_later')))).toContain(
      'insufficient_scope',
    );
    expect(remove).not.toHaveBeenCalled();
  });

  test('needs them of a caller who has not signed in', async () => {
    const { shop } = await startWithTools({ allowAnonymous: true });
    const client = await shop.connect({ era: MODERN });
    expect((await outcomeOf(client, 'tools/call', { name: 'remove' })).status).toBe(401);
    expect(textOf(await client.call('look'))).toBe('Seen.');
  });

  test('needs them of an API key', async () => {
    const { shop, remove } = await startWithTools({ verify: () => ({ ...ADA, scopes: ['books:read'] }) });
    const client = await shop.connect({ era: MODERN, headers: bearer('key') });
    expect((await outcomeOf(client, 'tools/call', { name: 'remove' })).status).toBe(403);
    expect(remove).not.toHaveBeenCalled();
  });

  test('differs from one that is read-only, names an empty list, or is ours', async () => {
    const reader = await connect((await startWithTools()).shop, READER);
    const results = [
      await reader.call('look'),
      await reader.call('wave'),
      await reader.call('call_tool', { name: 'wave' }),
    ];
    expect(results.map(textOf)).toEqual(['Seen.', 'Waved.', 'Waved.']);
    expect(textOf(await reader.call('call_tool', { name: 'missing' }))).toContain('Unknown tool');
  });

  test('needs nothing where the log-in has no scopes', async () => {
    const client = await connect((await startWithTools({ scopes: undefined })).shop);
    expect(textOf(await client.call('remove'))).toBe('Removed.');
  });
});

describe('a queued task', () => {
  const EXPORT = {
    task: 'required',
    scopes: ['books:write'],
    visible: (auth) => auth.claims.role === 'staff',
  };

  /** Queues a task of Ada's behind another. `finish` lets it have its turn, and gives how it ended. */
  async function queueTask(options) {
    const recheck = vi.fn((auth) => auth);
    const shop = await startShop({ recheck, server: { taskConcurrency: 1 }, ...options });
    const handler = vi.fn((_args, ctx) => JSON.stringify(ctx.auth.claims));
    let release;
    shop.server.tool('export', EXPORT, handler);
    shop.server.tool('block', { task: 'required' }, () => new Promise((resolve) => (release = resolve)));
    const clientId = (await signIn(shop)).client_id;
    const client = await connectForTasks(shop, { clientId });
    await client.start('block');
    await expect.poll(() => release).toBeDefined();
    const taskId = await client.start('export');
    async function finish() {
      const again = await connectForTasks(shop, { clientId });
      release('Done.');
      return again.ended(taskId);
    }
    return { shop, recheck, handler, finish };
  }

  test.each([
    ['its grant was revoked', ({ shop }) => shop.login.revoke(ADA)],
    ['recheck refuses its user', ({ recheck }) => recheck.mockReturnValueOnce(null)],
    ['its user has lost a scope', ({ recheck }) => recheck.mockReturnValueOnce({ ...ADA, scopes: [] })],
    ['its tool is now hidden', ({ recheck }) => recheck.mockReturnValueOnce({ ...ADA, claims: {} })],
  ])('does not begin if %s', async (_name, change) => {
    const queued = await queueTask();
    await change(queued);
    expect(await queued.finish()).toMatchObject({
      status: 'failed',
      error: { message: expect.stringContaining('no longer has access') },
    });
    expect(queued.handler).not.toHaveBeenCalled();
  });

  test('that has paused does not go on if its user has lost a scope', async () => {
    const recheck = vi.fn((auth) => auth);
    const shop = await startShop({ recheck });
    const exported = vi.fn();
    shop.server.tool('export', EXPORT, (_args, ctx) =>
      ctx.elicit('Sure?', { type: 'object', properties: {} }, { key: 'sure' }).then(exported),
    );
    const client = await connectForTasks(shop);
    const { taskId } = await client.asking(await client.start('export'));
    recheck.mockReturnValueOnce({ ...ADA, scopes: [] });
    await client.update(taskId, { sure: { action: 'accept', content: {} } });
    expect((await client.ended(taskId)).error.message).toContain('no longer has access');
    expect(exported).not.toHaveBeenCalled();
  });

  test('waits while recheck throws, and then runs with the claims that it gives', async () => {
    const { recheck, finish } = await queueTask();
    const claims = { role: 'staff', desk: 7 };
    recheck.mockRejectedValueOnce(new Error('The database is down.')).mockReturnValue({ ...ADA, claims });
    expect(JSON.parse(textOf((await finish()).result))).toEqual(claims);
  });

  test.skipIf(!programPath('redis-server'))(
    'of a revoked grant does not begin on a worker with no mount',
    async () => {
      const { url } = await startRedis();
      const shared = (worker) => ({ backend: redisBackend({ url }), tasks: redisTasks({ url, worker }) });
      const shop = await startShop({ server: shared(false) });
      const worker = createServer({ ...shared(true), logger: recordingLogger() });
      const handler = vi.fn(() => 'Exported.');
      for (const server of [shop.server, worker]) server.tool('export', EXPORT, handler);
      const clientId = (await signIn(shop)).client_id;
      const revoked = await (await connectForTasks(shop, { clientId })).start('export');
      await shop.login.revoke(ADA);
      const client = await connectForTasks(shop, { clientId });
      const allowed = await client.start('export');

      whenFinished(() => worker.close());
      await worker.start();
      const tasks = [await client.ended(revoked), await client.ended(allowed)];
      expect([tasks.map(({ status }) => status), handler.mock.calls.length]).toEqual([
        ['failed', 'completed'],
        1,
      ]);
    },
  );
});
