import fc from 'fast-check';
import { memoryBackend } from 'mcp-mount';
import { describe, expect, test } from 'vitest';
import { connectBackend } from '@mcp-mount/test-support/backend';
import { startPostgres } from '@mcp-mount/test-support/postgres';
import { connect, HAS_POSTGRES } from './support.js';

const KEYS = ['a', 'b', 'c', 'd\0'];
const values = (maxKeys) =>
  fc.dictionary(fc.constantFrom('x', 'y', 'z'.repeat(400)), fc.constantFrom(null, '', 'NULL', '\0"é'), {
    maxKeys,
  });
const updates = fc.tuple(
  fc.constantFrom(...KEYS),
  fc.record(
    {
      set: values(3),
      when: values(1),
      clear: fc.boolean(),
      maxFields: fc.integer({ min: 1, max: 3 }),
      ttlMs: fc.constantFrom(600_000, Number.MAX_SAFE_INTEGER),
      owner: fc.constantFrom('ada', 'bob', ''),
    },
    { requiredKeys: ['set'] },
  ),
);

/** The records and quotas whose figures differ from what is stored under them. */
const MISCOUNTED = `
  SELECT key FROM mcp_mount.records r FULL JOIN (
    SELECT key, count(*), 256 + sum(96 + octet_length(name) + octet_length(value)) AS bytes FROM mcp_mount.fields GROUP BY key
  ) f USING (key) WHERE (r.field_count, r.bytes) IS DISTINCT FROM (f.count, f.bytes)
  UNION ALL
  SELECT owner FROM mcp_mount.quotas q FULL JOIN (
    SELECT owner, sum(bytes) FROM mcp_mount.records WHERE owner IS NOT NULL GROUP BY owner
  ) r USING (owner) WHERE q.bytes IS DISTINCT FROM r.sum`;

describe.skipIf(!HAS_POSTGRES)('updates that share a query', () => {
  test('do what they do in memory, in their order', async () => {
    const { url, query } = await startPostgres();
    const users = [await connect({ url }), await connectBackend(memoryBackend())];
    for (const burst of fc.sample(fc.array(updates, { maxLength: 70, size: 'max' }), {
      seed: 1,
      numRuns: 30,
    })) {
      const [actual, expected] = await Promise.all(
        users.map(async ({ connection }) => [
          await Promise.all(burst.map((update) => connection.update(...update))),
          await Promise.all(KEYS.map((key) => connection.read(key))),
        ]),
      );
      expect(actual).toEqual(expected);
    }
    expect(await query(MISCOUNTED)).toEqual([]);
  });

  test('of several replicas never deadlock, with each other or with a sweep, and keep the quotas exact', async () => {
    const postgres = await startPostgres({ settings: { deadlock_timeout: '20ms' } });
    const users = await Promise.all(
      [1, 2, 3].map(() => connect({ url: postgres.url, maxBytesPerCaller: 4000 })),
    );
    const owners = fc.nat(9).map(String);
    const write = fc.tuple(
      fc.nat(200).map(String),
      fc.record({ set: values(3), ttlMs: fc.integer({ min: 1, max: 200 }), owner: owners }),
    );
    const refusals = await Promise.all(
      users.flatMap(({ connection }, seed) =>
        fc.sample(write, { seed, numRuns: 400, unbiased: true }).map((update) =>
          connection.update(...update).then(
            () => [],
            ({ bound }) => [bound],
          ),
        ),
      ),
    );
    expect(new Set(refusals.flat())).toEqual(
      new Set(["this caller's quota of 4000 bytes (maxBytesPerCaller)"]),
    );
    expect(await postgres.query(MISCOUNTED)).toEqual([]);
    expect(postgres.program.output).not.toMatch('deadlock detected');
  });

  test('are not failed by half a surrogate pair in one of them', async () => {
    const { connection } = await connect({ url: (await startPostgres()).url });
    const written = await Promise.all(
      ['\ud800', 'whole'].map((text) => connection.update(text, { set: { text } })),
    );
    expect([written, await connection.get('\ud800', 'text')]).toEqual([[true, true], '\ufffd']);
  });
});
