import { McpServer } from 'mcp-mount';
import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { connectBackend } from '@mcp-mount/test-support/backend';
import {
  connectTo,
  heardBeforeEnd,
  LIST_CHANGES,
  mountReplica,
  nextRound,
  recovered,
  spawnReplica,
  subscribeEverywhere,
  switchesOf,
  toldToRefetch,
  YES,
} from '@mcp-mount/test-support/fleet/fleet';
import { startRedisCluster, startSentinel } from '@mcp-mount/test-support/redis-topologies';

/** Uses each kind of key and message once, from one replica to the other. */
async function expectOneServer(a, b) {
  const streams = await subscribeEverywhere([a, b]);
  const modern = await connectTo(a);
  await modern.call('notify_lists');
  await modern.call('switch', { name: 'sale', on: true });
  expect((await switchesOf(b)).sale).toBe(true);
  await modern.call('touch', { uri: 'book://end' });
  for (const stream of streams)
    expect(await heardBeforeEnd(stream)).toEqual([...LIST_CHANGES, LIST_CHANGES[0]]);

  const first = await modern.call('order');
  await nextRound(modern.on(b), 'order', first);
  const second = await nextRound(modern.on(a), 'order', first);
  expect(textOf(await nextRound(modern, 'order', second))).toBe('hold on A, charge on A, ship on A');

  const legacy = await connectTo(a, LEGACY);
  const call = legacy.send('tools/call', { name: 'confirm' });
  const { id } = await call.inbox.take('elicitation/create');
  await legacy.on(b).post({ jsonrpc: '2.0', id, result: YES });
  expect(textOf((await call.reply()).result)).toBe('accept on A');
  return streams;
}

/** Keys spread over the nodes and messages keep their order, which a url to one node cannot do. */
async function expectKeysToSpread(cluster) {
  const backend = redisBackend({
    client: cluster.connect({ keyPrefix: 'app:', enableOfflineQueue: false }),
  });
  const [a, b] = [await connectBackend(backend), await connectBackend(backend)];
  const names = Array.from({ length: 200 }, (_, n) => `name ${n}`);
  await Promise.all(
    names.flatMap((name) => [
      a.connection.update(name, { set: { field: name }, ttlMs: 60_000, owner: 'ada' }),
      a.connection.publish(name),
    ]),
  );
  await b.connection.caughtUp();
  expect(b.messages).toEqual(names);
  for (const { client } of cluster.nodes)
    expect((await client.keys('app:mcp-mount:v1:Shop:name *')).length).toBeGreaterThan(30);

  await Promise.all([a, b].map(({ connection }) => connection.close()));
  const onOneNode = new McpServer({ name: 'Shop', backend: redisBackend({ url: cluster.nodes[0].url }) });
  await expect(onOneNode.start()).rejects.toThrow('it is one node of a Redis Cluster');
}

describe.skipIf(!programPath('redis-server'))("the app's own client", () => {
  test('makes one server on a Cluster of three nodes, through the crash of the one that carries the bus', async () => {
    const cluster = await startRedisCluster();
    await expectKeysToSpread(cluster);
    const a = await mountReplica('A', { client: cluster.connect() });
    const b = await spawnReplica('B', 'express', { seeds: cluster.seeds, tasks: {} });
    const streams = await expectOneServer(a, b);

    const channels = await Promise.all(
      cluster.nodes.map(({ client }) => client.pubsub('CHANNELS', 'mcp-mount:*:0')),
    );
    expect(channels.flat()).toEqual(['mcp-mount:v1:Shop:bus:0']);
    const busNode = cluster.nodes[channels.findIndex(({ length }) => length > 0)];
    await busNode.stop();
    expect(textOf(await (await connectTo(a)).call('where'))).toBe('A');
    await busNode.start();
    await recovered(a, b);
    for (const stream of streams) await toldToRefetch(stream);
    await expect
      .poll(() => connectTo(b).then((client) => client.call('switch', { name: 'browse', on: false })))
      .toBeDefined();
    await expect.poll(() => switchesOf(a)).toEqual({ sale: true, browse: false });
    expect(await b.stop('SIGTERM')).toEqual([0, null]);
  });

  test('follows Sentinel to a new master', async () => {
    const sentinel = await startSentinel();
    const a = await mountReplica('A', { client: sentinel.connect() });
    const b = await mountReplica('B', { client: sentinel.connect() });
    const streams = await subscribeEverywhere([a, b]);

    await sentinel.master.stop();
    await recovered(a, b);
    for (const stream of streams) await toldToRefetch(stream);
    expect(textOf(await streams[1].client.on(b).call('where'))).toBe('B');
    await expectOneServer(a, b);
  });
});
