import Fastify from 'fastify';
import { defineTool, McpServer, memoryBackend } from 'mcp-mount';
import { mcpPlugin } from 'mcp-mount/fastify';
import { redisBackend, redisTasks } from 'mcp-mount/redis';
import { describe, expect, onTestFinished, test } from 'vitest';
import { textOf } from '@mcp-mount/test-support/messages';
import { startRedis } from '@mcp-mount/test-support/redis';
import { inspect } from '@mcp-mount/test-support/redis-topologies';
import { HAS_REDIS, serve } from '@mcp-mount/test-support/task-sites';

const exportOn = (replica) => defineTool('export', { task: 'required' }, () => `exported on ${replica}`);
const registered = (replica) => (mcp) => void mcp.addTool(exportOn(replica));
const fromSource = (replica) => (mcp) => mcp.source('own', { key: () => 'all' }, () => [exportOn(replica)]);
const textAtEnd = async (client, taskId) => textOf((await client.ended(taskId)).result);

describe.skipIf(!HAS_REDIS)("tasks use the server's backend", () => {
  async function startFleet() {
    const redis = await startRedis();
    const { url } = redis;
    return {
      url,
      store: inspect(redis),
      front: (addTools, options) =>
        serve(addTools, { backend: redisBackend({ url, worker: false }), ...options }),
      async worker(addTools, options) {
        const server = new McpServer({ name: 'Tasks', backend: redisBackend({ url }), ...options });
        addTools(server);
        await server.start();
        onTestFinished(() => server.close());
        return server;
      },
    };
  }

  test('so that any replica answers for them, and a worker runs them', async () => {
    const { front, worker } = await startFleet();
    const [a, b] = [await front(registered('A')), await front(registered('B'))];
    await worker(registered('C'));
    expect(await textAtEnd(b.client, await a.client.start('export'))).toBe('exported on C');
  });

  test("whose queue opens for a source's tool on its first use, on workers of now and of later", async () => {
    const { front, worker, store } = await startFleet();
    const [{ client }, early] = [await front(fromSource('A')), await worker(fromSource('B'))];
    await client.result('tools/list');
    expect(await store.keys('*queue*')).toEqual([]);
    expect(await textAtEnd(client, await client.start('export'))).toBe('exported on B');

    await early.close();
    const taskId = await client.start('export');
    await worker(fromSource('C'));
    expect(await textAtEnd(client, taskId)).toBe('exported on C');
  });

  test('whose queue opens for a tool that is added after the start', async () => {
    const { url } = await startFleet();
    const { client, server } = await serve(() => {}, { backend: redisBackend({ url }) });
    await server.addTool(exportOn('A'));
    expect(await textAtEnd(client, await client.start('export'))).toBe('exported on A');
  });

  test('whose queue opens for a tool that a Fastify app adds after its mount, before the app serves', async () => {
    const { url } = await startRedis(['--maxmemory', '100mb', '--maxmemory-policy', 'volatile-lru']);
    const server = new McpServer({ name: 'Tasks', backend: redisBackend({ url }) });
    const app = Fastify();
    onTestFinished(() => app.close());
    await app.register(mcpPlugin, { server });
    registered('A')(server);
    await expect(app.ready()).rejects.toThrow('allowEviction');
  });

  test('also those that redisTasks has stored in the same Redis', async () => {
    const { url, worker } = await startFleet();
    const { client } = await serve(registered('A'), { tasks: redisTasks({ url, worker: false }) });
    await worker(registered('B'));
    expect(await textAtEnd(client, await client.start('export'))).toBe('exported on B');
  });

  test('unless they are given the memory backend', async () => {
    const { front, store } = await startFleet();
    const { client } = await front(registered('A'), { tasks: memoryBackend() });
    expect(await textAtEnd(client, await client.start('export'))).toBe('exported on A');
    expect(await store.keys('*task*')).toEqual([]);
  });

  test('and wait for a worker that has the secret which sealed them', async () => {
    const { front, worker } = await startFleet();
    const [old, next] = ['a', 'b'].map((letter) => letter.repeat(32));
    const { client } = await front(registered('A'), { secrets: [old] });
    const warnings = [];
    const logger = { debug() {}, info() {}, error() {}, warn: (_fields, message) => warnings.push(message) };
    await worker(registered('B'), { secrets: [next], logger });
    const taskId = await client.start('export');
    await expect
      .poll(() => warnings)
      .toEqual([expect.stringContaining('Give every replica the same secrets')]);
    await worker(registered('C'), { secrets: [next, old] });
    expect(await textAtEnd(client, taskId)).toBe('exported on C');
  });
});
