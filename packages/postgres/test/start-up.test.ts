import { readFileSync } from 'node:fs';
import { inspect } from 'node:util';
import { McpServer } from 'mcp-mount';
import { postgresBackend } from 'mcp-mount/postgres';
import { Client } from 'pg';
import { describe, expect, test } from 'vitest';
import { startPgBouncer, startPostgres } from '@mcp-mount/test-support/postgres';
import { freePort, programPath } from '@mcp-mount/test-support/programs';
import { appPool, connect, HAS_POSTGRES, roundTrip, WORKS } from './support.js';

const URL_OK = 'postgres://app@127.0.0.1/app';
const PAGE = readFileSync(new URL('../../../docs/scaling.md', import.meta.url), 'utf8');
const GRANTS = /```sql\n(.+?)```/s.exec(PAGE)[1];

const asApp = ({ url }) => url.replace('postgres@', 'app@');

test.each([
  [undefined, 'neither url nor pool'],
  [{ url: undefined }, 'neither url nor pool'],
  [{ url: URL_OK, pool: {} }, 'both url and pool'],
  [{ pool: new Client() }, 'not a pg.Pool'],
  [{ url: '' }, 'not a Postgres URL'],
  [{ url: 'postgres://app@127.0.0.1:PORT/app' }, 'not a Postgres URL'],
  [{ url: 'redis://127.0.0.1' }, 'not a Postgres URL'],
  [{ url: 'postgres://app:se/cret@127.0.0.1/app' }, /^(?!.*cret).*encodeURIComponent/],
  [{ url: URL_OK, directUrl: 'postgres://app:se#cret@127.0.0.1/app' }, 'The directUrl of'],
  ...['', 'x'.repeat(64), 'pg_temp', '$user', 'a\0b', 7].map((schema) => [
    { url: URL_OK, schema },
    'The schema of',
  ]),
  [{ url: URL_OK, migrate: 'false' }, 'true or false'],
  [{ url: URL_OK, lockMs: 1 }, 'at least 100'],
  [{ url: URL_OK, prefix: 'a' }, 'no option "prefix"'],
])('refuses bad options (%#)', (options, message) => {
  expect(() => postgresBackend(options)).toThrow(message);
});

test.each([
  'postgresql://app:a%2Fb@[::1]:5432/app?sslmode=require',
  'postgres://app@/app?host=/run/db',
  'postgres:///app',
])('takes the URL %s', (url) => {
  expect(() => postgresBackend({ url })).not.toThrow();
});

test('a start that cannot reach Postgres says where it looked, without the password', async () => {
  const port = await freePort();
  const error = await connect({ url: `postgres://app:hunter2@127.0.0.1:${port}/app` }).catch(
    (failure) => failure,
  );
  expect(error.message).toMatch(`could not use Postgres at 127.0.0.1:${port}: connect ECONNREFUSED`);
  expect(inspect(error, { depth: null })).not.toMatch('hunter2');
});

describe.skipIf(!HAS_POSTGRES)('a start', () => {
  test('makes the tables once for ten replicas at once, whatever the default isolation', async () => {
    const postgres = await startPostgres({ settings: { default_transaction_isolation: 'serializable' } });
    const replicas = await Promise.all(Array.from({ length: 10 }, () => connect({ url: postgres.url })));
    expect(await postgres.query('SELECT version FROM mcp_mount.mcp_mount_version')).toEqual([{ version: 1 }]);
    const claim = ({ connection }, n) =>
      connection.update('race', { when: { by: null }, set: { by: `${n}` } });
    expect((await Promise.all(replicas.map(claim))).filter(Boolean)).toHaveLength(1);
    const counters = await Promise.all(replicas.map(({ connection }) => connection.increment('n', 60_000)));
    expect(new Set(counters.map(({ count }) => count)).size).toBe(10);
  });

  test('takes the name of a schema as text, and shares nothing with another', async () => {
    const { url, query } = await startPostgres();
    const schema = `My "app"; DROP SCHEMA public; -- $$ $1 '%s\\, é`;
    const [a, b, other] = [
      await connect({ url, schema }),
      await connect({ url, schema }),
      await connect({ url }),
    ];
    expect(await roundTrip(a, b)).toEqual(WORKS);
    await other.connection.caughtUp();
    expect([other.messages, await other.connection.read('record')]).toEqual([[], new Map()]);
    const schemas = await query(
      "SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|info)' ORDER BY oid",
    );
    expect(schemas.map(({ nspname }) => nspname)).toEqual(['public', schema, 'mcp_mount']);
  });

  test('with migrate: false changes nothing, and works after the migration and the grants of the manual', async () => {
    const postgres = await startPostgres();
    await expect(connect({ url: postgres.url, migrate: false })).rejects.toThrow(
      /has no tables.+migrate: true/,
    );
    expect(await postgres.query("SELECT FROM pg_namespace WHERE nspname = 'mcp_mount'")).toEqual([]);

    await postgres.query(
      'CREATE ROLE app LOGIN; ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC',
    );
    const migration = new McpServer({ name: 'Migration', backend: postgresBackend({ url: postgres.url }) });
    await migration.start();
    await migration.close();
    const options = { url: asApp(postgres), migrate: false };
    await expect(connect(options)).rejects.toThrow(
      /"app" lacks permissions. Grant it USAGE ON SCHEMA mcp_mount;.+EXECUTE/,
    );
    await postgres.query(GRANTS);
    expect(await roundTrip(await connect(options), await connect({ url: options.url }))).toEqual(WORKS);

    await postgres.query('REVOKE DELETE ON mcp_mount.jobs FROM app');
    await expect(connect(options)).rejects.toThrow(/Grant it DELETE ON mcp_mount.jobs.$/);
  });

  test('names the permission to create, and needs it only on a schema that exists', async () => {
    const postgres = await startPostgres();
    const url = asApp(postgres);
    await postgres.query('CREATE ROLE app LOGIN');
    await expect(connect({ url })).rejects.toThrow('Grant the role CREATE on the database');
    await postgres.query('CREATE SCHEMA mcp_mount; GRANT USAGE ON SCHEMA mcp_mount TO app');
    await expect(connect({ url })).rejects.toThrow('Grant the role CREATE on the schema "mcp_mount"');
    await postgres.query('GRANT CREATE ON SCHEMA mcp_mount TO app');
    expect(await roundTrip(await connect({ url }), await connect({ url }))).toEqual(WORKS);
  });

  test('refuses newer tables, a narrow encoding, and a listener on another database, and leaves nothing open', async () => {
    const { url, query } = await startPostgres();
    await query("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
    const latin = url.replace(/postgres$/, 'latin');
    await expect(connect({ url: latin })).rejects.toThrow('the encoding LATIN1');
    await expect(connect({ url, directUrl: latin })).rejects.toThrow('hears no notifications');
    await expect(connect({ url, directUrl: `${url}x` })).rejects.toThrow(
      /that listens.+"postgresx" does not exist/,
    );
    await query('UPDATE mcp_mount.mcp_mount_version SET version = 99');
    await expect(connect({ url })).rejects.toThrow(/has version 99.+Update mcp-mount/);
    await expect
      .poll(() => query("SELECT FROM pg_stat_activity WHERE application_name = 'mcp-mount'"))
      .toEqual([]);
  });

  test("works on the app's pool of one, with its password and parsers, and leaves it as it was", async () => {
    const { port, url, query } = await startPostgres();
    await query(`
      CREATE ROLE app SUPERUSER LOGIN PASSWORD 'hunter2';
      DO $$ BEGIN
        EXECUTE format('COPY (VALUES (%L), (%L)) TO %L', 'host all app all scram-sha-256', 'host all all all trust', current_setting('hba_file'));
      END $$;
      SELECT pg_reload_conf()`);
    await expect
      .poll(() => connect({ url: url.replace('postgres@', 'app:wrong@') }).catch(String))
      .toMatch('password authentication failed');
    const types = { getTypeParser: () => (text) => ({ text }) };
    const pool = appPool({
      host: '127.0.0.1',
      port,
      database: 'postgres',
      user: 'app',
      password: 'hunter2',
      max: 1,
      types,
    });
    const settings = () =>
      pool.query("SELECT current_setting('search_path') AS path, current_setting('enable_seqscan') AS scans");
    const before = (await settings()).rows;

    const [a, b] = [await connect({ pool }), await connect({ pool })];
    expect(await roundTrip(a, b)).toEqual(WORKS);
    await Promise.all([a.connection.close(), b.connection.close()]);
    expect([(await settings()).rows, pool.listenerCount('error')]).toEqual([before, 0]);
  });

  test.runIf(programPath('pgbouncer'))(
    'works behind PgBouncer with directUrl, and asks for that',
    async () => {
      const postgres = await startPostgres();
      const { url } = await startPgBouncer(postgres);
      const directUrl = postgres.url;
      const pool = appPool({ connectionString: url });
      const [a, b] = await Promise.all([connect({ url, directUrl }), connect({ pool, directUrl })]);
      expect(await roundTrip(a, b)).toEqual(WORKS);
      const counters = await Promise.all(
        Array.from({ length: 60 }, (_, n) => [a, b][n % 2].connection.increment('n', 60_000)),
      );
      expect(new Set(counters.map(({ count }) => count)).size).toBe(60);
      await expect(connect({ url })).rejects.toThrow('hears no notifications. Give directUrl');
    },
  );
});
