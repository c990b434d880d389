import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { postgresBackend } from 'mcp-mount/postgres';
import { describe, expect, test } from 'vitest';
import { connectBackend } from '@mcp-mount/test-support/backend';
import { startPostgres } from '@mcp-mount/test-support/postgres';
import { postgresProgram } from '@mcp-mount/examples/cluster/postgres';
import { HAS_POSTGRES } from './support.js';

const SAMPLE = readFileSync(new URL('stored-v1.sql', import.meta.url), 'utf8');

async function open(sample) {
  const postgres = await startPostgres();
  if (sample) await postgres.query(sample);
  const { connection } = await connectBackend(postgresBackend({ url: postgres.url }), 'Book shop');
  return { ...postgres, connection };
}

describe.skipIf(!HAS_POSTGRES)('the tables of version 1', () => {
  test('give their records, quotas, counters and jobs', async () => {
    const { connection, query } = await open(SAMPLE);
    const [key, field] = ['k'.repeat(400), 'n'.repeat(400)];
    expect(Object.fromEntries(await connection.read('lasting'))).toEqual({
      plain: 'value',
      empty: '',
      'a\0b': '\0\x01📚',
    });
    expect(await connection.get(key, field)).toBe('long names');
    expect((await connection.increment('calls', 1000)).count).toBe(3);
    await connection.update(key, { set: { [field]: null } });
    expect(await query('SELECT * FROM mcp_mount.quotas')).toEqual([]);

    // The sample's times are those of the clock that made it.
    await query("UPDATE mcp_mount.jobs SET run_at = 'epoch'");
    const queue = await connection.openQueue('jobs');
    expect(await queue.count('ada')).toEqual({ total: 1, own: 1 });
    const given = new Set();
    queue.work(async (data) => (given.add(data), 'done'), 2);
    await expect.poll(() => given).toEqual(new Set([{ n: 1 }, { n: 2, text: '\0' }]));
  });

  test('become the same as new ones, so no released migration has been changed', async () => {
    const [migrated, fresh] = [await open(SAMPLE), await open()].map(({ url }) =>
      execFileSync(postgresProgram('pg_dump'), ['--schema-only', url], { encoding: 'utf8' }).replace(
        /^\\.*/gm,
        '',
      ),
    );
    expect(migrated).toContain('CREATE TABLE mcp_mount.records');
    expect(migrated).toBe(fresh);
  });
});
