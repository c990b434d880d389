import { describe, expect, test } from 'vitest';
import { startIssuer } from '@mcp-mount/test-support/issuer';
import { initialize } from '@mcp-mount/test-support/client-report';
import { beforeSuite, whenFinished } from '@mcp-mount/test-support/cleanup';
import { textOf } from '@mcp-mount/test-support/messages';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { startSmall } from './small-heap.js';

const MIB = 1024 * 1024;

/** Three characters of JSON for each, and some sixty bytes once it is parsed. */
const emptyObjects = (length) => Array.from({ length }, () => ({}));

function connect({ url }) {
  const client = new HttpWireClient(url);
  whenFinished(() => client.close());
  return client.connect();
}

describe('what a process remembers, on a heap of 256 MB', () => {
  /** Gives what the heap grows by while `fill` runs. */
  async function growthOf(fill) {
    const before = (await site.memory()).heapUsed;
    await fill();
    return (await site.memory()).heapUsed - before;
  }
  let site;
  beforeSuite(async () => (site = await startSmall('fastify')));

  test("sessions' extensions take no more than their text", async () => {
    const capabilities = { extensions: { 'com.example/many': { list: emptyObjects(2700) } } };
    const growth = await growthOf(async () => {
      for (let made = 0; made < 160; made++) await (await initialize(site, { capabilities })).result('ping');
    });
    // The text is 1.2 MiB, and parsed it would be 25.
    expect(growth).toBeGreaterThan(MIB);
    expect(growth).toBeLessThan(5 * MIB);
  });

  test('tokens stay within 16 Mi characters and their claims', async () => {
    const [issuer, client] = [await startIssuer(), await connect(site)];
    const growth = await growthOf(async () => {
      for (let jti = 0; jti < 16; jti++) {
        const token = await issuer.sign({ jti: String(jti), padding: 'x'.repeat(MIB) });
        expect(textOf(await client.call('verify', { token, options: issuer.options }))).toBe('ada');
      }
    });
    expect(growth).toBeLessThan((16 + 12 + 3) * MIB);
  });
});
