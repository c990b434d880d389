import { setTimeout as delay } from 'node:timers/promises';
import { redisBackend, redisTasks } from 'mcp-mount/redis';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { connectBackend } from '@mcp-mount/test-support/backend';
import {
  connectForTasks,
  connectTo,
  heardBeforeEnd,
  mountReplica,
  spawnPair,
  spawnReplica,
  subscribe,
  switchesOf,
  toldToRefetch,
} from '@mcp-mount/test-support/fleet/fleet';
import { startNetwork } from '@mcp-mount/test-support/network';
import { inspect, statOf } from '@mcp-mount/test-support/redis-topologies';

const HAS_REDIS = Boolean(programPath('redis-server'));
const BACK = 'The connection to Redis is back.';

/** Gives the function that lets five seconds of heartbeats pass, for replicas that start after this. */
function holdHeartbeats() {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  return () => vi.advanceTimersByTime(5000);
}

function mountWithTasks(name, { url }, taskOptions) {
  return mountReplica(name, { url }, { tasks: redisTasks({ url, ...taskOptions }) });
}

const warningsOf = ({ logger }) => logger.lines.filter(({ level }) => level === 'warn');

describe.skipIf(!HAS_REDIS)('a failover behind one address', () => {
  test.each([
    ['turns replica', ({ old, next }) => inspect(old).replicaof('127.0.0.1', next.port)],
    ['goes silent', ({ network }) => network.silence()],
  ])('moves every connection with the next heartbeat, when the old master %s', async (_how, retire) => {
    const old = await startRedis(['--repl-diskless-sync-delay', '0']);
    const next = await startRedis(['--replicaof', '127.0.0.1', String(old.port)]);
    await next.program.waitFor(/sync: Finished with success/);
    const network = await startNetwork(old);
    const beat = holdHeartbeats();
    const front = await mountWithTasks('A', network, { worker: false });
    const worker = await mountWithTasks('B', network);

    await inspect(next).replicaof('NO', 'ONE');
    network.leadTo(next);
    await retire({ old, next, network });
    beat();
    // Once for the backend and once for the tasks.
    for (const replica of [front, worker]) await expect.poll(() => replica.count(BACK)).toBe(2);

    const client = connectForTasks(front);
    expect(textOf((await client.ended(await client.start('pack_later'))).result)).toBe('packed on B');
    const stream = await subscribe(await mountReplica('C', { url: next.url }));
    await front.server.notifyResourceUpdated('book://end');
    await heardBeforeEnd(stream);
    const names = async () =>
      (await inspect(old).client('LIST', 'TYPE', 'normal')).match(/cmd=(?!client|replicaof)\w+/g);
    await expect.poll(names).toBeNull();
  });

  test('a replica of Redis is refused at start', async () => {
    const master = await startRedis();
    const { url } = await startRedis(['--replicaof', '127.0.0.1', String(master.port)]);
    await expect(connectBackend(redisBackend({ url }))).rejects.toThrow('READONLY');
  });
});

describe.skipIf(!HAS_REDIS)('Redis is flushed with its connections up', () => {
  async function flushedUnderOneReplica() {
    const redis = await startRedis();
    const a = await mountReplica('A', { url: redis.url });
    await a.server.disableTool('browse');
    const client = await connectTo(a, LEGACY);
    const store = inspect(redis);
    await store.flushall();
    async function expectRestored() {
      const b = await mountReplica('B', { url: redis.url });
      expect((await switchesOf(b)).browse).toBe(false);
      expect(await client.on(b).result('ping')).toEqual({});
    }
    return { a, store, expectRestored };
  }

  test('the heartbeat writes back the secret and the switches', async () => {
    const beat = holdHeartbeats();
    const { a, store, expectRestored } = await flushedUnderOneReplica();
    beat();
    await expect.poll(() => store.exists('mcp-mount:v1:Shop:secrets', 'mcp-mount:v1:Shop:switches')).toBe(2);
    expect(warningsOf(a)).toEqual([expect.objectContaining({ message: expect.stringMatching('FLUSHALL') })]);
    await a.server.close();
    await expectRestored();
  });

  test('a replica that closes before its heartbeat does so too', async () => {
    holdHeartbeats();
    const { a, expectRestored } = await flushedUnderOneReplica();
    await a.server.close();
    await expectRestored();
  });

  test('with secrets of the app and no switch, the subscriptions of open streams come back', async () => {
    const redis = await startRedis();
    const beat = holdHeartbeats();
    const options = [{ url: redis.url }, { secrets: ['s'.repeat(32)] }];
    const [a, b] = [await mountReplica('A', ...options), await mountReplica('B', ...options)];
    const stream = await subscribe(a, LEGACY);
    await inspect(redis).flushall();
    beat();
    await toldToRefetch(stream);
    const moved = await stream.client.on(b).openSessionStream();
    await a.server.notifyResourceUpdated('book://1');
    expect(await moved.inbox.take(({ params }) => params?.uri === 'book://1')).toBeDefined();
  });
});

describe.skipIf(!HAS_REDIS)('a full Redis', () => {
  test('lets a replica start, which runs tasks once there is room', async () => {
    const redis = await startRedis();
    await mountReplica('A', { url: redis.url });
    const store = inspect(redis);
    await store.config('SET', 'maxmemory', '1');
    const client = connectForTasks(await mountWithTasks('B', redis));
    await store.config('SET', 'maxmemory', '0');
    expect((await client.ended(await client.start('pack_later'))).status).toBe('completed');
  });

  test('is named, holds a running task, and gets few commands and warnings', async () => {
    const redis = await startRedis();
    const a = await mountWithTasks('A', redis);
    const client = connectForTasks(a);
    const running = await client.start('pack_later', { ms: 1000 });
    await expect.poll(() => a.count('step box 1')).toBe(1);
    const store = inspect(redis);
    await store.config('SET', 'maxmemory', '1');
    const commands = await statOf(store, 'total_commands_processed');

    for (let n = 0; n < 10; n++) {
      await expect(client.call('pack_later')).rejects.toThrow('Redis is full');
    }
    expect(a.count('step box 1')).toBe(1);
    await delay(2000);
    expect((await statOf(store, 'total_commands_processed')) - commands).toBeLessThan(2000);
    expect(warningsOf(a).length).toBeLessThanOrEqual(2);

    await store.config('SET', 'maxmemory', '0');
    expect((await client.ended(running)).status).toBe('completed');
    expect((await client.ended(await client.start('pack_later'))).status).toBe('completed');
    expect([a.count('step box 1'), a.count('aborted')]).toEqual([2, 0]);
  });
});

describe.skipIf(!HAS_REDIS)('Redis is paused for longer than a lock lasts', () => {
  test.each([1, 2])('the tasks on %i replicas go on, and no step runs twice', async (count) => {
    const redis = await startRedis();
    const settings = { url: redis.url, tasks: { lockMs: 1000 }, taskConcurrency: 6 };
    const replicas = count === 2 ? await spawnPair(settings) : [await spawnReplica('A', 'fastify', settings)];
    const total = (line) => replicas.reduce((sum, replica) => sum + replica.count(line), 0);
    const client = connectForTasks(replicas[0]);
    const ids = await Promise.all(
      Array.from({ length: 4 * count }, () => client.start('pack_later', { steps: 2, ms: 3000 })),
    );
    await expect.poll(() => total('step box 1')).toBe(ids.length);

    redis.program.child.kill('SIGSTOP');
    await delay(2500);
    redis.program.child.kill('SIGCONT');
    await expect.poll(() => total('step box 2')).toBeGreaterThanOrEqual(ids.length);
    await expect.poll(() => client.get(ids[0])).toBeDefined();
    for (const taskId of ids) expect((await client.ended(taskId)).status).toBe('completed');
    expect(['step box 1', 'step box 2', 'aborted'].map(total)).toEqual([ids.length, ids.length, 0]);
  });
});

test.skipIf(!HAS_REDIS)('a worker that wakes after its task has ended elsewhere starts no step', async () => {
  const settings = { url: (await startRedis()).url, tasks: { lockMs: 1000 } };
  const frozen = await spawnReplica('A', 'fastify', settings);
  const taskId = await connectForTasks(frozen).start('rest_then_pack', { ms: 1500 });
  await frozen.program.waitFor(/resting/);
  frozen.program.child.kill('SIGSTOP');
  await connectForTasks(await spawnReplica('B', 'express', settings)).ended(taskId);
  frozen.program.child.kill('SIGCONT');
  await frozen.program.waitFor(/^left$/m);
  expect(frozen.count('step box 1')).toBe(0);
});

describe.skipIf(!HAS_REDIS)('a slow network', () => {
  test('carries a large result both ways, and the connections stay up', async () => {
    const network = await startNetwork(await startRedis(), { bytesPerSecond: 5_000_000 });
    const a = await mountWithTasks('A', network);
    a.server.tool('export', { task: 'required' }, () => 'x'.repeat(15_000_000));
    const client = connectForTasks(a);
    const { result } = await client.ended(await client.start('export'));
    expect([textOf(result).length, warningsOf(a)]).toEqual([15_000_000, []]);
  });

  test('is given up on when a large write has had the time for 500 kB a second', async () => {
    const redis = await startRedis();
    const { connection } = await connectBackend(redisBackend({ url: redis.url }));
    redis.program.child.kill('SIGSTOP');
    const { cause } = await connection
      .update('record', { set: { field: 'x'.repeat(100_000) } })
      .catch((error) => error);
    expect(cause.message).toBe('no answer within 1700 ms');
  });
});
