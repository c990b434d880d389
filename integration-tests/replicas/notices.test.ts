import { McpServer } from 'mcp-mount';
import { describe, expect, test } from 'vitest';
import { backendAt, DATABASES } from '@mcp-mount/test-support/backends';
import { ERAS, MODERN } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import {
  caughtUp,
  connectTo,
  heardBeforeEnd,
  LIST_CHANGES,
  mountReplica,
  spawnPair,
  startBalancer,
  subscribe,
  subscribeEverywhere,
  switchesOf,
} from '@mcp-mount/test-support/fleet/fleet';
import { inspect } from '@mcp-mount/test-support/redis-topologies';

describe.runIf(programPath('nginx')).each(DATABASES)(
  'notices across replicas on $name',
  ({ startDatabase }) => {
    test('reach each subscriber of both eras once, from either replica behind nginx', async () => {
      const replicas = await spawnPair({ url: (await startDatabase()).url });
      const balancer = await startBalancer(replicas);
      const streams = await subscribeEverywhere(replicas);
      for (const era of [...ERAS, ...ERAS]) streams.push(await subscribe(balancer, era));

      for (const place of [...replicas, balancer]) {
        const client = await connectTo(place);
        await client.call('notify_lists');
        await client.call('touch', { uri: 'book://1' });
        await client.call('touch', { uri: 'book://unwatched' });
        for (const replica of replicas) await caughtUp(replica);
        await client.call('touch', { uri: 'book://end' });
        for (const stream of streams)
          expect(await heardBeforeEnd(stream)).toEqual([...LIST_CHANGES, 'book://1']);
      }
    });

    test('come from a process that serves no one', async () => {
      const { url } = await startDatabase();
      const stream = await subscribe(await mountReplica('A', { url }), MODERN);
      const job = new McpServer({ name: 'Shop', backend: backendAt({ url }) });
      await job.notifyResourceUpdated('book://1');
      await job.notifyResourceUpdated('book://end');
      expect(await heardBeforeEnd(stream)).toEqual(['book://1']);
    });
  },
);

describe.skipIf(!programPath('redis-server'))('notices on one Redis', () => {
  test.each([
    ['name', (url) => [{ url }, { name: 'Other' }]],
    ['name that holds a separator', (url) => [{ url }, { name: 'Shop:session' }]],
    ['prefix', (url) => [{ url, prefix: 'staging' }]],
    ['database', (url) => [{ url: `${url}/1` }]],
    ['keyPrefix in the client', (_url, redis) => [{ client: inspect(redis, { keyPrefix: 'app:' }) }]],
  ])('stay apart from a server with another %s, as do switches and sessions', async (_case, options) => {
    const redis = await startRedis();
    const shop = await mountReplica('A', { url: redis.url });
    const other = await mountReplica('B', ...options(redis.url, redis));
    const [modern, legacy] = await subscribeEverywhere([shop]);

    await other.server.notifyResourceUpdated('book://1');
    await other.server.enableTool('sale');
    expect([(await switchesOf(shop)).sale, (await switchesOf(other)).sale]).toEqual([false, true]);
    await shop.server.notifyResourceUpdated('book://end');
    expect([await heardBeforeEnd(modern), await heardBeforeEnd(legacy)]).toEqual([[], []]);
    expect((await legacy.client.on(other).send('ping').response).statusCode).toBe(404);
  });
});
