import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import {
  caughtUp,
  heardBeforeEnd,
  mountReplica,
  spawnReplica,
  subscribe as subscribeToShop,
} from '@mcp-mount/test-support/fleet/fleet';
import { inspect } from '@mcp-mount/test-support/redis-topologies';
import { EXPRESS, FASTIFY } from '@mcp-mount/test-support/hosts';
import { ERAS, LEGACY, MODERN } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { HAS_RELEASE, onRelease } from '@mcp-mount/test-support/release';
import { deferred, heard, serveTracker, subscribe } from '@mcp-mount/test-support/tenants';
import { itemsOf } from '../../../../test-support/src/tenant-tracker.js';

async function startReplica({ url }, host, era, load) {
  const replica = await serveTracker({ host, era }, { backend: redisBackend({ url }), load });
  await replica.server.start();
  return replica;
}

const editionOf = async (client) => (await client.result('tools/list')).tools[1].description;

describe.skipIf(!programPath('redis-server'))('across replicas', () => {
  test.each(ERAS)('a client of %s that was told of a reload never gets the old list', async (era) => {
    const redis = await startRedis();
    let [edition, gate] = [' 1', Promise.resolve()];
    async function load(tenant) {
      const items = itemsOf(tenant, edition);
      await gate;
      return items;
    }
    const [a, b, c] = await Promise.all(
      [FASTIFY, EXPRESS, FASTIFY].map((host) => startReplica(redis, host, era, load)),
    );
    const [told, bystander] = [
      await subscribe(await b.join('acme')),
      await subscribe(await b.join('globex')),
    ];

    // The first has nothing loaded, the second has the old list, and the third is loading it.
    const held = (gate = deferred());
    const early = editionOf(await c.join('acme'));
    await expect.poll(() => c.server.loads).toEqual(['acme']);
    [edition, gate] = [' 2', Promise.resolve()];
    const reloading = a.server.reloadSource('custom', 'acme');
    await told.inbox.take('notifications/tools/list_changed');
    held.resolve();
    for (const replica of [a, b, c]) expect(await editionOf(await replica.join('acme'))).toBe('acme 2');
    expect(await early).toBe('acme 2');

    await reloading;
    await a.server.notifyResourceUpdated('issue://1', { tenant: 'acme' });
    await a.server.notifyResourceUpdated('issue://end');
    expect([await heard(told), await heard(bystander)]).toEqual([['prompts', 'resources', 'issue://1'], []]);
    expect(await editionOf(await b.join('globex'))).toBe('globex 1');
  });

  test('a replica that was cut off drops what it had loaded', async () => {
    const redis = await startRedis();
    let edition = ' 1';
    const replica = await startReplica(redis, FASTIFY, MODERN, (tenant) => itemsOf(tenant, edition));
    const client = await replica.join('acme');
    const stream = await subscribe(client);
    edition = ' 2';
    await redis.stop();
    await redis.start();
    await stream.inbox.take('notifications/tools/list_changed');
    expect(await editionOf(client)).toBe('acme 2');
  });

  // Replicas have sent these very texts. Add samples for a new version; never edit one.
  test('version 1 of the messages about audiences and sources is understood', async () => {
    const redis = await startRedis();
    const replica = await startReplica(redis, FASTIFY, MODERN);
    const [acme, globex] = [
      await subscribe(await replica.join('acme')),
      await subscribe(await replica.join('globex')),
    ];
    for (const rest of [
      '"topic":"audience-notice","payload":[{"tenant":"globex","subject":"ann"},{"topic":"prompts","method":"notifications/prompts/list_changed"}]',
      '"topic":"source-drop","payload":["custom","acme"]',
      '"topic":"source-changed","payload":["custom","acme"]',
      '"topic":"notice","payload":{"topic":"uri:issue://end","method":"notifications/resources/updated","params":{"uri":"issue://end"}}',
    ])
      await inspect(redis).publish('mcp-mount:v1:Tracker:bus:0', `{"v":1,"from":"other",${rest}}`);
    expect([await heard(acme), await heard(globex)]).toEqual([
      ['tools', 'prompts', 'resources'],
      ['prompts'],
    ]);
    expect(replica.server.loads).toEqual(['acme', 'globex', 'acme']);
  });

  test.skipIf(!HAS_RELEASE)("a replica of 0.1.0 passes one tenant's notices to nobody", async () => {
    const { url } = await startRedis();
    const files = ['replica-main.js', 'shop.js'].map(
      (name) => new URL(`../../../../test-support/src/fleet/${name}`, import.meta.url),
    );
    const old = await spawnReplica('old', 'fastify', { url }, (await onRelease(files)).slice(0, 1));
    const { server } = await mountReplica('current', { url });
    const streams = [await subscribeToShop(old, MODERN), await subscribeToShop(old, LEGACY)];

    server.source('custom', { key: () => 'acme' }, () => []);
    await server.reloadSource('custom', 'acme');
    await server.notifyToolsChanged({ tenant: 'acme' });
    await server.notifyResourceUpdated('book://1', { subject: 'ann' });
    await server.notifyResourceUpdated('book://end');
    await caughtUp(old);
    expect(await Promise.all(streams.map(heardBeforeEnd))).toEqual([[], []]);
  });
});
