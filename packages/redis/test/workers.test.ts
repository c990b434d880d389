import { createRequire } from 'node:module';
import * as bullMq6 from 'bullmq';
import * as bullMq5 from 'bullmq5';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { startNetwork } from '@mcp-mount/test-support/network';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { inspect } from '@mcp-mount/test-support/redis-topologies';
import { gate } from '@mcp-mount/test-support/task-sites';
import { ConnectionGroup } from '../src/connection-group.js';
import { RedisQueue } from '../src/queue/queue.js';
import { Target } from '../src/target.js';

const HOUR_MS = 3_600_000;
const require = createRequire(import.meta.url);
const Redis5 = createRequire(require.resolve('bullmq5'))('ioredis');

const clientCount = async (admin, kind) =>
  Number(new RegExp(`${kind}_clients:(\\d+)`).exec(await admin.info('clients'))[1]);

describe.skipIf(!programPath('redis-server')).each([
  [5, bullMq5],
  [6, bullMq6],
])('a worker on BullMQ %i', (_version, bullMq) => {
  async function openQueue({ url, client }) {
    const user = { log: recordingLogger(), onMessage() {} };
    const group = new ConnectionGroup(new Target('redisBackend', client ? { client } : { url }), 'bus', user);
    onTestFinished(() => group.end());
    await group.open();
    const queue = new RedisQueue(bullMq, '{jobs}', { isWorker: true, lockMs: HOUR_MS });
    await queue.join(group);
    return { group, queue };
  }

  test('leaves no connection behind when Redis falls silent during its wait', async () => {
    const redis = await startRedis();
    const admin = inspect(redis);
    const { group, queue } = await openQueue(redis);
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    queue.work(async () => 'done', 1);
    while ((await clientCount(admin, 'blocked')) === 0);

    // BullMQ begins to mend its connection just as the group gives up.
    redis.program.child.kill('SIGSTOP');
    const failure = queue.count().catch((error) => error);
    vi.advanceTimersByTime(6000);
    vi.useRealTimers();
    expect((await failure).message).toMatch('unavailable');
    await group.ended;
    redis.program.child.kill('SIGCONT');

    (await openQueue(redis)).group.end();
    await expect.poll(() => clientCount(admin, 'connected'), { timeout: 5000 }).toBe(1);
  });

  test('gives up its wait with its connections, also on an ioredis 5 that is reconnecting', async () => {
    const redis = await startRedis();
    const admin = inspect(redis);
    const { group, queue } = await openQueue({ client: new Redis5(redis.url, { lazyConnect: true }) });
    const worker = queue.work(async () => 'done', 1);
    await expect.poll(() => clientCount(admin, 'blocked')).toBe(1);
    await admin.client('KILL', 'ID', /^id=(\d+).*cmd=bzpopmin/m.exec(await admin.client('LIST'))[1]);
    for (let turn = 0; turn < 5; turn++) await admin.ping();

    group.end();
    // No deadline can pass.
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    await expect(worker.close()).resolves.toBeUndefined();
  }, 10_000);

  test('gives back a job that reaches it as it closes', async () => {
    const redis = await startRedis();
    const admin = inspect(redis);
    const staying = await openQueue(redis);
    const leaving = await openQueue(await startNetwork(redis, { bytesPerSecond: 100_000 }));
    const ran = [];
    const worker = leaving.queue.work(async () => (ran.push('leaving'), 'done'), 1);
    await expect.poll(() => clientCount(admin, 'blocked')).toBe(1);
    await staying.queue.add({ id: 'job', data: { padding: 'x'.repeat(20_000) } });
    // The job is locked for this worker, and still on its way there.
    while ((await staying.queue.count()).total > 0);

    await worker.close();
    leaving.group.end();
    expect((await staying.queue.count()).total).toBe(1);
    staying.queue.work(async () => (ran.push('staying'), 'done'), 1);
    await expect.poll(() => ran).toEqual(['staying']);
  });

  test('stops waiting for jobs when it closes, and still reports the outcomes of those that it has', async () => {
    const redis = await startRedis();
    const admin = inspect(redis);
    const { queue } = await openQueue(redis);
    const outcomes = { done: 'done', now: { retryInMs: 0 }, later: { retryInMs: HOUR_MS } };
    for (const id of Object.keys(outcomes)) await queue.add({ id, data: { id } });
    const finish = gate();
    const worker = queue.work(({ id }) => finish.then(() => outcomes[id]), 4);
    await expect.poll(() => clientCount(admin, 'blocked')).toBe(1);

    const closed = worker.close();
    await expect.poll(() => clientCount(admin, 'blocked'), { timeout: 1000 }).toBe(0);
    finish.open();
    await closed;
    expect([(await queue.count()).total, await admin.keys('*:lock')]).toEqual([2, []]);
  });
});
