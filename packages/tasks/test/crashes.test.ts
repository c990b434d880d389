import { redisTasks } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { DATABASES } from '@mcp-mount/test-support/backends';
import { textOf } from '@mcp-mount/test-support/messages';
import { startDeployment } from './support/replicas.js';
import { HAS_REDIS, serve } from '@mcp-mount/test-support/task-sites';

const SHORT_LOCKS = { lockMs: 1000 };

describe.each(DATABASES)('a task on $name whose worker', ({ startDatabase }) => {
  // The kill has the default lock, which is what the promise of 30 s is about. No lock runs out in the drain.
  test.each([
    { how: 'is killed', signal: 'SIGKILL', exit: [null, 'SIGKILL'], options: {} },
    { how: 'drains', signal: 'SIGTERM', exit: [0, null], options: { lockMs: 3_600_000 } },
  ])(
    '$how goes on elsewhere within 30 s, and repeats only the step under way',
    async ({ signal, exit, options }) => {
      const { start, entries } = await startDeployment(options, startDatabase);
      const begun = () => entries().filter(({ event }) => event === 'began');
      const first = await start('first', { hangs: true });
      const taskId = await first.client.start('sum', { n: 7 });
      await expect.poll(begun).toHaveLength(2);
      const { client } = await start('second');

      expect(await first.stop(signal)).toEqual(exit);
      await expect
        .poll(() => client.get(taskId), { timeout: 30_000, interval: 50 })
        .toMatchObject({ status: 'completed', result: { content: [{ text: '42' }] } });
      expect(begun().map(({ replica, step }) => `${replica} ${step}`)).toEqual([
        'first 1',
        'first 2',
        'second 2',
        'second 3',
      ]);
      expect(begun()[2].idempotencyKey).toBe(begun()[1].idempotencyKey);
    },
  );

  test('freezes goes on elsewhere, and is not changed when that worker wakes', async () => {
    const { start, entries } = await startDeployment(SHORT_LOCKS, startDatabase);
    const frozen = await start('frozen', { hangs: true });
    const taskId = await frozen.client.start('sum', { n: 7 });
    await expect.poll(entries).toHaveLength(3);
    frozen.child.kill('SIGSTOP');
    const { client } = await start('second');
    const task = await client.ended(taskId);
    expect(textOf(task.result)).toBe('42');

    frozen.child.kill('SIGCONT');
    await expect.poll(entries).toContainEqual({ replica: 'frozen', event: 'aborted' });
    expect(await client.get(taskId)).toEqual(task);
  });
});

describe.skipIf(!HAS_REDIS)('a task whose worker', () => {
  test('keeps dying of it ends as failed, and those that died beside it complete', async () => {
    const { database, launch, entries } = await startDeployment(SHORT_LOCKS);
    const addTools = (mcp) =>
      ['deadly', 'harmless'].forEach((name) => mcp.tool(name, { task: 'required' }, () => {}));
    const { client } = await serve(addTools, { tasks: redisTasks({ url: database.url, worker: false }) });
    const ids = [await client.start('deadly'), await client.start('harmless')];

    const endings = Promise.all(ids.map(client.ended));
    let tasks;
    while (!tasks) tasks = await Promise.race([endings, launch('worker').exited.then(() => undefined)]);

    expect(tasks[0]).toMatchObject({
      status: 'failed',
      error: { code: -32603, message: expect.stringContaining('died 4 times') },
    });
    expect(entries().filter(({ event }) => event === 'deadly')).toHaveLength(4);
    expect(textOf(tasks[1].result)).toBe('survived');
  }, 120_000);
});

test.skipIf(!HAS_REDIS)(
  '200 tasks on two replicas all complete while one is killed five times',
  async () => {
    const { start, launch, entries } = await startDeployment({ lockMs: 3000 });
    const steady = await start('steady', { taskConcurrency: 10 });
    const numbers = Array.from({ length: 200 }, (_, n) => n);
    const ids = [];

    for (let life = 0; life < 5; life++) {
      const name = `victim ${life}`;
      // Without `replay`, a kill just before a task's first step would interrupt it.
      const victim = await start(name, { taskConcurrency: 20, replay: true });
      const batch = numbers.slice(life * 40, (life + 1) * 40);
      ids.push(
        ...(await Promise.all(
          batch.map((n) => [steady, victim][n % 2].client.start('sum', { n, stepMs: 100 })),
        )),
      );
      await expect
        .poll(() => entries().some(({ replica, step }) => replica === name && step === 2))
        .toBe(true);
      await victim.stop('SIGKILL');
    }
    launch('survivor');

    const results = [];
    for (const taskId of ids) results.push(textOf((await steady.client.ended(taskId)).result));
    expect(results).toEqual(numbers.map((n) => String(6 * n)));

    const finished = new Set();
    let begun = 0;
    for (const { event, n, step } of entries()) {
      if (event === 'finished') finished.add(`${n} ${step}`);
      else expect(finished.has(`${n} ${step}`), `step ${step} of task ${n} was repeated`).toBe(false);
      if (event === 'began') begun++;
    }
    expect(begun, 'the kills interrupted steps').toBeGreaterThan(600);
  },
  180_000,
);
