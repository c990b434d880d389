import { setImmediate as nextTurn } from 'node:timers/promises';
import { format } from 'node:util';
import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { connectBackend } from '@mcp-mount/test-support/backend';
import { startNetwork } from '@mcp-mount/test-support/network';
import { inspect } from '@mcp-mount/test-support/redis-topologies';

const operations = (connection) => [
  connection.read('record'),
  connection.update('record', { set: { field: 'value' } }),
  connection.update('record', { set: { field: 'value' }, ttlMs: 1000, owner: 'ada' }),
  connection.increment('counter', 1000),
  connection.publish('message'),
];

/** The state of each promise once the event loop has turned, with no time for Redis to answer. */
async function statesAtOnce(promises) {
  const states = promises.map(() => 'pending');
  promises.forEach((promise, n) =>
    promise.then(
      () => (states[n] = 'done'),
      () => (states[n] = 'failed'),
    ),
  );
  await nextTurn();
  await nextTurn();
  return new Set(states);
}

describe.skipIf(!programPath('redis-server'))('a connection to Redis', () => {
  test('gives up on a frozen Redis within two seconds of its clock, and then queues nothing', async () => {
    const redis = await startRedis();
    const user = await connectBackend(redisBackend({ url: redis.url }));
    const { connection } = user;
    redis.program.child.kill('SIGSTOP');

    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const first = operations(connection);
    expect(await statesAtOnce(first)).toEqual(new Set(['pending']));
    vi.advanceTimersByTime(1900);
    vi.useRealTimers();
    expect(await statesAtOnce(first)).toEqual(new Set(['failed']));

    const later = Array.from({ length: 2000 }, (_, n) =>
      connection.update('late', { set: { [String(n)]: 'value' } }),
    );
    expect(await statesAtOnce([...later, ...operations(connection)])).toEqual(new Set(['failed']));
    expect(connection.caughtUp()).toBeUndefined();

    redis.program.child.kill('SIGCONT');
    await expect.poll(() => user.recoveries).toBe(1);
    expect(await connection.read('late')).toEqual(new Map());
  });

  test('does not blame Redis for a stall of its own process', async () => {
    const user = await connectBackend(redisBackend({ url: (await startRedis()).url }));
    await nextTurn();
    const written = user.connection.update('record', { set: { field: 'value' } });
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1600);
    expect([await written, user.log.lines]).toEqual([true, []]);
  });

  test('notices by itself that it has died in silence', async () => {
    const network = await startNetwork(await startRedis());
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => void vi.useRealTimers());
    const user = await connectBackend(redisBackend({ url: network.url }));
    network.silence();
    vi.advanceTimersByTime(5000);
    vi.useRealTimers();
    await expect.poll(() => user.recoveries).toBe(1);
    await user.connection.publish('again');
    await user.connection.caughtUp();
    expect(user.messages).toEqual(['again']);
  });

  test.each(['pubsub', 'normal'])(
    'reports a gap each time Redis drops its %s socket, and leaks none',
    async (type) => {
      const redis = await startRedis();
      const user = await connectBackend(redisBackend({ url: redis.url }));
      const admin = inspect(redis);
      const sockets = async () => (await admin.client('LIST')).trim().split('\n').length - 1;
      for (const count of [1, 2, 3]) {
        await admin.client('KILL', 'TYPE', type);
        await expect.poll(() => user.recoveries).toBe(count);
      }
      await user.connection.publish('once');
      await user.connection.caughtUp();
      expect(user.messages).toEqual(['once']);
      await expect.poll(sockets).toBe(2);
      await user.connection.close();
      await expect.poll(sockets).toBe(0);
    },
  );

  test('logs why a full Redis refuses a write, without the value, and stays up', async () => {
    const redis = await startRedis();
    const { connection, log } = await connectBackend(redisBackend({ url: redis.url }));
    await inspect(redis).config('SET', 'maxmemory', '1');
    const error = await connection.update('secrets', { set: { current: 'hush' } }).catch((thrown) => thrown);
    expect(error.cause.message).toMatch('OOM');
    expect(log.lines).toEqual([
      { level: 'warn', message: 'Redis refused a command.', reason: expect.stringMatching('OOM') },
    ]);
    expect(format(error, log.lines)).not.toContain('hush');
    expect(await connection.read('secrets')).toEqual(new Map());
  });

  test("takes the settings of the app's client, which it leaves open and unchanged", async () => {
    const redis = await startRedis(['--requirepass', 'hush']);
    const client = inspect(redis, { password: 'hush', db: 2, keyPrefix: 'app:', replyMapping: 'resp3' });
    const { connection } = await connectBackend(redisBackend({ client, prefix: 'mcp:' }), 'My {Shop}');
    await connection.update('record', { set: { field: 'value' } });
    expect(await connection.read('record')).toEqual(new Map([['field', 'value']]));
    expect(await client.pubsub('CHANNELS', '*:2')).toEqual(['app:mcp:v1:My%20%7BShop%7D:bus:2']);
    await connection.close();
    expect(await client.keys('*')).toEqual(['app:mcp:v1:My%20%7BShop%7D:record']);
    expect(client.options.keyPrefix).toBe('app:');
  });
});
