import { postgresBackend } from 'mcp-mount/postgres';
import { Pool } from 'pg';
import { onTestFinished, vi } from 'vitest';
import { connectBackend } from '@mcp-mount/test-support/backend';
import { programPath } from '@mcp-mount/test-support/programs';

export const HAS_POSTGRES = Boolean(programPath('postgres'));
export const UNAVAILABLE = 'This request needs Postgres, which is unavailable. Try again shortly.';

export const connect = (options) => connectBackend(postgresBackend(options));

/** Gives the function that lets five seconds of heartbeats pass, for connections that open after this. */
export function holdHeartbeats() {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  return () => {
    vi.advanceTimersByTime(5000);
    vi.useRealTimers();
  };
}

/** An app's own pool, which has no listener for errors until the test is over. */
export function appPool(config) {
  const pool = new Pool(config);
  onTestFinished(() => void pool.on('error', () => {}).end());
  return pool;
}

/** Uses the store, the bus and a queue through one connection, and gives what another sees of that. */
export async function roundTrip(from, to) {
  await from.connection.update('record', { set: { field: 'value' }, ttlMs: 60_000, owner: 'ada' });
  await from.connection.publish('message');
  await to.connection.caughtUp();
  const [adding, working] = await Promise.all(
    [from, to].map(({ connection }) => connection.openQueue('jobs')),
  );
  const job = new Promise((resolve) => working.work(async (data) => (resolve(data), 'done'), 1));
  await adding.add({ id: 'job', data: { n: 1 } });
  return [await to.connection.get('record', 'field'), to.messages.at(-1), await job];
}
export const WORKS = ['value', 'message', { n: 1 }];
