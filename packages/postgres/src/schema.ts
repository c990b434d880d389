import { escapeIdentifier } from 'pg';
import { DATA_TABLES, MIGRATIONS } from './migrations.js';
import type { PostgresSettings } from './options.js';
import type { Query } from './pool.js';

const VERSION_TABLE = 'mcp_mount_version';
/** A migration may wait for another replica's. */
const MIGRATION_MS = 60_000;

/** Reads only the catalog, which needs no permission. `missing` lists what the role has to be granted. */
const INSPECT = `
WITH schema AS (SELECT oid FROM pg_namespace WHERE nspname = $1),
tables AS (SELECT oid, relname FROM pg_class WHERE relnamespace = (SELECT oid FROM schema)),
missing (what) AS (
  SELECT format('USAGE ON SCHEMA %I', $1) FROM schema WHERE NOT has_schema_privilege(oid, 'USAGE')
  UNION ALL
  SELECT format('%s ON %I.%I', string_agg(privilege, ', '), $1, relname)
  FROM tables, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege
  WHERE (relname = ANY ($3) OR relname = $2 AND privilege = 'SELECT') AND NOT has_table_privilege(oid, privilege)
  GROUP BY relname
  UNION ALL
  SELECT DISTINCT format('EXECUTE ON ALL FUNCTIONS IN SCHEMA %I', $1) FROM pg_proc
  WHERE pronamespace = (SELECT oid FROM schema) AND proname = 'update_records' AND NOT has_function_privilege(oid, 'EXECUTE')
)
SELECT current_user AS role, current_setting('server_encoding') AS encoding,
  current_setting('transaction_read_only') AS read_only, (SELECT oid FROM schema) AS schema_id,
  (SELECT oid FROM tables WHERE relname = $2) AS version_id, (SELECT string_agg(what, '; ') FROM missing) AS missing`;

interface Installed {
  readonly hasSchema: boolean;
  /** 0 while there are no tables. */
  readonly version: number;
  readonly salt: string;
}

/** The query for the schema's version, and for the salt of its channels. */
export function selectVersion(schema: string): string {
  return `SELECT version, salt FROM ${escapeIdentifier(schema)}.${VERSION_TABLE}`;
}

/** Brings the tables up to date if the settings allow it, and gives their salt. Throws if they cannot be used. */
export async function prepareSchema(query: Query, { schema, migrate }: PostgresSettings): Promise<string> {
  let installed = await inspect(query, schema);
  if (migrate && installed.version < MIGRATIONS.length) installed = await runMigrations(query, schema);
  const { version, salt } = installed;
  if (version === MIGRATIONS.length) return salt;

  const found = `the schema ${escapeIdentifier(schema)} has ${version === 0 ? 'no tables' : `version ${version}`}`;
  const mend =
    version > MIGRATIONS.length
      ? 'Update mcp-mount'
      : 'Start one server with migrate: true, as a role that may create them';
  throw new Error(`${found}, and this release needs version ${MIGRATIONS.length}. ${mend}`);
}

async function inspect(query: Query, schema: string): Promise<Installed> {
  const [facts] = await query(INSPECT, [schema, VERSION_TABLE, DATA_TABLES]);
  const { role, encoding, read_only, schema_id, version_id, missing } = facts!;
  if (read_only === 'on') throw new Error("it is read-only, as a standby is. Give the primary's address");
  if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII') {
    throw new Error(
      `the database has the encoding ${encoding}, which cannot hold all text. Use one with UTF8`,
    );
  }
  if (missing) throw new Error(`the role ${escapeIdentifier(role!)} lacks permissions. Grant it ${missing}`);
  const [row] = version_id ? await query(selectVersion(schema)) : [];
  return { hasSchema: schema_id !== null, version: Number(row?.version ?? 0), salt: row?.salt ?? '' };
}

/** If this fails, its connection is closed, which rolls it back. */
async function runMigrations(query: Query, schema: string): Promise<Installed> {
  const name = escapeIdentifier(schema);
  // At a stricter level we would not see what was done while we waited for the lock.
  await query('BEGIN ISOLATION LEVEL READ COMMITTED');
  await query("SELECT pg_advisory_xact_lock(hashtext('mcp-mount'), hashtext($1))", [schema], MIGRATION_MS);
  const { hasSchema, version } = await inspect(query, schema);
  // `IF NOT EXISTS` would need the permission to create a schema even where there is one.
  const steps = [...(hasSchema ? [] : [`CREATE SCHEMA ${name}`]), `SET LOCAL search_path = ${name}, pg_temp`];
  for (const step of [...steps, ...MIGRATIONS.slice(version)]) {
    await query(step, undefined, MIGRATION_MS).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== '42501') throw error;
      const place = hasSchema ? `the schema ${name}` : 'the database';
      throw new Error(`${error.message}. Grant the role CREATE on ${place}, or have another role migrate`);
    });
  }
  await query('COMMIT');
  return inspect(query, schema);
}
