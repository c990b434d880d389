import { PGlite } from '@electric-sql/pglite';

/** Postgres in this process. It is in memory, so each start is a fresh one. */
export const db = await PGlite.create();

await db.exec(`
  CREATE TABLE users (
    email text PRIMARY KEY,
    tenant text NOT NULL,
    salt bytea NOT NULL,
    password_hash bytea NOT NULL
  );
  CREATE TABLE fields (
    tenant text,
    name text,
    choices text[] NOT NULL,
    PRIMARY KEY (tenant, name)
  );
  CREATE TABLE cards (
    id serial PRIMARY KEY,
    tenant text NOT NULL,
    title text NOT NULL,
    status text NOT NULL DEFAULT 'todo',
    fields jsonb NOT NULL,
    idempotency_key text UNIQUE
  );
  CREATE TABLE audit (
    id serial PRIMARY KEY,
    tenant text NOT NULL,
    subject text NOT NULL,
    action text NOT NULL,
    outcome text NOT NULL
  );
`);

export async function query<Row>(sql: string, ...values: unknown[]): Promise<Row[]> {
  return (await db.query<Row>(sql, values)).rows;
}
