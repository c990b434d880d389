import { PGlite } from '@electric-sql/pglite';
import { Pool } from 'pg';

const url = process.env.DATABASE_URL;

/** With `DATABASE_URL` the data is in that Postgres, in a schema of its own. */
export const pool = url
  ? new Pool({ connectionString: url, options: '-c search_path=tracker', connectionTimeoutMillis: 5000 })
  : undefined;
pool?.on('error', (error) => console.error(`An idle connection to Postgres ended: ${error.message}`));

interface Database {
  exec(script: string): Promise<unknown>;
  query(sql: string, values: unknown[]): Promise<{ rows: unknown[] }>;
  close(): Promise<void>;
}

/** Without it, Postgres runs in this process. It is in memory, so each start is a fresh one. */
export const db: Database = pool
  ? {
      exec: (script) => pool.query(script),
      query: (sql, values) => pool.query(sql, values),
      close: () => pool.end(),
    }
  : await PGlite.create();

// The script is one transaction, and the lock lets two replicas start at once.
await db.exec(`
  SELECT pg_advisory_xact_lock(hashtext('tracker'));
  CREATE SCHEMA IF NOT EXISTS tracker;
  SET search_path = tracker;
  CREATE TABLE IF NOT EXISTS users (
    email text PRIMARY KEY,
    tenant text NOT NULL,
    salt bytea NOT NULL,
    password_hash bytea NOT NULL
  );
  CREATE TABLE IF NOT EXISTS fields (
    tenant text,
    name text,
    choices text[] NOT NULL,
    PRIMARY KEY (tenant, name)
  );
  CREATE TABLE IF NOT EXISTS cards (
    id serial PRIMARY KEY,
    tenant text NOT NULL,
    title text NOT NULL,
    status text NOT NULL DEFAULT 'todo',
    fields jsonb NOT NULL,
    idempotency_key text UNIQUE
  );
  CREATE TABLE IF NOT EXISTS attachments (
    id serial PRIMARY KEY,
    card_id integer NOT NULL REFERENCES cards ON DELETE CASCADE,
    name text NOT NULL,
    type text NOT NULL,
    content bytea NOT NULL
  );
  CREATE TABLE IF NOT EXISTS audit (
    id serial PRIMARY KEY,
    tenant text NOT NULL,
    subject text NOT NULL,
    action text NOT NULL,
    outcome text NOT NULL
  );
`);

export async function query<Row>(sql: string, ...values: unknown[]): Promise<Row[]> {
  return (await db.query(sql, values)).rows as Row[];
}
