import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { connectTo, mountReplica } from '@mcp-mount/test-support/fleet/fleet';
import { ERAS } from '@mcp-mount/test-support/messages';
import { startPostgres } from '@mcp-mount/test-support/postgres';
import { Client } from 'pg';
import { connect, HAS_POSTGRES, holdHeartbeats } from './support.js';

const COUNTS = ['records', 'fields', 'quotas', 'counters'].map(
  (name) => `(SELECT count(*)::int FROM mcp_mount.${name}) AS ${name}`,
);

describe.skipIf(!HAS_POSTGRES)('what replicas ask of Postgres', () => {
  test('nothing for a plain call or a list', async () => {
    // A slow run would count their queries.
    holdHeartbeats();
    const replica = await mountReplica('A', { url: (await startPostgres()).url });
    const clients = await Promise.all(ERAS.map((era) => connectTo(replica, era)));
    for (const client of clients) await client.call('where');
    const query = vi.spyOn(Client.prototype, 'query');
    onTestFinished(() => query.mockRestore());

    for (let n = 0; n < 3; n++) {
      for (const client of clients) await Promise.all([client.call('where'), client.result('tools/list')]);
    }
    expect(query).not.toHaveBeenCalled();
    await replica.server.notifyToolsChanged();
    expect(query).toHaveBeenCalledOnce();
  });

  test('to delete what has expired, at most 500 records in a transaction', async () => {
    const postgres = await startPostgres();
    const beat = holdHeartbeats();
    const { connection } = await connect({ url: postgres.url });
    await postgres.query(`
      CREATE TABLE sweeps (size bigint);
      CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO public.sweeps SELECT count(*) FROM gone; RETURN NULL; END';
      CREATE TRIGGER note AFTER DELETE ON mcp_mount.records REFERENCING OLD TABLE AS gone EXECUTE FUNCTION note()`);
    const write = (key, ttlMs, owner) =>
      connection.update(key, { set: { one: '1', two: '2' }, ttlMs, owner });
    await Promise.all([
      write('lasting', 60_000, 'owner 0'),
      connection.increment('lasting', 60_000),
      connection.increment('brief', 1),
    ]);
    await Promise.all(Array.from({ length: 1100 }, (_, n) => write(`${n}`, 60_000, `owner ${n % 7}`)));
    await postgres.query("UPDATE mcp_mount.records SET expires_at = now() WHERE key <> 'Shop:lasting'");
    beat();

    await expect
      .poll(() => postgres.query(`SELECT ${COUNTS.join()}`), { interval: 200 })
      .toEqual([{ records: 1, fields: 2, quotas: 1, counters: 1 }]);
    expect(await postgres.query('SELECT array_agg(size::int) AS sizes FROM sweeps WHERE size > 0')).toEqual([
      { sizes: [500, 500, 100] },
    ]);
    expect(
      await postgres.query('SELECT FROM mcp_mount.quotas JOIN mcp_mount.records USING (owner, bytes)'),
    ).toHaveLength(1);
  });
});
