import { setTimeout as delay } from 'node:timers/promises';
import { redisTasks } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { DATABASES } from '@mcp-mount/test-support/backends';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { textOf } from '@mcp-mount/test-support/messages';
import { startDeployment } from './support/replicas.js';
import { HAS_REDIS, serve } from '@mcp-mount/test-support/task-sites';

const SHORT_LOCKS = { lockMs: 1000 };

/** Stops a worker during its task's second step. Gives the function that checks how the task went on. */
async function stopMidway(signal, options, startDatabase) {
  const { start, mount, entries } = await startDeployment(options, startDatabase);
  const begun = () => entries().filter(({ event }) => event === 'began');
  const first = await start('first', { hangs: true });
  const taskId = await first.client.start('sum', { n: 7 });
  while (begun().length < 2) await delay(20);
  const { client } = await mount('second');
  const stoppedAt = Date.now();
  const exit = await first.stop(signal);

  return async function expectHandOver() {
    const { result, lastUpdatedAt } = await client.ended(taskId);
    expect([textOf(result), exit]).toEqual(['42', signal === 'SIGTERM' ? [0, null] : [null, signal]]);
    expect(Date.parse(lastUpdatedAt) - stoppedAt).toBeLessThan(30_000);
    expect(begun().map(({ replica, step }) => `${replica} ${step}`)).toEqual([
      'first 1',
      'first 2',
      'second 2',
      'second 3',
    ]);
    expect(begun()[2].idempotencyKey).toBe(begun()[1].idempotencyKey);
  };
}

describe.skipIf(!HAS_REDIS)('a task whose worker', () => {
  // The promise of 30 s is about the default lock, which runs out while the other tests run.
  const killed = new Map();
  beforeSuite(async () => {
    for (const { name, startDatabase } of DATABASES)
      killed.set(name, await stopMidway('SIGKILL', {}, startDatabase));
  });

  test('drains goes on elsewhere before any lock runs out, and repeats only the step under way', async () => {
    const expectHandOver = await stopMidway('SIGTERM', { lockMs: 3_600_000 });
    await expectHandOver();
  });

  test('freezes goes on elsewhere, and is not changed when that worker wakes', async () => {
    const { start, mount, entries } = await startDeployment(SHORT_LOCKS);
    const frozen = await start('frozen', { hangs: true });
    const taskId = await frozen.client.start('sum', { n: 7 });
    await expect.poll(entries).toHaveLength(3);
    frozen.child.kill('SIGSTOP');
    const { client } = await mount('second');
    const task = await client.ended(taskId);
    expect(textOf(task.result)).toBe('42');

    frozen.child.kill('SIGCONT');
    await expect.poll(entries).toContainEqual({ replica: 'frozen', event: 'aborted' });
    expect(await client.get(taskId)).toEqual(task);
  });

  test('keeps dying of it ends as failed, and those that died beside it complete', async () => {
    const { database, launch, entries } = await startDeployment({ lockMs: 300 });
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

  test('is killed twice among 60 tasks completes, as do all the others', async () => {
    const { start, mount, entries } = await startDeployment({ lockMs: 1500 });
    const steady = await mount('steady', { taskConcurrency: 10, replay: true });
    const numbers = Array.from({ length: 60 }, (_, n) => n);
    const ids = [];

    for (let life = 0; life < 2; life++) {
      const name = `victim ${life}`;
      // Without `replay`, a kill just before a task's first step would interrupt it.
      const victim = await start(name, { taskConcurrency: 20, replay: true });
      const batch = numbers.slice(life * 30, (life + 1) * 30);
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
    expect(begun, 'the kills interrupted steps').toBeGreaterThan(180);
  });

  test.each(DATABASES)(
    'is killed goes on elsewhere on $name within 30 s, and repeats only the step under way',
    ({ name }) => killed.get(name)(),
  );
});
