import { readFileSync } from 'node:fs';
import * as bullMq6 from 'bullmq';
import * as bullMq5 from 'bullmq5';
import { describe, expect, onTestFinished, test } from 'vitest';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { startNetwork } from '@mcp-mount/test-support/network';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { inspect } from '@mcp-mount/test-support/redis-topologies';
import { gate } from '@mcp-mount/test-support/task-sites';
import { Reconnector } from '@mcp-mount/core/remote';
import { RedisClients } from '../src/clients.js';
import { refusalOf } from '../src/failures.js';
import { RedisQueue } from '../src/queue.js';
import { Target } from '../src/target.js';

const HOUR_MS = 3_600_000;
const DOCS = readFileSync(new URL('../../../docs/scaling.md', import.meta.url), 'utf8');

const clientCount = async (admin) => Number(/connected_clients:(\d+)/.exec(await admin.info('clients'))[1]);

describe.skipIf(!programPath('redis-server')).each([
  [5, bullMq5],
  [6, bullMq6],
])('a worker on BullMQ %i', (_version, bullMq) => {
  async function openQueue({ url, lockMs = HOUR_MS }) {
    async function connect(session) {
      const clients = new RedisClients(new Target('redisBackend', { url }), 'mcp-mount:bus', session);
      await clients.open({ onMessage() {}, onJobs: () => queue.wake() });
      await queue.open(clients);
      return clients;
    }
    const database = { connect, refusalOf, check: (clients) => clients.check(), onRecovered() {} };
    const redis = new Reconnector(database, recordingLogger());
    const queue = new RedisQueue(bullMq, redis, 'mcp-mount:{jobs}', { isWorker: true, lockMs });
    const close = () => (queue.stop(), redis.close());
    await redis.open();
    onTestFinished(close);
    return { queue, close };
  }

  test('is refused nothing under the rules in the docs, and takes over from one that has gone', async () => {
    const redis = await startRedis();
    const admin = inspect(redis);
    for (const [, rules] of DOCS.matchAll(/^ACL SETUSER mcp (.*)$/gm))
      await admin.acl('SETUSER', 'mcp', ...rules.split(' '));
    const options = { url: `redis://mcp:password@127.0.0.1:${redis.port}`, lockMs: 1000 };
    const [gone, { queue }] = [await openQueue(options), await openQueue(options)];
    const [job, cancelled] = ['job', 'cancelled'].map((id) => ({ id, data: {}, owner: 'ada' }));
    for (const each of [job, cancelled, job]) await queue.add(each);
    await queue.remove(cancelled);
    const began = gate();
    gone.queue.work(() => (began.open(), gate()), 1);
    await began;
    gone.close();

    const outcomes = [{ retryInMs: 0 }, { retryInMs: 10 }, 'done'];
    queue.work(async () => outcomes.shift(), 1);
    await expect.poll(async () => [outcomes, await admin.keys('*:queue:job*')]).toEqual([[], []]);
    expect(await queue.count('ada')).toEqual({ total: 0, own: 0 });
    const refused = (await admin.acl('LOG')).map((entry) => entry[entry.indexOf('object') + 1]);
    expect(refused.filter((command) => !/^(client|cluster)\|/.test(command))).toEqual([]);
  });

  test('goes on after Redis has dropped its connections, and leaves none behind', async () => {
    const redis = await startRedis();
    const admin = inspect(redis);
    const { queue, close } = await openQueue(redis);
    const ran = gate();
    queue.work(async (data) => (ran.open(data), 'done'), 1);
    await admin.client('KILL', 'TYPE', 'normal');
    await expect.poll(() => queue.add({ id: 'job', data: { n: 1 } })).toBeUndefined();
    expect(await ran).toEqual({ n: 1 });
    close();
    await expect.poll(() => clientCount(admin)).toBe(1);
  });

  test('gives back a job that reaches it as it closes', async () => {
    const redis = await startRedis();
    const staying = await openQueue(redis);
    const leaving = await openQueue(await startNetwork(redis, { bytesPerSecond: 100_000 }));
    await staying.queue.add({ id: 'job', data: { padding: 'x'.repeat(20_000) } });
    const ran = [];
    const worker = leaving.queue.work(async () => (ran.push('leaving'), 'done'), 1);

    await worker.close();
    leaving.close();
    expect((await staying.queue.count()).total).toBe(1);
    staying.queue.work(async () => (ran.push('staying'), 'done'), 1);
    await expect.poll(() => ran).toEqual(['staying']);
  });

  test('still reports the outcomes of the jobs that it has when it closes', async () => {
    const redis = await startRedis();
    const { queue } = await openQueue(redis);
    const outcomes = { done: 'done', now: { retryInMs: 0 }, later: { retryInMs: HOUR_MS } };
    for (const id of Object.keys(outcomes)) await queue.add({ id, data: { id } });
    const finish = gate();
    const worker = queue.work(({ id }) => finish.then(() => outcomes[id]), 4);
    await expect.poll(async () => (await queue.count()).total).toBe(0);

    const closed = worker.close();
    finish.open();
    await closed;
    expect([(await queue.count()).total, await inspect(redis).keys('*:lock')]).toEqual([2, []]);
  });
});
