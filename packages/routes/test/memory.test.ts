import { once } from 'node:events';
import { gzipSync } from 'node:zlib';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { describe, expect, test } from 'vitest';
import { budget } from '@mcp-mount/core';
import { clientOfDocument, documentOf, textOf, WAYS } from './support.js';

const DOCUMENT = documentOf({ '/it': { get: { operationId: 'get' } } });
const JSON_TYPE = { 'content-type': 'application/json' };
const MIB = 1024 * 1024;

describe.each(WAYS)('$name', ({ reach }) => {
  test('a reply counts in the budget from its first bytes until its call ends', async () => {
    let finish;
    const client = await clientOfDocument(
      DOCUMENT,
      await reach((_req, res) => {
        res.writeHead(200, JSON_TYPE).write(`["${'x'.repeat(4 * MIB)}`);
        finish = () => res.end('"]');
      }),
    );
    const call = client.callTool('get');
    await expect.poll(() => budget.used).toBeGreaterThan(4 * MIB);
    finish();
    await call;
    expect(budget.used).toBeLessThan(MIB);
  });

  test.each([
    ['identity', String],
    ['gzip', gzipSync],
  ])('a reply in %s for which there is no room is an error, and its route finishes', async (name, encode) => {
    const others = budget.charge('others', 0);
    whenFinished(() => others.release());
    let finished: Promise<unknown>;
    const client = await clientOfDocument(
      DOCUMENT,
      await reach((_req, res) => {
        others.resize(budget.capacity - 8 * MIB);
        finished = once(res, 'finish');
        res
          .writeHead(201, { ...JSON_TYPE, 'content-encoding': name })
          .end(encode(`"${'x'.repeat(8 * MIB)}"`));
      }),
    );
    expect(textOf(await client.callTool('get'))).toMatch(
      /^201 Created. The request has run, .*memory budget/,
    );
    await finished;
  });
});
