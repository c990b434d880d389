import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import {
  caughtUp,
  connectTo,
  heardBeforeEnd,
  LIST_CHANGES,
  lost,
  mountPair,
  mountReplica,
  nextRound,
  recovered,
  subscribe,
  subscribeEverywhere,
  switchesOf,
  toldToRefetch,
} from '@mcp-mount/test-support/fleet/fleet';
import { startNetwork } from '@mcp-mount/test-support/network';
import { inspect } from '@mcp-mount/test-support/redis-topologies';
import { gate } from '@mcp-mount/test-support/task-sites';
import { CONNECT } from '@mcp-mount/core';

const DURABLE = ['--appendonly', 'yes', '--appendfsync', 'always'];
const SWITCHED = { sale: true, browse: false };

async function switchBoth(replica) {
  const client = await connectTo(replica);
  await client.call('switch', { name: 'sale', on: true });
  await client.call('switch', { name: 'browse', on: false });
}

/** What each replica seals, every other opens. */
async function expectOneSecret(replicas) {
  for (const maker of replicas) {
    const client = await connectTo(maker, LEGACY);
    for (const other of replicas) await expect.poll(() => client.on(other).result('ping')).toEqual({});
  }
}

describe.skipIf(!programPath('redis-server'))('when Redis returns', () => {
  test.each([
    ['with its data', DURABLE],
    ['empty', []],
  ])('%s, replicas agree again and subscribers are told to refetch', async (_state, args) => {
    const redis = await startRedis(args);
    const [a, b] = await mountPair(redis);
    await switchBoth(a);
    await caughtUp(b);
    const streams = await subscribeEverywhere([a, b]);
    const modern = await connectTo(a);
    const asked = await modern.call('confirm');

    await redis.stop();
    await redis.start();
    await recovered(a, b);
    for (const stream of streams) await toldToRefetch(stream);
    for (const id of [1, 'end']) await modern.call('touch', { uri: `book://${id}` });
    for (const stream of streams) expect(await heardBeforeEnd(stream)).toEqual(['book://1']);

    const c = await mountReplica('C', { url: redis.url });
    for (const replica of [a, b, c]) expect(await switchesOf(replica)).toEqual(SWITCHED);
    await expectOneSecret([a, b, c]);
    expect(textOf(await nextRound(modern.on(c), 'confirm', asked))).toBe('accept on A');
    const moved = await streams[1].client.on(c).openSessionStream();
    for (const id of [1, 'end']) await modern.call('touch', { uri: `book://${id}` });
    expect(await heardBeforeEnd(moved)).toEqual(['book://1']);
  });

  test('empty, and a new replica gets there first, the older sessions and switches still hold', async () => {
    const redis = await startRedis();
    const network = await startNetwork(redis);
    const [a, b] = await mountPair(network);
    await switchBoth(a);
    const client = await connectTo(a, LEGACY);
    network.cut();
    await redis.stop();
    await redis.start();

    const c = await mountReplica('C', { url: redis.url });
    const stream = await subscribe(c, LEGACY);
    network.mend();
    await recovered(a, b);
    await expect.poll(() => client.on(c).result('ping')).toEqual({});
    await stream.inbox.take('notifications/tools/list_changed');
    expect(await switchesOf(c)).toEqual(SWITCHED);
    await expectOneSecret([a, b, c]);
  });

  test('flushed under running replicas, they give the secret and the switches to one that starts', async () => {
    const redis = await startRedis();
    const a = await mountReplica('A', { url: redis.url });
    await switchBoth(a);
    const client = await connectTo(a, LEGACY);
    await inspect(redis).flushall();
    const b = await mountReplica('B', { url: redis.url });
    await expect.poll(() => switchesOf(b)).toEqual(SWITCHED);
    await expect.poll(() => client.on(b).result('ping')).toEqual({});
  });

  test("a reload does not take a GET stream that is just opening for its session's older one", async () => {
    const redis = await startRedis();
    const older = await subscribe(await mountReplica('A', { url: redis.url }), LEGACY);
    const reloaded = gate();
    // Holds back the write that names the new stream, until a reload has read the older one's name.
    async function connect(user) {
      const connection = await redisBackend({ url: redis.url })[CONNECT](user);
      const [read, update] = [connection.read.bind(connection), connection.update.bind(connection)];
      connection.update = async (key, change) => {
        if (change.set.stream) {
          connection.read = (other) =>
            read(other).finally(() => other === key && setImmediate(() => reloaded.open()));
          user.onRecovered();
          await reloaded;
        }
        return update(key, change);
      };
      return connection;
    }
    const b = await mountReplica('B', { url: redis.url }, { backend: { [CONNECT]: connect } });
    const newer = await older.client.on(b).openSessionStream();
    await b.server.notifyResourceUpdated('book://1');
    expect(await newer.inbox.take(({ params }) => params?.uri === 'book://1')).toBeDefined();
  });

  describe('to one replica, while the other never lost it', () => {
    async function cutOffB() {
      const redis = await startRedis();
      const network = await startNetwork(redis);
      const a = await mountReplica('A', { url: redis.url });
      const b = await mountReplica('B', { url: network.url });
      const [onA, onB] = [await subscribe(a, LEGACY), await subscribe(b, LEGACY)];
      network.cut();
      await lost(b);
      return { a, b, onA, onB, mend: network.mend };
    }

    test("the other's subscribers refetch for a notice that could not be sent", async () => {
      const { b, onA, mend } = await cutOffB();
      await b.server.notifyResourceUpdated('book://1');
      mend();
      expect(await heardBeforeEnd(onA)).toEqual([...LIST_CHANGES, 'book://1']);
    });

    test('it takes up a switch, and a client that fetched the old list from it is told again', async () => {
      const { a, b, onA, mend } = await cutOffB();
      await a.server.enableTool('sale');
      await onA.inbox.take('notifications/tools/list_changed');
      expect((await switchesOf(b)).sale).toBe(false);
      mend();
      await onA.inbox.take('notifications/tools/list_changed');
      expect((await switchesOf(b)).sale).toBe(true);
    });

    test('it takes up the subscriptions that its session has changed', async () => {
      const { a, onB, mend } = await cutOffB();
      await onB.client.on(a).result('resources/unsubscribe', { uri: 'book://1' });
      await onB.client.result('resources/subscribe', { uri: 'book://2' });
      mend();
      await onB.inbox.take(({ params }) => params?.uri === 'book://2');
      expect(await heardBeforeEnd(onB)).toEqual(LIST_CHANGES);
    });

    test('it ends a session that was deleted', async () => {
      const { a, b, onB, mend } = await cutOffB();
      await onB.client.on(a).endSession();
      mend();
      await onB.inbox.closed();
      expect((await onB.client.on(b).send('ping').response).statusCode).toBe(404);
    });

    test('a GET stream that opened on it meanwhile takes over, with its subscriptions', async () => {
      const { b, onA, mend } = await cutOffB();
      const newer = await onA.client.on(b).openSessionStream();
      mend();
      await Promise.all([toldToRefetch(newer), onA.inbox.closed()]);
      expect(newer.inbox.isClosed).toBe(false);
    });
  });
});
