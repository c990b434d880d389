import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createShop } from '@mcp-mount/test-support/fleet/shop.js';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { LEGACY, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { WITH_TASKS, withTaskMethods } from '@mcp-mount/test-support/task-client';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { connectTo, mountReplica, nextRound, spawnReplica } from '@mcp-mount/test-support/fleet/fleet';
import { inspect, statOf } from '@mcp-mount/test-support/redis-topologies';

function connectAs(replica, user, era = MODERN) {
  const client = new HttpWireClient(replica.url, { era, headers: { 'x-user': user } });
  onTestFinished(() => client.close());
  return client.connect();
}

/** Runs a step whose value takes this many bytes. Gives the function that sends its round again. */
async function pack(client, bytes) {
  const args = { size: bytes / 2 };
  const asked = await client.call('pack', args);
  const send = () => nextRound(client, 'pack', asked, args);
  await send();
  return send;
}

async function expectServed(replica, user) {
  const before = replica.count('step box 1');
  const sendAgain = await pack(await connectAs(replica, user), 2000);
  expect(textOf(await sendAgain())).toBe('1000 characters');
  const legacy = await connectAs(replica, user, LEGACY);
  expect(await legacy.result('resources/subscribe', { uri: 'book://1' })).toEqual({});
  await expect.poll(() => replica.count('step box 1')).toBe(before + 1);
}

test.skipIf(!programPath('redis-server'))(
  "one user's 700 legacy sessions with 8 kB of extensions leave a Redis of 6 MB to the others",
  async () => {
    const { url } = await startRedis(['--maxmemory', '6mb']);
    const replica = await spawnReplica('A', 'fastify', { url, byHeader: true, tasks: {} });
    const capabilities = { extensions: { 'com.example/large': { text: 'x'.repeat(8000) } } };
    const open = () =>
      new HttpWireClient(replica.url, {
        era: LEGACY,
        capabilities,
        headers: { 'x-user': 'greedy' },
      }).connect();
    for (let n = 0; n < 35; n++) await Promise.all(Array.from({ length: 20 }, open));
    expect(replica.program.output).toContain("Could not store a client's extensions");

    await expectServed(replica, 'modest');
    const headers = { 'x-user': 'modest' };
    const client = withTaskMethods(new HttpWireClient(replica.url, { capabilities: WITH_TASKS, headers }));
    expect((await client.ended(await client.start('pack_later'))).status).toBe('completed');
  },
);

test.skipIf(!programPath('redis-server'))(
  "a user's subscriptions have one quota, whichever clients make them",
  async () => {
    const backend = redisBackend({ url: (await startRedis()).url, maxBytesPerCaller: 20_000 });
    const identify = ({ headers }) => ({ subject: 'ada', clientId: headers['x-client'] });
    const site = await FASTIFY.start({ server: createShop({ backend }), auth: { identify } });
    async function subscribeWith(clientId) {
      const client = await site.connect({ era: LEGACY, headers: { 'x-client': clientId } });
      return client.result('resources/subscribe', { uri: 'book://'.padEnd(8000, 'x') });
    }
    await subscribeWith('editor');
    await expect(subscribeWith('chat')).rejects.toThrow('maxBytesPerCaller');
  },
);

describe.skipIf(!programPath('redis-server'))('what Redis sends grows linearly', () => {
  async function bytesReadDuring(work) {
    const redis = await startRedis();
    const store = inspect(redis);
    await work(await mountReplica('A', { url: redis.url }), store);
    return statOf(store, 'total_net_output_bytes');
  }

  test('with 1,000 steps after a question', async () => {
    const args = { steps: 1000, size: 200 };
    const bytes = await bytesReadDuring(async (replica) => {
      const client = await connectTo(replica);
      await nextRound(client, 'pack', await client.call('pack', args), args);
    });
    expect(bytes).toBeLessThan(1000 * 300);
  });

  test('with the URIs that a legacy session watches, of which it gets 1,000 even when more come at once', async () => {
    const bytes = await bytesReadDuring(async (replica, store) => {
      const client = await connectTo(replica, LEGACY);
      const watch = (n) => client.request('resources/subscribe', { uri: `book://${n}` });
      for (let n = 0; n < 150; n++) await watch(n);
      const [key] = await store.keys('*:watches:*');
      await store.hset(key, Array.from({ length: 840 }, (_, n) => [`book://${150 + n}`, '']).flat());
      const replies = await Promise.all(Array.from({ length: 20 }, (_, n) => watch(990 + n)));
      expect(replies.flatMap(({ error }) => error?.code ?? [])).toEqual(Array(10).fill(-32602));
      expect((await watch(0)).result).toEqual({});
    });
    expect(bytes).toBeLessThan(170 * 400);
  });
});
