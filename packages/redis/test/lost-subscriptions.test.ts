import { describe, expect, test } from 'vitest';
import { LEGACY } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import {
  heardBeforeEnd,
  LIST_CHANGES,
  lost,
  mountReplica,
  subscribe,
} from '@mcp-mount/test-support/fleet/fleet';
import { startNetwork } from '@mcp-mount/test-support/network';
import { inspect } from '@mcp-mount/test-support/redis-topologies';

// A node of a Cluster that comes back empty takes one of a session's two keys, and may leave the other.

/** A stream on B that watches `book://1` and `book://end`. B is cut off, and the client's requests go to A. */
async function setUp() {
  const redis = await startRedis();
  const store = inspect(redis);
  const network = await startNetwork(redis);
  const a = await mountReplica('A', { url: redis.url });
  const b = await mountReplica('B', { url: network.url });
  const stream = await subscribe(b, LEGACY);
  const [watches] = await store.keys('*:watches:*');
  const keys = { watches, session: watches.replace(':watches:', ':session:') };
  network.cut();
  await lost(b);

  /** Gives the stored URIs once B has recovered. */
  async function recover() {
    network.mend();
    for (const method of LIST_CHANGES) await stream.inbox.take(method);
    return (await store.hkeys(watches)).filter(Boolean).toSorted();
  }
  const send = (method, id) => stream.client.on(a).result(`resources/${method}`, { uri: `book://${id}` });
  return { a, store, stream, keys, recover, send };
}

const fields = (count) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`book://x${n}`, '']));

describe.skipIf(!programPath('redis-server'))("a legacy stream's subscriptions", () => {
  test.each(['watches', 'session'])('outlast the loss of the %s key', async (kind) => {
    const { store, stream, keys, recover } = await setUp();
    expect(await store.del(keys[kind])).toBe(1);
    expect(await recover()).toEqual(['book://1', 'book://end']);
    expect(await heardBeforeEnd(stream)).toEqual(['book://1']);
  });

  test('are written back without one that the client ended meanwhile', async () => {
    const { store, stream, keys, recover, send } = await setUp();
    await send('unsubscribe', 1);
    await store.del(keys.watches);
    expect(await recover()).toEqual(['book://end']);
    expect(await heardBeforeEnd(stream)).toEqual([]);
  });

  test('are written back with one that the client ended and took again', async () => {
    const { store, stream, keys, recover, send } = await setUp();
    await send('unsubscribe', 1);
    await send('subscribe', 1);
    await store.del(keys.watches);
    expect(await recover()).toEqual(['book://1', 'book://end']);
    expect(await heardBeforeEnd(stream)).toEqual(['book://1']);
  });

  test('stay ended if the client ended them all, which also leaves no key', async () => {
    const { a, stream, recover, send } = await setUp();
    for (const id of [1, 'end']) await send('unsubscribe', id);
    expect(await recover()).toEqual([]);
    await send('subscribe', 'end');
    for (const uri of ['book://1', 'book://end']) await a.server.notifyResourceUpdated(uri);
    expect(await heardBeforeEnd(stream)).toEqual([]);
  });

  test('can be ended while Redis is full, which does not hold up the recovery', async () => {
    const { store, stream, recover, send } = await setUp();
    await store.config('SET', 'maxmemory', '1');
    expect(await send('unsubscribe', 1)).toEqual({});
    expect(await recover()).toEqual(['book://end']);
    expect(await heardBeforeEnd(stream)).toEqual([]);
  });

  test('do not hold up the recovery if the session has no room for them', async () => {
    const { store, keys, recover } = await setUp();
    await store.del(keys.watches);
    await store.hset(keys.watches, fields(1000));
    expect(await recover()).toEqual(Object.keys(fields(1000)).toSorted());
  });

  test("leave at most 1,000 fields in the session's record", async () => {
    const { store, keys, send } = await setUp();
    await store.hset(keys.session, fields(998));
    const count = async () => (await store.hkeys(keys.session)).filter(Boolean).length;
    expect(await count()).toBe(999);
    for (const id of [1, 'end']) await send('unsubscribe', id);
    expect([await count(), await store.exists(keys.watches)]).toEqual([1000, 0]);
  });
});
