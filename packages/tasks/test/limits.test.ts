import { McpServer } from 'mcp-mount';
import { redisTasks } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { gate, STORES } from '@mcp-mount/test-support/task-sites';

describe.each(STORES)('tasks $name', ({ serve }) => {
  test('run taskConcurrency at a time, in order, and maxQueuedTasks wait', async () => {
    const started = [];
    const finish = gate();
    const { client } = await serve(
      (mcp) =>
        mcp.tool('wait', { input: z.object({ n: z.number() }), task: 'required' }, ({ n }) => {
          started.push(n);
          return finish;
        }),
      { taskConcurrency: 2, maxQueuedTasks: 3 },
    );
    const ids = [await client.start('wait', { n: 0 }), await client.start('wait', { n: 1 })];
    await expect.poll(() => started).toEqual([0, 1]);
    for (const n of [2, 3, 4]) ids.push(await client.start('wait', { n }));
    await expect(client.call('wait', { n: 5 })).rejects.toThrow(
      '3 tasks are waiting to run (maxQueuedTasks)',
    );

    // A task that is cancelled while it waits gives up its place, and never runs.
    await client.cancel(ids[3]);
    ids.push(await client.start('wait', { n: 6 }));
    expect(started).toEqual([0, 1]);
    finish.open();
    await Promise.all(ids.map(client.ended));
    expect(started).toEqual([0, 1, 2, 4, 6]);
  });

  test('do not overfill the queue in a burst', async () => {
    const { client } = await serve((mcp) => mcp.tool('wait', { task: 'required' }, () => gate()), {
      taskConcurrency: 1,
      maxQueuedTasks: 5,
    });
    const calls = await Promise.allSettled(Array.from({ length: 40 }, () => client.call('wait')));
    const accepted = calls.filter(({ status }) => status === 'fulfilled').length;
    expect(accepted).toBeGreaterThan(0);
    expect(accepted).toBeLessThanOrEqual(6);
  });
});

test.each([
  [true, "task must be 'optional', 'required' or"],
  [{ mode: 'always' }, "task must be 'optional', 'required' or"],
  [{ ttl: 1000 }, "task must be 'optional', 'required' or"],
  [{ ttlMs: 0 }, 'task.ttlMs is 0'],
  [{ ttlMs: 2 ** 31 }, 'which is 24 days'],
  [{ pollIntervalMs: 0.5 }, 'task.pollIntervalMs is 0.5'],
])('the task option %j is refused at registration', (task, message) => {
  expect(() => new McpServer({ name: 'Tasks' }).tool('slow', { task }, () => {})).toThrow(message);
});

test('mistakes in the options for all tasks are named', () => {
  const url = 'redis://127.0.0.1:1';
  expect(() => new McpServer({ name: 'Tasks', tasks: { url } })).toThrow('tasks must be a backend');
  expect(() => new McpServer({ name: 'Tasks', taskConcurrency: 0 })).toThrow('taskConcurrency is 0');
  expect(() => redisTasks({})).toThrow('redisTasks got neither url nor client');
  expect(() => redisTasks({ url, worker: 'false' })).toThrow('must be true or false');
  expect(() => redisTasks({ url, lockMS: 1000 })).toThrow('there is no option "lockMS"');
  expect(() => redisTasks({ url, lockMs: 10 })).toThrow('lockMs is 10');
});
