import { execSync, spawnSync } from 'node:child_process';
import { postgresProgram } from '../../../examples/cluster/postgres.js';

/** Ten thousand streams, and room for the rest. */
const OPEN_FILES = 10_240;

/** What this machine lacks for a run, so that the run does not fail halfway. */
export function unmetNeeds(): string[] {
  const needs: string[] = [];
  if (spawnSync('wrk', ['--version']).error) {
    needs.push('The benchmark needs wrk. Install it with: apt-get install wrk (or: brew install wrk)');
  }
  if (
    ['redis-server', postgresProgram('postgres')].some((program) => spawnSync(program, ['--version']).error)
  ) {
    needs.push(
      'The benchmark needs Redis and Postgres. Install them with: apt-get install redis-server postgresql',
    );
  }
  // Node has raised its own limit as far as it may, and the shell inherits that.
  if (Number(execSync('ulimit -n', { encoding: 'utf8' })) < OPEN_FILES) {
    needs.push(`The benchmark needs ${OPEN_FILES} open files. Raise the limit with: ulimit -n ${OPEN_FILES}`);
  }
  return needs;
}
