import { once } from 'node:events';
import { isSuspension, McpServer } from 'mcp-mount';
import { describe, expect, onTestFinished, test } from 'vitest';
import { backendAt, DATABASES } from '@mcp-mount/test-support/backends';
import { z } from 'zod';
import { startRedis } from '@mcp-mount/test-support/redis';
import { startRedisCluster, startSentinel } from '@mcp-mount/test-support/redis-topologies';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { textOf } from '@mcp-mount/test-support/messages';
import { accept } from '@mcp-mount/test-support/task-client';
import { gate, HAS_REDIS, serve } from '@mcp-mount/test-support/task-sites';

/** A replica that only works: it is started, and has no mount. */
async function startWorker(addTools, database) {
  const server = new McpServer({ name: 'Tasks', logger: recordingLogger(), tasks: backendAt(database) });
  addTools(server);
  onTestFinished(() => server.close({ drainMs: 0 }));
  await server.start();
  return server;
}

function serveOnly(names, database, options) {
  const addTools = (mcp) =>
    names.forEach((name) => mcp.tool(name, { task: 'required' }, () => 'Ran on the wrong replica.'));
  return serve(addTools, { tasks: backendAt({ ...database, worker: false }), ...options });
}

const TOPOLOGIES = [
  ...DATABASES.map(({ name, startDatabase }) => ({
    name,
    start: async () => ({ url: (await startDatabase()).url }),
  })),
  ...(HAS_REDIS
    ? [
        { name: 'a Redis Cluster', start: async () => ({ client: (await startRedisCluster()).connect() }) },
        { name: 'Sentinel', start: async () => ({ client: (await startSentinel()).connect() }) },
      ]
    : []),
];

test.each(TOPOLOGIES)(
  'replicas that share only their tasks answer, notify and cancel for each other on $name',
  async ({ start }) => {
    const database = await start();
    const [resumed, aborted] = [gate(), gate()];
    const [one, two] = [await serveOnly(['ask'], database), await serveOnly(['ask'], database)];
    const taskId = await one.client.start('ask');
    const stream = await two.client.listen({ taskIds: [taskId] });
    const told = (status) => stream.inbox.take(({ params }) => params.status === status);

    await startWorker(
      (mcp) =>
        mcp.tool('ask', { task: 'required' }, async (_args, ctx) => {
          const { data } = await ctx.elicit('Name?', z.object({ name: z.string() }), { key: 'name' });
          resumed.open(data.name);
          await once(ctx.signal, 'abort');
          aborted.open(ctx.signal.reason.message);
        }),
      database,
    );
    await told('input_required');
    await two.client.update(taskId, { name: accept({ name: 'Ada' }) });
    expect(await resumed).toBe('Ada');
    await one.client.cancel(taskId);
    expect(await aborted).toBe('The task was cancelled.');
    await told('cancelled');
  },
);

describe.skipIf(!HAS_REDIS)('replicas that share only their tasks', () => {
  test('hand a task over at its next step, with no abort and no step repeated', async () => {
    const database = { url: (await startRedis()).url, lockMs: 3_600_000 };
    const events = [];
    const [began, finish] = [gate(), gate()];
    const addTool = (replica) => (mcp) =>
      mcp.tool('print', { task: 'required' }, async (_args, ctx) => {
        const step = (key) => ctx.step(key, () => events.push(`${replica}: ${key}`));
        try {
          await ctx.step('typeset', async () => {
            began.open();
            await finish;
            await step('proofread');
          });
          await step('bind');
        } catch (error) {
          events.push(`${replica}: suspension ${isSuspension(error)}, aborted ${ctx.signal.aborted}`);
        }
        return replica;
      });
    const { client } = await serveOnly(['print'], database);
    const old = await startWorker(addTool('old'), database);
    const taskId = await client.start('print');
    await began;
    await startWorker(addTool('new'), database);

    const closed = old.close({ drainMs: 3_600_000 });
    finish.open();
    await closed;
    expect(textOf((await client.ended(taskId)).result)).toBe('new');
    expect(events).toEqual(['old: proofread', 'old: suspension true, aborted false', 'new: bind']);
  });

  test('hand a task over at once between steps, and let its handler clean up', async () => {
    const database = { url: (await startRedis()).url, lockMs: 3_600_000 };
    const events = [];
    const [stepped, cleaned] = [gate(), gate()];
    const addTool = (replica) => (mcp) =>
      mcp.tool('watch', { task: 'required' }, async (_args, ctx) => {
        await ctx.step('order', () => events.push(`${replica}: order`));
        if (replica === 'new') return replica;
        stepped.open();
        await once(ctx.signal, 'abort');
        events.push(await cleaned);
        return 'half done';
      });
    const { client } = await serveOnly(['watch'], database);
    const old = await startWorker(addTool('old'), database);
    const taskId = await client.start('watch');
    await stepped;
    await startWorker(addTool('new'), database);

    const closed = old.close({ drainMs: 3_600_000 }).then(() => events.push('old: closed'));
    expect(textOf((await client.ended(taskId)).result)).toBe('new');
    cleaned.open('old: cleaned');
    await closed;
    expect(events).toEqual(['old: order', 'old: cleaned', 'old: closed']);
  });

  test('hand over a task that retries its step on every throw', async () => {
    const database = { url: (await startRedis()).url };
    const [began, draining] = [gate(), gate()];
    const addTool = (replica) => (mcp) =>
      mcp.tool('insist', { task: 'required', replay: true }, async (_args, ctx) => {
        began.open();
        await draining;
        let value;
        while (!value) value = await ctx.step('once', () => replica).catch(() => undefined);
        return value;
      });
    const { client } = await serveOnly(['insist'], database);
    const old = await startWorker(addTool('old'), database);
    const taskId = await client.start('insist');
    await began;
    const closed = old.close({ drainMs: 3_600_000 });
    draining.open();
    await closed;
    await startWorker(addTool('new'), database);
    expect(textOf((await client.ended(taskId)).result)).toBe('new');
  });

  test.each(DATABASES)('hand a task over any number of times on $name', async ({ startDatabase }) => {
    const database = { url: (await startDatabase()).url };
    const { client } = await serveOnly(['wait'], database);
    const taskId = await client.start('wait');
    for (let deploy = 0; deploy < 5; deploy++) {
      const began = gate();
      const worker = await startWorker(
        (mcp) => mcp.tool('wait', { task: 'required', replay: true }, () => (began.open(), gate())),
        database,
      );
      await began;
      await worker.close({ drainMs: 0 });
    }
    await startWorker((mcp) => mcp.tool('wait', { task: 'required' }, () => 'done'), database);
    expect((await client.ended(taskId)).status).toBe('completed');
  });
});
