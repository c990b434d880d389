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
  lost,
  mountReplica,
  subscribe,
  switchesOf,
  toldToRefetch,
} from '@mcp-mount/test-support/fleet/fleet';
import { startNetwork } from '@mcp-mount/test-support/network';
import { gate } from '@mcp-mount/test-support/task-sites';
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
    await delay(1200);
    expect((await statOf(store, 'total_commands_processed')) - commands).toBeLessThan(2000);
    expect(warningsOf(a).length).toBeLessThanOrEqual(2);

    await store.config('SET', 'maxmemory', '0');
    expect((await client.ended(running)).status).toBe('completed');
    expect((await client.ended(await client.start('pack_later'))).status).toBe('completed');
    expect([a.count('step box 1'), a.count('aborted')]).toEqual([2, 0]);
  });
});

test.skipIf(!HAS_REDIS)(
  'when Redis is paused for longer than a lock lasts, tasks go on and no step runs twice',
  async () => {
    const redis = await startRedis();
    const [finish, effects] = [gate(), []];
    const replicas = [];
    for (const name of ['A', 'B']) {
      const tasks = redisTasks({ url: redis.url, lockMs: 1500 });
      const replica = await mountReplica(name, { url: redis.url }, { tasks, taskConcurrency: 3 });
      replica.server.tool('hold', { task: 'required' }, async (_args, ctx) => {
        ctx.signal.addEventListener('abort', () => effects.push('aborted'));
        await ctx.step('hold', () => (effects.push('step'), finish));
      });
      replicas.push(replica);
    }
    const client = connectForTasks(replicas[0]);
    const ids = await Promise.all([1, 2, 3, 4].map(() => client.start('hold')));
    await expect.poll(() => effects).toHaveLength(4);

    redis.program.child.kill('SIGSTOP');
    await lost(...replicas);
    await delay(500);
    redis.program.child.kill('SIGCONT');
    // The queue gives each job out again, and the worker that gets it finds its run alive.
    const store = inspect(redis);
    await expect.poll(() => store.zcard('mcp-mount:v1:Shop:{tasks}:queue:delayed')).toBeGreaterThan(0);
    finish.open();
    for (const taskId of ids)
      await expect.poll(() => client.get(taskId)).toMatchObject({ status: 'completed' });
    expect(effects).toEqual(ids.map(() => 'step'));
  },
);

test.skipIf(!HAS_REDIS)(
  'a slow network carries a large value each way, and the connections stay up',
  async () => {
    const redis = await startRedis();
    const value = 'x'.repeat(2_000_000);
    await inspect(redis).hset('mcp-mount:v1:Shop:stored', { value });
    const { url } = await startNetwork(redis, { bytesPerSecond: 1_000_000 });
    const operations = [
      (connection) => connection.update('written', { set: { value } }),
      async (connection) => (await connection.get('stored', 'value')) === value,
      async (connection) => (await connection.read('stored')).get('value') === value,
    ];
    const outcomes = operations.map(async (operation) => {
      const { connection, log } = await connectBackend(redisBackend({ url }));
      const [isDone] = await Promise.all([operation(connection), connection.read('behind it')]);
      return [isDone, log.lines];
    });
    expect(await Promise.all(outcomes)).toEqual(operations.map(() => [true, []]));
  },
);
