import { redisTasks } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { inspect } from '@mcp-mount/test-support/redis-topologies';
import { startRedis } from '@mcp-mount/test-support/redis';
import { BY_HEADER, gate, HAS_REDIS, serve } from '@mcp-mount/test-support/task-sites';

async function serveOnSmallRedis() {
  const redis = await startRedis(['--maxmemory', '12mb']);
  const [began, release] = [gate(), gate()];
  const input = z.object({ text: z.string().optional(), hasStep: z.boolean().optional() });
  async function work({ hasStep }, ctx) {
    began.open();
    await release;
    return hasStep ? ctx.step('only', () => 'x'.repeat(100_000)).then(() => 'done') : 'done';
  }
  const site = await serve((mcp) => mcp.tool('work', { input, task: 'required' }, work), {
    tasks: redisTasks({ url: redis.url }),
    taskConcurrency: 1,
  });
  return { client: site.client, store: inspect(redis), began, release };
}

describe.skipIf(!HAS_REDIS)('a Redis that is full', () => {
  test('of queued tasks refuses more, and has kept the room to run them', async () => {
    const { client, release } = await serveOnSmallRedis();
    const args = { text: 'x'.repeat(40_000), hasStep: true };
    const ids = [];
    let refusal;
    while (!refusal && ids.length < 400)
      await client.start('work', args).then(
        (taskId) => ids.push(taskId),
        (error) => (refusal = error),
      );
    expect(refusal).toMatchObject({ code: -32603, message: expect.stringContaining('nearly full') });
    expect(ids.length).toBeGreaterThan(100);

    release.open();
    expect((await client.ended(ids.at(-1))).status).toBe('completed');
  });

  test('still lets a task be cancelled, or end with a small result', async () => {
    const { client, store, began, release } = await serveOnSmallRedis();
    const [running, waiting] = [await client.start('work'), await client.start('work')];
    await began;
    await store.config('SET', 'maxmemory', '1');

    await client.cancel(waiting);
    expect((await client.get(waiting)).status).toBe('cancelled');
    release.open();
    expect((await client.ended(running)).status).toBe('completed');
  });
});

test.skipIf(!HAS_REDIS)(
  'the parts of maxmemory at which Redis refuses hold to within a hundredth',
  async () => {
    const redis = await startRedis();
    const store = inspect(redis);
    const form = { type: 'object', properties: { text: { type: 'string' } } };
    const { client: ada, connect } = await serve(
      (mcp) =>
        mcp
          .tool('large', { task: 'required' }, () => 'x'.repeat(15_000_000))
          .tool('ask', { task: 'required' }, (_args, ctx) =>
            ctx.elicit('Text?', form, { key: 'key' }).then(() => {}),
          ),
      { tasks: redisTasks({ url: redis.url }), mount: BY_HEADER },
    );
    const bob = await connect({ headers: { 'x-user': 'bob' } });
    await ada.ended(await ada.start('large'));
    const { taskId } = await ada.asking(await ada.start('ask'));
    const used = async () => Number(/used_memory:(\d+)/.exec(await store.info('memory'))[1]);
    // Redis keeps the buffer of a large command for some seconds.
    await expect.poll(used).toBeLessThan(25_000_000);

    async function whenUsed(part, attempt) {
      await store.config('SET', 'maxmemory', Math.round((await used()) / part));
      return attempt().then(
        () => 'accepted',
        (error) => error.message,
      );
    }
    const answer = () => ada.update(taskId, { key: { action: 'accept', content: { text: 'yes' } } });
    expect(await whenUsed(3 / 4 - 0.01, () => ada.start('ask'))).toBe('accepted');
    expect(await whenUsed(3 / 4 + 0.01, () => ada.start('ask'))).toContain("this caller's share of Redis");
    expect(await whenUsed(7 / 8 + 0.01, answer)).toContain("this caller's share of Redis");
    expect(await whenUsed(7 / 8 - 0.01, answer)).toBe('accepted');
    expect(await whenUsed(31 / 32 - 0.01, () => bob.start('ask'))).toBe('accepted');
    expect(await whenUsed(31 / 32 + 0.01, () => bob.start('ask'))).toContain('Redis is full');
  },
);
