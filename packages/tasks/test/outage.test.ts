import { McpServer } from 'mcp-mount';
import { redisTasks } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { textOf } from '@mcp-mount/test-support/messages';
import { freePort } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { startDeployment } from './support/replicas.js';
import { gate, HAS_REDIS, serve } from '@mcp-mount/test-support/task-sites';

const FAULTS = [
  { fault: 'is down', begin: (redis) => redis.stop(), end: (redis) => redis.start() },
  {
    fault: 'does not answer',
    begin: (redis) => redis.program.child.kill('SIGSTOP'),
    end: (redis) => redis.program.child.kill('SIGCONT'),
  },
];

describe.skipIf(!HAS_REDIS).each(FAULTS)('while Redis $fault', ({ begin, end }) => {
  test('creating a task is refused, other calls go on, and running tasks lose nothing', async () => {
    const redis = await startRedis(['--appendonly', 'yes', '--appendfsync', 'always']);
    const [began, finish] = [gate(), gate()];
    const effects = [];
    const { client } = await serve(
      (mcp) =>
        mcp
          .tool('plain', {}, () => 'plain')
          .tool('quick', { task: 'required' }, () => void effects.push('quick'))
          .tool('slow', { task: 'required' }, (_args, ctx) =>
            ctx.step('charge', () => {
              effects.push('charge');
              began.open();
              return finish;
            }),
          ),
      { tasks: redisTasks({ url: redis.url }) },
    );
    const taskId = await client.start('slow');
    const stream = await client.listen({ taskIds: [taskId] });
    await began;

    await begin(redis);
    const refusal = { code: -32603, message: expect.stringContaining('needs Redis, which is unavailable') };
    await expect(client.call('quick')).rejects.toMatchObject(refusal);
    finish.open('charged');
    await expect(client.get(taskId)).rejects.toMatchObject(refusal);
    expect(textOf(await client.call('plain'))).toBe('plain');

    await end(redis);
    const { params } = await stream.inbox.take((message) => message.params.status === 'completed');
    expect(textOf(params.result)).toBe('charged');
    await client.ended(await client.start('quick'));
    expect(effects).toEqual(['charge', 'quick']);
  });
});

test.skipIf(!HAS_REDIS)(
  'while Redis does not answer, a replica with a running task can still drain and exit',
  async () => {
    const { database: redis, start, entries } = await startDeployment();
    const replica = await start('only', { hangs: true });
    await replica.client.start('sum', { n: 1 });
    await expect.poll(entries).toHaveLength(3);
    redis.program.child.kill('SIGSTOP');
    expect(await replica.stop('SIGTERM')).toEqual([0, null]);
  },
);

test.skipIf(!HAS_REDIS)('when Redis returns empty, running tasks are aborted and new ones run', async () => {
  const redis = await startRedis();
  const signals = [];
  const { client } = await serve(
    (mcp) =>
      mcp.tool('wait', { task: 'required' }, (_args, { signal }) =>
        signals.push(signal) === 1 ? gate() : 'done',
      ),
    { tasks: redisTasks({ url: redis.url }) },
  );
  const taskId = await client.start('wait');
  await expect.poll(() => signals).toHaveLength(1);
  await redis.stop();
  await redis.start();

  await expect.poll(() => signals[0].aborted).toBe(true);
  await expect(client.get(taskId)).rejects.toThrow('Task not found');
  expect(textOf((await client.ended(await client.start('wait'))).result)).toBe('done');
});

test('a Redis that cannot be reached fails the start, without its password', async () => {
  const port = await freePort();
  const server = new McpServer({
    name: 'Tasks',
    tasks: redisTasks({ url: `redis://:hunter2@127.0.0.1:${port}` }),
  });
  const { message } = await server.start().catch((error) => error);
  expect(message).toContain(`redisTasks could not use Redis at 127.0.0.1:${port}`);
  expect(message).not.toContain('hunter2');
});
