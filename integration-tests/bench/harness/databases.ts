import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  AS_USER,
  handOver,
  initPostgres,
  postgresProgram,
  postgresUrl,
} from '../../../examples/cluster/postgres.js';
import { Program, steadyPort } from '../../soak/program.js';

export type DatabaseName = 'Redis' | 'Postgres';

/** Each keeps its data as the manual advises: Redis writes its log, and Postgres waits for the disk. */
export async function startDatabase(name: DatabaseName): Promise<{ url: string; stop(): Promise<void> }> {
  const folder = mkdtempSync(join(tmpdir(), 'mcp-mount-bench-'));
  const port = await steadyPort();
  const killSignal = name === 'Postgres' ? 'SIGQUIT' : 'SIGKILL';
  const program = new Program(name, /ready to accept/i, console.error, { ...AS_USER, killSignal });
  if (name === 'Postgres') {
    await program.start(postgresProgram('postgres'), [
      '-D',
      initPostgres(folder),
      `--port=${port}`,
      '--fsync=on',
    ]);
  } else {
    await program.start('redis-server', [
      '--bind',
      '127.0.0.1',
      '--port',
      `${port}`,
      '--dir',
      handOver(folder),
      '--appendonly',
      'yes',
    ]);
  }
  return {
    url: name === 'Postgres' ? postgresUrl(port) : `redis://127.0.0.1:${port}`,
    async stop() {
      await program.stop(killSignal);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
