import { execFile } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Client } from 'pg';
import { AS_USER, initPostgres, postgresProgram, postgresUrl } from '../../examples/cluster/postgres.js';
import { Address, type Database } from './address.js';
import { Program, steadyPort } from './program.js';

interface Node {
  readonly program: Program;
  readonly port: number;
  readonly data: string;
}

/** No fault here makes Postgres itself lose a write that it has confirmed, so every loss is the library's. */
export class PostgresPair implements Database {
  readonly name = 'Postgres';
  readonly #address = new Address(() => this.#primary.port);
  #primary!: Node;
  #standby!: Node;

  get url(): string {
    return postgresUrl(this.#address.port);
  }

  async start(folder: string, onFault: (fault: string) => void): Promise<void> {
    async function prepare(name: string): Promise<Node> {
      const program = new Program(name, /ready to accept/, onFault, { ...AS_USER, killSignal: 'SIGQUIT' });
      return { program, port: await steadyPort(), data: join(folder, name) };
    }
    [this.#primary, this.#standby] = [await prepare('postgres-1'), await prepare('postgres-2')];
    initPostgres(folder, 'postgres-1');
    await launch(this.#primary);
    await this.#makeStandby();
    await this.#address.listen();
  }

  /** Each connection has a process of its own, which has to be stopped too. */
  async pause(ms: number): Promise<void> {
    const rows = await query(this.#primary, 'SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()');
    await this.#primary.program.pause(
      ms,
      rows.map(({ pid }) => Number(pid)),
    );
  }

  async crash(downMs: number): Promise<void> {
    await this.#primary.program.stop('SIGQUIT');
    await delay(downMs);
    await launch(this.#primary);
  }

  /** A primary that shuts down first sends its standby all that it has. */
  async failOver(inSilence: boolean): Promise<void> {
    const [old, next] = [this.#primary, this.#standby];
    while ((await query(old, "SELECT FROM pg_stat_replication WHERE state = 'streaming'")).length === 0)
      await delay(50);
    if (inSilence) this.#address.silence();
    await old.program.stop('SIGINT');
    [this.#primary, this.#standby] = [next, old];
    await query(next, 'SELECT pg_promote()');
    await this.#makeStandby();
  }

  async #makeStandby(): Promise<void> {
    const { data } = this.#standby;
    await rm(data, { recursive: true, force: true });
    const args = ['--write-recovery-conf', '--checkpoint=fast', '--no-sync', '--pgdata', data];
    await promisify(execFile)(
      postgresProgram('pg_basebackup'),
      [...args, '--dbname', postgresUrl(this.#primary.port)],
      AS_USER,
    );
    await launch(this.#standby);
  }
}

function launch({ program, port, data }: Node): Promise<void> {
  // The log is kept, or a standby could not catch up after its primary has restarted.
  const settings = [`--port=${port}`, '--wal_keep_size=256MB', '--wal_retrieve_retry_interval=200ms'];
  return program.start(postgresProgram('postgres'), ['-D', data, ...settings]);
}

async function query({ port }: Node, text: string): Promise<Record<string, unknown>[]> {
  const client = new Client(postgresUrl(port));
  await client.connect();
  return (await client.query<Record<string, unknown>>(text).finally(() => client.end())).rows;
}
