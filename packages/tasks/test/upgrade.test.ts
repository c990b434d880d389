import { readFileSync } from 'node:fs';
import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { textOf } from '@mcp-mount/test-support/messages';
import { startRedis } from '@mcp-mount/test-support/redis';
import { inspect } from '@mcp-mount/test-support/redis-topologies';
import { accept } from '@mcp-mount/test-support/task-client';
import { BY_HEADER, HAS_REDIS, serve } from '@mcp-mount/test-support/task-sites';

// Each sample is all the keys of a Redis, but for BullMQ's stream of events, just after a replica was killed with
// five tasks of the tool below. There its step gave 12, and "Dune" was running. Never edit one: add another.
// `sealed` is the first format with a sealed call, a lease and a quota.

function addPrint(mcp) {
  const input = z.object({ title: z.string(), asks: z.boolean().optional(), hangs: z.boolean().optional() });
  mcp.tool('print', { input, task: 'required' }, async ({ title, asks }, ctx) => {
    const price = await ctx.step('price', () => 'a new price');
    if (asks) await ctx.elicit('Pay?', { type: 'object', properties: {} }, { key: 'pay' });
    return `${title} for ${price}`;
  });
}

describe.skipIf(!HAS_REDIS)('the tasks that a killed replica left in Redis', () => {
  test.each(['0.1.0', '0.2.0', 'sealed'])('all end, and repeat no finished step: %s', async (name) => {
    const { time, tasks, keys } = JSON.parse(
      readFileSync(new URL(`samples/${name}.json`, import.meta.url), 'utf8'),
    );
    vi.useFakeTimers({ toFake: ['Date'], now: time, shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());
    const redis = await startRedis();
    const store = inspect(redis);
    for (const [key, { command, args, ttlMs }] of Object.entries(keys)) {
      await store.call(command, key, ...args);
      // The dead replica's locks have nearly run out by the time that a new one starts.
      if (ttlMs) await store.pexpire(key, ttlMs < 15_000 ? 100 : ttlMs);
    }
    const { client } = await serve(addPrint, {
      backend: redisBackend({ url: redis.url, lockMs: 500 }),
      mount: BY_HEADER,
    });

    await client.update(tasks.asking, { pay: accept({}) });
    const texts = {};
    for (const [state, taskId] of Object.entries(tasks))
      texts[state] = textOf((await client.ended(taskId)).result);
    expect(texts).toEqual({
      completed: 'Emma for 12',
      asking: 'Ulysses for 12',
      answered: 'Middlemarch for 12',
      running: 'Dune for 12',
      waiting: 'Beloved for a new price',
    });
  });
});
