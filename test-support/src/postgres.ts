import { execFile } from 'node:child_process';
import { existsSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Client } from 'pg';
import { inject } from 'vitest';
import {
  AS_USER,
  handOver,
  initPostgres,
  postgresProgram,
  postgresUrl,
} from '@mcp-mount/examples/cluster/postgres';
import { freePort, programPath, startProgram, tempFolder } from './programs.js';

const run = (command, args) => promisify(execFile)(command, args, AS_USER);
/** After this signal Postgres ends at once, as in a crash, and takes its other processes along. */
const CRASH = 'SIGQUIT';

/** An empty database to copy, which the first test of a run makes. */
function template() {
  const path = join(inject('runFolder'), 'postgres');
  if (existsSync(path)) return path;
  // A small log makes the copy quick.
  const made = initPostgres(inject('runFolder'), crypto.randomUUID(), ['--wal-segsize=1']);
  try {
    renameSync(made, path);
    return path;
  } catch {
    // Another test file was quicker.
    return made;
  }
}

/** Starts Postgres for one test, or a standby of `primary`. It keeps its data through `stop()` and `start()`. */
export async function startPostgres({ settings = {}, primary } = {}) {
  const port = await freePort();
  const data = join(handOver(tempFolder('postgres')), 'data');
  const backup = ['--write-recovery-conf', '--checkpoint=fast', '--no-sync', '--pgdata', data];
  if (primary) await run(postgresProgram('pg_basebackup'), [...backup, '--dbname', primary.url]);
  else await run('cp', ['-Rp', template(), data]);
  const args = Object.entries({ port, shared_buffers: '16MB', ...settings }).map(
    ([name, value]) => `--${name}=${value}`,
  );

  const postgres = {
    port,
    url: postgresUrl(port),
    async start() {
      postgres.program = startProgram(programPath('postgres'), ['-D', data, ...args], {
        ...AS_USER,
        killSignal: CRASH,
      });
      await postgres.program.waitFor(/ready to accept/);
    },
    stop: (signal = CRASH) => postgres.program.stop(signal),
    /** Gives the rows of a query that the superuser makes. */
    async query(text, values) {
      const client = new Client(postgres.url).on('error', () => {});
      await client.connect();
      return (await client.query(text, values).finally(() => client.end())).rows;
    },
  };
  await postgres.start();
  return postgres;
}

/** PgBouncer in transaction mode. */
export async function startPgBouncer(postgres) {
  const port = await freePort();
  const config = join(handOver(tempFolder('pgbouncer')), 'pgbouncer.ini');
  writeFileSync(
    config,
    `[databases]
postgres = host=127.0.0.1 port=${postgres.port} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
server_login_retry = 1
`,
  );
  await startProgram(programPath('pgbouncer'), [config], AS_USER).waitFor(/process up/);
  return { port, url: postgresUrl(port) };
}
