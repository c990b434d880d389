import { Redis } from 'ioredis';
import { describe, expect, onTestFinished, test } from 'vitest';
import { backendAt, BACKENDS, DATABASES } from '@mcp-mount/test-support/backends';
import { ERAS } from '@mcp-mount/test-support/messages';
import { startNetwork } from '@mcp-mount/test-support/network';
import { ADA, limitedServer, passing, serve } from './support.js';

const BOB = { subject: 'bob\0', tenant: 'acme' };

test.each(BACKENDS)('exactly the limit passes on three replicas, $name', async ({ start }) => {
  const backend = await start();
  const sites = await Promise.all(
    [1, 2, 3].map(() => serve(limitedServer({ limit: 25 }, { backend: backend() }))),
  );
  const clientsOf = (caller) =>
    Promise.all(sites.flatMap((site) => ERAS.map((era) => site.as(caller, { era }))));
  const [ada, bob] = await Promise.all([ADA, BOB].map(clientsOf));
  expect(await Promise.all([passing(90, ...ada), passing(30, ...bob)])).toEqual([25, 25]);
});

describe.each(DATABASES)('on $name', ({ name, startDatabase }) => {
  test.each(['cut', 'swallow'])('each replica counts for itself in an outage (%s)', async (fault) => {
    const network = await startNetwork(await startDatabase());
    const servers = [1, 2].map(() =>
      limitedServer({ limit: 5 }, { backend: backendAt({ url: network.url }) }),
    );
    const sites = await Promise.all(servers.map(serve));
    const clientsOf = (caller) => Promise.all(sites.map((site) => site.as(caller)));
    const [ada, bob] = await Promise.all([ADA, BOB].map(clientsOf));
    expect(await passing(3, ada[0])).toBe(3);

    network[fault]();
    const passed = await Promise.all([passing(8, ada[0]), passing(8, bob[0]), passing(8, bob[1])]);
    expect(passed).toEqual([2, 5, 5]);
    const warnings = servers[0].lines.filter(({ message }) => message.startsWith('rateLimit'));
    expect(warnings).toHaveLength(1);

    network.mend();
    let users = 0;
    const sharedPasses = async () => passing(12, ...(await clientsOf({ subject: `user${users++}` })));
    await expect.poll(sharedPasses).toBe(5);
  });

  test.runIf(name === 'Redis')('the key of a count is frozen, and names no caller', async () => {
    const { url } = await startDatabase();
    const redis = new Redis(url);
    onTestFinished(() => redis.disconnect());
    const site = await serve(limitedServer({ limit: 5 }, { backend: backendAt({ url }) }));
    await passing(2, await site.as(ADA));
    expect(await redis.keys('*:limit:*')).toMatchInlineSnapshot(`
      [
        "mcp-mount:v1:Shop:limit:60000:0:0K8UkUlz_Tv1LzbbHE4qcy",
      ]
    `);
  });
});
