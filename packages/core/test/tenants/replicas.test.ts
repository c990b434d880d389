import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { EXPRESS, FASTIFY } from '@mcp-mount/test-support/hosts';
import { ERAS, MODERN } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { deferred, heard, serveTracker, subscribe } from '@mcp-mount/test-support/tenants';
import { itemsOf } from '../../../../test-support/src/tenant-tracker.js';

async function startReplica({ url }, host, era, load, source) {
  const replica = await serveTracker({ host, era }, { backend: redisBackend({ url }), load, source });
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

  test('a notice keeps its audience, also one of callers without a tenant', async () => {
    const redis = await startRedis();
    const source = { key: () => 'acme' };
    const [a, b] = await Promise.all([1, 2].map(() => startReplica(redis, FASTIFY, MODERN, itemsOf, source)));
    const [acme, personal] = [
      await subscribe(await b.join('acme')),
      await subscribe(await b.join(undefined)),
    ];
    await a.server.notifyToolsChanged({ subject: 'ann' });
    await a.server.notifyPromptsChanged({ tenant: 'acme', subject: 'ann' });
    await a.server.notifyResourceUpdated('issue://end');
    expect([await heard(acme), await heard(personal)]).toEqual([['prompts'], ['tools']]);
  });
});
