import { describe, expect, test } from 'vitest';
import { backendAt, DATABASES } from '@mcp-mount/test-support/backends';
import { EXPRESS, FASTIFY } from '@mcp-mount/test-support/hosts';
import { ERAS, MODERN } from '@mcp-mount/test-support/messages';
import { deferred, heard, serveTracker, subscribe } from '@mcp-mount/test-support/tenants';
import { itemsOf } from '@mcp-mount/test-support/tenant-tracker.js';

async function startReplica({ url }, host, era, load, source) {
  const replica = await serveTracker({ host, era }, { backend: backendAt({ url }), load, source });
  await replica.server.start();
  return replica;
}

const editionOf = async (client) => (await client.result('tools/list')).tools[1].description;

describe.each(DATABASES)('across replicas on $name', ({ startDatabase }) => {
  test.each(ERAS)('a client of %s that was told of a reload never gets the old list', async (era) => {
    const database = await startDatabase();
    let [edition, gate] = [' 1', Promise.resolve()];
    async function load(tenant) {
      const items = itemsOf(tenant, edition);
      await gate;
      return items;
    }
    const [a, b, c] = await Promise.all(
      [FASTIFY, EXPRESS, FASTIFY].map((host) => startReplica(database, host, era, load)),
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
    const database = await startDatabase();
    let edition = ' 1';
    const replica = await startReplica(database, FASTIFY, MODERN, (tenant) => itemsOf(tenant, edition));
    const client = await replica.join('acme');
    const stream = await subscribe(client);
    edition = ' 2';
    await database.stop();
    await database.start();
    await stream.inbox.take('notifications/tools/list_changed');
    expect(await editionOf(client)).toBe('acme 2');
  });

  test('a notice keeps its audience, also one of callers without a tenant', async () => {
    const database = await startDatabase();
    const source = { key: () => 'acme' };
    const [a, b] = await Promise.all(
      [1, 2].map(() => startReplica(database, FASTIFY, MODERN, itemsOf, source)),
    );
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
