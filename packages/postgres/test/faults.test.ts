import { Client } from 'pg';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import {
  connectForTasks,
  connectTo,
  heardBeforeEnd,
  lost,
  mountReplica,
  recovered,
  spawnReplica,
  subscribe,
  switchesOf,
  toldToRefetch,
} from '@mcp-mount/test-support/fleet/fleet';
import { ERAS, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { startNetwork } from '@mcp-mount/test-support/network';
import { startPgBouncer, startPostgres } from '@mcp-mount/test-support/postgres';
import { programPath } from '@mcp-mount/test-support/programs';
import { gate } from '@mcp-mount/test-support/task-sites';
import { appPool, connect, HAS_POSTGRES, holdHeartbeats, roundTrip, UNAVAILABLE, WORKS } from './support.js';

const END_CONNECTIONS = `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
  WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`;

async function promote(standby, primary) {
  const [{ lsn }] = await primary.query('SELECT pg_current_wal_lsn() AS lsn');
  await expect
    .poll(() => standby.query('SELECT WHERE pg_last_wal_replay_lsn() >= $1', [lsn]))
    .toHaveLength(1);
  await standby.query('SELECT pg_promote()');
}

/** Each gives the options of a backend, and a way to cause the fault, which gives the way to end it. */
const FAULTS = {
  async restarts(postgres) {
    return [{ url: postgres.url }, () => postgres.stop('SIGINT').then(() => postgres.start)];
  },
  async "crashes under the app's pool"(postgres) {
    const pool = appPool({ connectionString: postgres.url });
    return [{ pool }, () => postgres.stop().then(() => postgres.start)];
  },
  async 'goes silent'(postgres) {
    const network = await startNetwork(postgres);
    // Without the cut, an attempt to connect that began in the silence would take its five seconds.
    return [{ url: network.url }, () => (network.swallow(), () => (network.cut(), network.mend()))];
  },
  async 'fails over to a standby behind one address'(primary) {
    const [network, standby] = [await startNetwork(primary), await startPostgres({ primary })];
    async function cause() {
      network.leadTo(standby);
      network.silence();
      await expect(connect({ url: standby.url })).rejects.toThrow('it is read-only');
      return () => promote(standby, primary);
    }
    return [{ url: network.url }, cause];
  },
  ...(programPath('pgbouncer') && {
    async 'restarts behind PgBouncer'(postgres) {
      const { url } = await startPgBouncer(postgres);
      return [{ url, directUrl: postgres.url }, () => postgres.stop('SIGINT').then(() => postgres.start)];
    },
  }),
};

describe.skipIf(!HAS_POSTGRES)('when Postgres', () => {
  test.each(Object.keys(FAULTS))('%s, plain calls go on, the rest fail, and all recovers', async (fault) => {
    const [options, cause] = await FAULTS[fault](await startPostgres());
    const [a, b] = await Promise.all(
      ['A', 'B'].map((name) => mountReplica(name, options, { hasTasks: true })),
    );
    const [began, finish, runs] = [gate(), gate(), []];
    for (const { server } of [a, b]) {
      server.tool('long', { task: 'required' }, () => (runs.push('run'), began.open(), finish));
    }
    const [stream, client] = [await subscribe(b, MODERN), connectForTasks(a)];
    const taskId = await client.start('long');
    await began;
    const mend = await cause();

    const needy = [
      () => client.get(taskId),
      () => client.start('pack_later'),
      () => b.server.disableTool('browse'),
    ];
    const failures = Promise.all(needy.map((send) => send().catch(({ message }) => message)));
    for (const era of ERAS) expect(textOf(await (await connectTo(a, era)).call('where'))).toBe('A');
    expect(await failures).toEqual(needy.map(() => UNAVAILABLE));
    finish.open('finished');

    await mend();
    await recovered(a, b);
    await toldToRefetch(stream);
    expect([textOf((await client.ended(taskId)).result), runs]).toEqual(['finished', ['run']]);
    expect((await client.ended(await client.start('pack_later'))).status).toBe('completed');
    await a.server.enableTool('sale');
    expect((await switchesOf(b)).sale).toBe(true);
    const fresh = await subscribe(b, MODERN);
    for (const uri of ['book://1', 'book://end']) await a.server.notifyResourceUpdated(uri);
    expect(await heardBeforeEnd(fresh)).toContain('book://1');
  });

  test.each([0, 100])(
    "has no free connection in the app's pool (timeout %i), that is no outage",
    async (connectionTimeoutMillis) => {
      const { url } = await startPostgres();
      const pool = appPool({ connectionString: url, max: 1 });
      const [other, user] = [await connect({ url }), await connect({ pool })];
      const held = await pool.connect();
      pool.options.connectionTimeoutMillis = connectionTimeoutMillis;
      const read = () => user.connection.read('record').catch(({ message }) => message);
      const failures = [...(await Promise.all([read(), read()])), await read()];
      expect(failures).toEqual(failures.map(() => expect.stringContaining('pool has no free connection')));
      const { waitingCount } = pool;
      await read();
      expect(pool.waitingCount).toBe(waitingCount);

      await other.connection.publish('there');
      await user.connection.publish('back');
      await Promise.all([user, other].map(({ connection }) => connection.caughtUp()));
      expect([user.messages, other.messages]).toEqual([
        ['there', 'back'],
        ['there', 'back'],
      ]);

      held.release();
      await expect.poll(() => user.recoveries).toBe(1);
      expect(await roundTrip(other, user)).toEqual(WORKS);
      expect(user.log.lines).toMatchObject([
        { level: 'warn', reason: expect.stringContaining('Raise its max') },
      ]);
    },
  );

  test("ends our connections, also those that idle in the app's pool, they are replaced", async () => {
    const postgres = await startPostgres();
    const users = [
      await connect({ url: postgres.url }),
      await connect({ pool: appPool({ connectionString: postgres.url }) }),
    ];
    await postgres.query(END_CONNECTIONS);
    await expect.poll(() => users.map(({ recoveries }) => recoveries)).toEqual([1, 1]);
    expect(await roundTrip(...users)).toEqual(WORKS);
  });

  test('silences the listener alone, or has its schema made anew, an idle replica finds out', async () => {
    const postgres = await startPostgres();
    const network = await startNetwork(postgres);
    const beat = holdHeartbeats();
    const deaf = await connect({ url: postgres.url, directUrl: network.url });
    const stale = await connect({ url: postgres.url, schema: 'other' });
    network.silence();
    await postgres.query('DROP SCHEMA other CASCADE');
    const fresh = await connect({ url: postgres.url, schema: 'other' });
    beat();
    await expect.poll(() => [deaf.recoveries, stale.recoveries]).toEqual([1, 1]);
    expect(await roundTrip(await connect({ url: postgres.url }), deaf)).toEqual(WORKS);
    expect(await roundTrip(fresh, stale)).toEqual(WORKS);
  });

  test('holds a lock or revokes a permission, only that query fails, and the log says why', async () => {
    const postgres = await startPostgres();
    await postgres.query('CREATE ROLE app LOGIN; GRANT CREATE ON DATABASE postgres TO app');
    const { connection, log } = await connect({ url: postgres.url.replace('postgres@', 'app@') });
    await postgres.query('REVOKE INSERT ON mcp_mount.counters FROM app');
    const admin = await appPool({ connectionString: postgres.url }).connect();
    await admin.query('BEGIN; LOCK mcp_mount.jobs');
    const queue = await connection.openQueue('jobs');
    for (const refused of [
      () => connection.increment('n', 1000),
      () => queue.count(),
      () => connection.increment('n', 1000),
    ]) {
      await expect(refused()).rejects.toThrow('Postgres, which refused it');
    }
    admin.release(true);
    expect(await connection.update('record', { set: { field: 'value' } })).toBe(true);
    expect(log.lines.map(({ reason }) => reason)).toEqual([
      'permission denied for table counters',
      'canceling statement due to lock timeout',
    ]);
  });

  test('is far away, large values and a long line for the pool get their time', async () => {
    const { url } = await startNetwork(await startPostgres(), { bytesPerSecond: 1_000_000 });
    const { connection, log } = await connect({ pool: appPool({ connectionString: url, max: 1 }) });
    const value = 'x'.repeat(1_800_000);
    const [, small] = await Promise.all([
      connection.update('large', { set: { value } }),
      connection.read('small'),
    ]);
    expect([small.size, (await connection.get('large', 'value')).length, log.lines]).toEqual([
      0,
      value.length,
      [],
    ]);
  });

  test("is silent, attempts to connect take no place in the app's pool", async () => {
    const network = await startNetwork(await startPostgres());
    const pool = appPool({ connectionString: network.url, max: 1 });
    const user = await connect({ pool });
    const attempt = vi.spyOn(Client.prototype, 'connect');
    onTestFinished(() => attempt.mockRestore());
    network.swallow();
    await expect(user.connection.read('record')).rejects.toThrow(UNAVAILABLE);
    await expect.poll(() => attempt).toHaveBeenCalled();
    expect(pool.totalCount).toBe(0);
  });

  test('is silent, a replica still shuts down, and its process ends', async () => {
    const network = await startNetwork(await startPostgres());
    const replica = await spawnReplica('A', 'fastify', { url: network.url, tasks: {} });
    network.swallow();
    await (await connectTo(replica)).call('notify_lists');
    await lost(replica);
    expect(await replica.stop('SIGTERM')).toEqual([0, null]);
  });
});
