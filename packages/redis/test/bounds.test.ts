import { describe, expect, onTestFinished, test } from 'vitest';
import { LEGACY, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { connectTo, MAIN, mountReplica, nextRound, spawnReplica } from '@mcp-mount/test-support/fleet/fleet';
import { inspect, statOf } from '@mcp-mount/test-support/redis-topologies';

const MIB = 1024 * 1024;
const NO_ROOM = 'limit of 67108864 bytes';

describe('the in-memory backend, on a heap of 256 MB', () => {
  const start = (byHeader) => spawnReplica('A', 'fastify', { byHeader }, ['--max-old-space-size=256', MAIN]);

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

  test('refuses the steps of a caller who holds 48 MiB before they run, and serves another', async () => {
    const replica = await start(true);
    const greedy = await connectAs(replica, 'greedy');
    const accepted = [];
    for (let n = 0; n < 24; n++) accepted.push(await pack(greedy, 2 * MIB));
    await expect(pack(greedy, 2)).rejects.toThrow(NO_ROOM);
    for (const sendAgain of accepted) await sendAgain();
    await expect.poll(() => replica.count('step box 1')).toBe(24);
    await expectServed(replica, 'modest');
  });

  test('refuses the subscriptions of a caller who holds 56 MiB, and serves another', async () => {
    const replica = await start(true);
    const greedy = await connectAs(replica, 'greedy');
    for (const size of [40, 14]) await pack(greedy, size * MIB);
    const legacy = await connectAs(replica, 'greedy', LEGACY);
    const watch = (n) => legacy.request('resources/subscribe', { uri: `book://€${n}`.padEnd(8000, 'x') });
    // Each takes 16 kB, so 130 fit in the 2 MiB that are left.
    for (let n = 0; n < 130; n++) expect((await watch(n)).result).toEqual({});
    expect((await watch(130)).error.message).toMatch(NO_ROOM);
    await expectServed(replica, 'modest');
  });

  test('never repeats a step of an anonymous flood, though its value did not fit', async () => {
    const replica = await start(false);
    const client = await connectTo(replica);
    const rounds = [];
    for (let n = 0; n < 16; n++) rounds.push(await pack(client, 8 * MIB));
    expect(textOf(await rounds[0]())).toBe(`${4 * MIB} characters`);
    await expect(rounds.at(-1)()).rejects.toThrow('ran when this request was first sent');
    await expect.poll(() => replica.count('step box 1')).toBe(16);
    await expectServed(replica, 'anyone');
  });

  test('refuses anonymous steps at 62 MiB before they run, and still takes subscriptions', async () => {
    const replica = await start(false);
    const client = await connectTo(replica);
    for (const size of [32, 16, 6]) await pack(client, size * MIB);
    // Ever smaller values fill what the large ones have left.
    let refusal;
    for (let bytes = 2 * MIB; !refusal; bytes = Math.max(bytes / 2, 2))
      for (let n = 0; n < 3 && !refusal; n++) await pack(client, bytes).catch((error) => (refusal = error));
    expect(refusal.message).toMatch(NO_ROOM);

    const legacy = await connectAs(replica, 'anyone', LEGACY);
    const watch = (n) => legacy.request('resources/subscribe', { uri: `book://€${n}`.padEnd(8000, 'x') });
    // Each takes 16 kB, so 130 fit in the 2 MiB that are left.
    for (let n = 0; n < 130; n++) expect((await watch(n)).result).toEqual({});
    expect((await watch(130)).error.message).toMatch(NO_ROOM);
  });
});

describe.skipIf(!programPath('redis-server'))('what Redis sends grows linearly', () => {
  async function bytesReadDuring(work) {
    const redis = await startRedis();
    await work(await mountReplica('A', { url: redis.url }));
    return statOf(inspect(redis), 'total_net_output_bytes');
  }

  test('with 1,000 steps after a question', async () => {
    const args = { steps: 1000, size: 200 };
    const bytes = await bytesReadDuring(async (replica) => {
      const client = await connectTo(replica);
      await nextRound(client, 'pack', await client.call('pack', args), args);
    });
    expect(bytes).toBeLessThan(1000 * 300);
  });

  test('with the 1,000 URIs that a legacy session may watch, even when more come at once', async () => {
    const bytes = await bytesReadDuring(async (replica) => {
      const client = await connectTo(replica, LEGACY);
      const watch = (n) => client.request('resources/subscribe', { uri: `book://${n}` });
      for (let n = 0; n < 990; n++) await watch(n);
      const replies = await Promise.all(Array.from({ length: 20 }, (_, n) => watch(990 + n)));
      expect(replies.flatMap(({ error }) => error?.code ?? [])).toEqual(Array(10).fill(-32602));
      expect((await watch(0)).result).toEqual({});
    });
    expect(bytes).toBeLessThan(1000 * 400);
  });
});
