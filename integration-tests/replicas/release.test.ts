import { describe, expect, test } from 'vitest';
import { LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { HAS_RELEASE, onRelease } from '@mcp-mount/test-support/release';
import {
  connectForTasks,
  connectTo,
  heardBeforeEnd,
  nextRound,
  spawnReplica,
  switchesOf,
} from '@mcp-mount/test-support/fleet/fleet';
import { inspect } from '@mcp-mount/test-support/redis-topologies';

async function startBoth(tasks, byHeader) {
  const redis = await startRedis();
  const [main] = await onRelease(
    ['replica-main.js', 'shop.js'].map(
      (name) => new URL(`../../test-support/src/fleet/${name}`, import.meta.url),
    ),
  );
  const settings = { url: redis.url, tasks, byHeader, taskConcurrency: 2 };
  const [old, current] = await Promise.all([
    spawnReplica('old', 'fastify', settings, [main]),
    spawnReplica('current', 'express', settings),
  ]);
  return { redis, old, current };
}

describe.skipIf(!programPath('redis-server') || !HAS_RELEASE)(
  'a replica of 0.1.0 beside a current one',
  () => {
    test('shares switches, sessions, notices and steps with it, both ways', async () => {
      const { redis, old, current } = await startBoth();
      for (const [from, to, on] of [
        [old, current, true],
        [current, old, false],
      ]) {
        const modern = await connectTo(from);
        await modern.call('switch', { name: 'sale', on });
        expect((await switchesOf(to)).sale).toBe(on);

        const legacy = await connectTo(from, LEGACY);
        for (const uri of ['book://1', 'book://end']) await legacy.result('resources/subscribe', { uri });
        const stream = await legacy.on(to).openSessionStream();
        for (const id of [1, 'end']) await modern.call('touch', { uri: `book://${id}` });
        expect(await heardBeforeEnd(stream)).toEqual(['book://1']);

        const asked = await modern.call('pack');
        for (const replica of [from, to]) await nextRound(modern.on(replica), 'pack', asked);
      }
      expect([old.count('step box 1'), current.count('step box 1')]).toEqual([1, 1]);

      // Neither repeats a step whose value was lost.
      const store = inspect(redis);
      const client = await connectTo(current);
      const asked = await client.call('pack');
      await nextRound(client, 'pack', asked);
      for (const key of await store.keys('*:steps:*')) await store.hset(key, 'box 1', '!v1:lost');
      await expect(nextRound(client, 'pack', asked)).rejects.toThrow('its value could not be stored');
      expect((await nextRound(client.on(old), 'pack', asked)).isError).toBe(true);
      expect([old.count('step box 1'), current.count('step box 1')]).toEqual([1, 2]);
    });

    test("runs a task that counts towards its caller's share, and the other way round", async () => {
      const { old, current } = await startBoth({}, true);
      const ada = (replica) => Object.assign(connectForTasks(replica), { headers: { 'x-user': 'ada' } });
      // Two tasks fill a worker, so each runs two of the four that one replica makes.
      for (const [maker, reader] of [
        [current, old],
        [old, current],
      ]) {
        const ids = [];
        while (ids.length < 4) ids.push(await ada(maker).start('pack_later', { steps: 2, ms: 1000 }));
        const results = new Set();
        for (const taskId of ids) results.add(textOf((await ada(reader).ended(taskId)).result));
        expect(results).toEqual(new Set(['packed on old', 'packed on current']));
      }
    });

    test.each(['old', 'current'])(
      'respects its locks, and the tasks of the %s one go on when that is killed',
      async (name) => {
        const { old, current } = await startBoth({ lockMs: 1500 });
        const [victim, survivor] = name === 'old' ? [old, current] : [current, old];
        const ids = [];
        for (const replica of [old, current, old, current])
          ids.push(await connectForTasks(replica).start('pack_later', { steps: 2, ms: 2500 }));
        for (const replica of [old, current]) await expect.poll(() => replica.count('step box 2')).toBe(2);
        await victim.stop();

        const client = connectForTasks(survivor);
        for (const taskId of ids) expect((await client.ended(taskId)).status).toBe('completed');
        expect(['step box 1', 'step box 2', 'aborted'].map(survivor.count)).toEqual([2, 4, 0]);
      },
    );
  },
);
