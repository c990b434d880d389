import { readFileSync } from 'node:fs';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { ERAS, LEGACY, MODERN } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import {
  connectTo,
  mountPair,
  mountReplica,
  nextRound,
  subscribe,
} from '@mcp-mount/test-support/fleet/fleet';
import { inspect } from '@mcp-mount/test-support/redis-topologies';

const HOUR_MS = 3_600_000;
/** The longest that each kind of key may live, or -1 for no expiry. */
const LIFETIMES = {
  replicas: 60_000,
  quota: 765 * HOUR_MS,
  secrets: -1,
  switches: -1,
  session: 720 * HOUR_MS,
  watches: 720 * HOUR_MS,
  round: HOUR_MS,
  steps: HOUR_MS,
  elicitation: HOUR_MS,
};

/** The commands that Redis gets during `work`, by name. */
async function commandsDuring(store, work) {
  await store.config('RESETSTAT');
  await work();
  const stats = (await store.info('commandstats')).matchAll(/cmdstat_(\w+):calls=(\d+)/g);
  const { ping = 0, ...others } = Object.fromEntries(
    [...stats].map(([, name, calls]) => [name, Number(calls)]),
  );
  return { ping, others };
}

describe.skipIf(!programPath('redis-server'))('what replicas ask of Redis', () => {
  // Holds the heartbeat, whose commands a slow run would count.
  beforeEach(() => void vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] }));
  afterEach(() => void vi.useRealTimers());

  test.each(ERAS)('nothing for a plain %s call or a list', async (era) => {
    const redis = await startRedis();
    const [a, b] = await mountPair(redis);
    const client = await connectTo(a, era);
    await client.on(b).call('where');
    const { ping, others } = await commandsDuring(inspect(redis), async () => {
      for (let n = 0; n < 6; n++) {
        await client.on(n % 2 ? a : b).call('where');
        await client.result('tools/list');
      }
    });
    expect(others).toEqual({});
    expect(ping).toBe(0);
  });

  test('one publish for a notice, and nothing for its 2026-07-28 subscribers', async () => {
    const redis = await startRedis();
    const replicas = await mountPair(redis);
    const { others } = await commandsDuring(inspect(redis), async () => {
      const streams = await Promise.all(
        Array.from({ length: 10 }, (_, n) => subscribe(replicas[n % 2], MODERN)),
      );
      await replicas[0].server.notifyToolsChanged();
      await Promise.all(streams.map(({ inbox }) => inbox.take('notifications/tools/list_changed')));
    });
    expect(others).toEqual({ publish: 1 });
  });

  test('no key for the secret when the app gives its own, which every replica then uses', async () => {
    const redis = await startRedis();
    const options = [{ url: redis.url }, { secrets: ['s'.repeat(32)] }];
    const client = await connectTo(await mountReplica('A', ...options), LEGACY);
    expect(await client.on(await mountReplica('B', ...options)).result('ping')).toEqual({});
    expect(await inspect(redis).keys('*')).toEqual(['mcp-mount:v1:Shop:replicas']);
  });

  test('keys that have a version, are in the docs, and expire unless they hold the secret or the switches', async () => {
    const redis = await startRedis();
    const a = await mountReplica('A', { url: redis.url }, { replay: true });
    const modern = await connectTo(a);
    await modern.call('switch', { name: 'sale', on: true });
    await nextRound(modern, 'order', await modern.call('order'));
    const { client } = await subscribe(a, LEGACY);
    await client.send('tools/call', { name: 'visit' }).inbox.take('elicitation/create');
    await (await connectTo(a, LEGACY)).endSession();

    const store = inspect(redis);
    const docs = readFileSync(new URL('../../../docs/contributing/storage.md', import.meta.url), 'utf8');
    const kinds = new Set();
    for (const key of await store.keys('*')) {
      const [, kind] = /^mcp-mount:v1:Shop:([a-z]+)/.exec(key);
      kinds.add(kind);
      expect(docs).toMatch(new RegExp(`^\\| \`${kind}[:\`]`, 'm'));
      const longest = key.endsWith(':reply') ? 60_000 : LIFETIMES[kind];
      expect(await store.pttl(key)).toSatisfy((ms) =>
        longest === -1 ? ms === -1 : ms > 0.9 * longest - 30_000 && ms <= longest,
      );
      expect(JSON.stringify([key, await store.hgetall(key)])).not.toContain(client.sessionId);
    }
    expect(kinds).toEqual(new Set(Object.keys(LIFETIMES)));
  });
});
