import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { textOf } from '@mcp-mount/test-support/messages';
import { startRedis } from '@mcp-mount/test-support/redis';
import { inspect } from '@mcp-mount/test-support/redis-topologies';
import { gate, HAS_REDIS, serve } from '@mcp-mount/test-support/task-sites';

const NAMESPACE = 'mcp-mount:v1:Tasks:';

async function startTask(handler, lockMs) {
  const redis = await startRedis();
  const addTool = (mcp) => mcp.tool('pack', { task: 'required' }, handler);
  const startReplica = () => serve(addTool, { backend: redisBackend({ url: redis.url, lockMs }) });
  const { client } = await startReplica();
  const taskId = await client.start('pack');
  return { client, taskId, startReplica, store: inspect(redis), key: `${NAMESPACE}task:${taskId}` };
}

describe.skipIf(!HAS_REDIS)('a run', () => {
  // No heartbeat comes in this time, so the run finds out only by what it tries to do.
  const LONG_LOCK_MS = 3_600_000;

  test.each([
    ['begins no step', (ctx, effects, thaw) => thaw.then(() => ctx.step('late', () => effects.push('step')))],
    ['stores no step', (ctx, _effects, thaw) => ctx.step('late', () => thaw.then(() => 'value'))],
    [
      'stores no progress',
      (ctx, _effects, thaw) => thaw.then(() => ctx.reportProgress(1, 2)).then(() => gate()),
    ],
    ['stores no question', (ctx, _effects, thaw) => thaw.then(() => ctx.listRoots())],
    ['stores no result', (_ctx, _effects, thaw) => thaw.then(() => 'done')],
  ])('that has lost its lease %s', async (_, work) => {
    const [began, thaw, effects] = [gate(), gate(), []];
    const { store, key, taskId } = await startTask((_args, ctx) => {
      setImmediate(() => began.open());
      return work(ctx, effects, thaw);
    }, LONG_LOCK_MS);
    await began;
    await store.ping();

    // This is what another worker writes when it takes over from one that is frozen.
    await store.hset(key, 'lease', 'of another run');
    const record = await store.hgetall(key);
    thaw.open();
    await expect.poll(() => store.exists(`${NAMESPACE}{tasks}:queue:${taskId}-0:lock`)).toBe(0);
    expect([await store.hgetall(key), effects]).toEqual([record, []]);
  });

  test('that is alive keeps its task when the queue gives the job to another worker', async () => {
    const [began, finish] = [gate(), gate()];
    let runs = 0;
    const { client, store, taskId, startReplica } = await startTask(
      () => (runs++, began.open(), finish),
      2000,
    );
    await began;
    await startReplica();
    await store.del(`${NAMESPACE}{tasks}:queue:${taskId}-0:lock`);
    await expect.poll(() => store.zcard(`${NAMESPACE}{tasks}:queue:delayed`)).toBe(1);

    finish.open('done');
    expect([textOf((await client.ended(taskId)).result), runs]).toEqual(['done', 1]);
    await expect.poll(() => store.keys(`*queue:${taskId}*`)).toEqual([]);
  });
});
