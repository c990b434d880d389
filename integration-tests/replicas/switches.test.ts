import { describe, expect, test } from 'vitest';
import { backendAt, DATABASES } from '@mcp-mount/test-support/backends';
import { connectBackend } from '@mcp-mount/test-support/backend';
import { ERAS, MODERN, textOf } from '@mcp-mount/test-support/messages';
import {
  connectTo,
  mountPair,
  mountReplica,
  spawnPair,
  subscribe,
  switchesOf,
  toolNames,
} from '@mcp-mount/test-support/fleet/fleet';
import { startNetwork } from '@mcp-mount/test-support/network';
import { createShop } from '@mcp-mount/test-support/fleet/shop.js';

describe.each(DATABASES)('tool switches across replicas on $name', ({ startDatabase }) => {
  test('hold on every replica, and on one that starts after all have died', async () => {
    const [a, b] = await spawnPair({ url: (await startDatabase()).url });
    const client = await connectTo(a);
    await client.call('switch', { name: 'sale', on: true });
    await client.on(b).call('switch', { name: 'browse', on: false });
    for (const replica of [a, b]) expect(await switchesOf(replica)).toEqual({ sale: true, browse: false });

    await Promise.all([a.stop(), b.stop()]);
    await b.start();
    expect(textOf(await client.call('sale'))).toBe('Half price.');
    expect(textOf(await client.call('browse'))).toBe('Unknown tool: browse');
  });

  describe('with a replica that lags', () => {
    const TOLD = 'notifications/tools/list_changed';

    async function setUp(era) {
      const database = await startDatabase();
      const network = await startNetwork(database);
      const a = await mountReplica('A', { url: database.url });
      const b = await mountReplica('B', { url: network.url });
      return { a, b, network, url: database.url, ...(await subscribe(a, era)) };
    }

    test.each(ERAS)('hold there before a %s client is told', async (era) => {
      const { a, b, network, client, inbox } = await setUp(era);
      for (const [method, outcome] of [
        ['enableTool', 'Half price.'],
        ['disableTool', 'Unknown tool: sale'],
      ]) {
        network.lagFor(150);
        const switched = a.server[method]('sale');
        await inbox.take(TOLD);
        const [names, result] = await Promise.all([toolNames(client.on(b)), client.call('sale')]);
        expect([names.includes('sale'), textOf(result)]).toEqual([method === 'enableTool', outcome]);
        await switched;
      }
    });

    test('hold there when a process that serves no one has switched', async () => {
      const { b, network, url } = await setUp(MODERN);
      network.lagFor(150);
      await createShop({ backend: backendAt({ url }) }).enableTool('sale');
      expect((await switchesOf(b)).sale).toBe(true);
    });

    test('are announced without it after a while, and again when it has them', async () => {
      const { a, b, network, inbox } = await setUp(MODERN);
      const catchUp = network.lag();
      await a.server.enableTool('sale');
      await inbox.take(TOLD);
      catchUp();
      await inbox.take(TOLD);
      expect((await switchesOf(b)).sale).toBe(true);
    });
  });

  test('end the same everywhere when two replicas switch at once', async () => {
    const database = await startDatabase();
    const [a, b] = await mountPair(database);
    const { connection: store } = await connectBackend(backendAt({ url: database.url }));
    for (let round = 0; round < 20; round++) {
      const [on, off] = round % 2 ? [a, b] : [b, a];
      await Promise.all([on.server.enableTool('sale'), off.server.disableTool('sale')]);
      const { sale } = await switchesOf(a);
      expect((await switchesOf(b)).sale).toBe(sale);
      const stored = async () => JSON.parse(await store.get('switches', 'sale')).enabled;
      await expect.poll(stored).toBe(sale);
    }
  });

  test('overrule a switch from a replica whose clock is ahead', async () => {
    const database = await startDatabase();
    const ahead = JSON.stringify({ enabled: true, at: Date.now() + 3_600_000 });
    const { connection: store } = await connectBackend(backendAt({ url: database.url }));
    await store.update('switches', { set: { sale: ahead } });
    const [a, b] = await mountPair(database);
    expect((await switchesOf(b)).sale).toBe(true);
    await a.server.disableTool('sale');
    expect((await switchesOf(b)).sale).toBe(false);
  });
});
