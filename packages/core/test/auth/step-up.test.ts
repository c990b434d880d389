import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { inspect } from '@mcp-mount/test-support/redis-topologies';
import { FRAMEWORKS } from '@mcp-mount/test-support/hosts';
import { LEGACY } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { as, createServer, guarded } from '@mcp-mount/test-support/callers';

const URI = 'shop://stock';
/** As released replicas send it. Never edit it. */
const FROZEN_CHANGE = `{"type":"watch","uri":"${URI}","isWatched":true,"grant":{"scopes":["stock"],"expiresAt":4102444800}}`;

describe.skipIf(!programPath('redis-server'))('a session that steps up on another replica', () => {
  async function listenWithoutScopes() {
    const redis = await startRedis();
    const [here, there] = await Promise.all(
      FRAMEWORKS.map(async (host) => {
        const server = createServer({ backend: redisBackend({ url: redis.url }) });
        server.resource(URI, { scopes: ['stock'] }, () => 'stock');
        await server.start();
        return host.start({ server, ...guarded() });
      }),
    );
    const client = await here.connect({ era: LEGACY, headers: as({ subject: 'ada' }) });
    const { inbox } = await client.listen();
    const heard = async () => (await inbox.take('notifications/resources/updated')).params.uri;
    return { redis, there, client, heard };
  }

  test('hears on the stream that it has, and its claims stay off the bus', async () => {
    const { redis, there, client, heard } = await listenWithoutScopes();
    const bus = inspect(redis);
    const messages = [];
    bus.on('pmessage', (_pattern, _channel, message) => messages.push(message));
    await bus.psubscribe('*');

    client.url = there.url;
    client.headers = as({ subject: 'ada', scopes: ['stock'], expiresAt: 4102444800, claims: { pin: 1234 } });
    await client.result('resources/subscribe', { uri: URI });
    await there.server.notifyResourceUpdated(URI);
    expect(await heard()).toBe(URI);
    await expect.poll(() => messages.join()).toContain(FROZEN_CHANGE);
  });

  test('is understood in the frozen format', async () => {
    const { redis, there, heard } = await listenWithoutScopes();
    const store = inspect(redis);
    const [record] = await store.keys('mcp-mount:v1:Shop:session:*');
    const payload = `["${record.split(':').at(-1)}",${FROZEN_CHANGE}]`;
    await store.publish(
      'mcp-mount:v1:Shop:bus:0',
      `{"v":1,"from":"other","topic":"session-change","payload":${payload}}`,
    );
    await there.server.notifyResourceUpdated(URI);
    expect(await heard()).toBe(URI);
  });
});
