import assert from 'node:assert/strict';
import { Client } from 'pg';
import type { DatabaseName } from '../harness/databases.js';
import type { Rig } from '../harness/rig.js';
import { postForm, signIn, type Tokens } from './bearer.js';
import { takeTurns, type Figures } from './turns.js';

const NOTICES = 200;
const REFRESHES = 40;
const TASKS = 400;
const WARM_UP_ROUNDS = 3;

/** A million finished tasks of a thousand callers, as the backend stores them. */
const FILL = `
SET search_path = mcp_mount;
INSERT INTO records SELECT 'Bench:task:' || left(md5(n::text), 22) AS key, 'Bench:' || n % 1000, 1, 650,
  now() + interval '1 hour' + n * interval '1 ms' FROM generate_series(1, 1000000) n ORDER BY key;
INSERT INTO fields SELECT key, 'state', 'state', repeat('x', 290) FROM records WHERE bytes = 650 ON CONFLICT DO NOTHING;
INSERT INTO quotas SELECT owner, sum(bytes) FROM records WHERE bytes = 650 GROUP BY owner ON CONFLICT DO NOTHING`;

/** Each gives the mean time of one piece of work by the clock, in microseconds. */
type Measures = Record<'notice' | 'refresh' | 'task' | 'bareLoop', () => Promise<number>>;
type Comparison = Record<'notice' | 'refresh' | 'task', Figures>;

async function start(rig: Rig, database: DatabaseName, { isFull = false } = {}): Promise<Measures> {
  const { replicas, url } = await rig.startReplicas(database);
  if (isFull) {
    const client = new Client(url);
    await client.connect();
    for (const sql of [FILL, 'VACUUM ANALYZE', 'CHECKPOINT']) await client.query(sql);
    await client.end();
  }
  const port = await replicas.ask('port');
  const { client_id, ...tokens } = await signIn(port);
  let { refresh_token } = tokens;
  return {
    notice: () => replicas.ask('notices', NOTICES),
    task: () => replicas.ask('tasks', TASKS),
    bareLoop: () => replicas.ask('bareLoop', TASKS),
    async refresh() {
      const began = performance.now();
      for (let n = 0; n < REFRESHES; n++) {
        const response = await postForm(port, '/token', {
          grant_type: 'refresh_token',
          client_id,
          refresh_token,
        });
        assert.equal(response.status, 200);
        ({ refresh_token } = (await response.json()) as Tokens);
      }
      return ((performance.now() - began) * 1000) / REFRESHES;
    },
  };
}

export async function compare(
  rig: Rig,
  floor: () => Promise<number>,
  ours: () => Promise<number>,
): Promise<Figures> {
  const entrants = [
    { column: 'floor', sample: async () => ({ value: await floor() }) },
    { column: 'ours', sample: async () => ({ value: await ours() }) },
  ] as const;
  await takeTurns(entrants, WARM_UP_ROUNDS);
  return takeTurns(entrants, rig.settings.rounds);
}

async function compareAll(rig: Rig, floor: Measures, ours: Measures): Promise<Comparison> {
  return {
    notice: await compare(rig, floor.notice, ours.notice),
    refresh: await compare(rig, floor.refresh, ours.refresh),
    task: await compare(rig, floor.task, ours.task),
  };
}

/** Postgres, with Redis as its floor. */
export async function measureBackends(rig: Rig): Promise<Comparison> {
  return compareAll(rig, await start(rig, 'Redis'), await start(rig, 'Postgres'));
}

/** Tasks on Postgres. The floor is a bare queue in the same database. */
export async function measureTaskQueue(rig: Rig): Promise<Figures> {
  const { bareLoop, task } = await start(rig, 'Postgres');
  return compare(rig, bareLoop, task);
}

/** Postgres with a million stored records. The floor is one that began with none. */
export async function measureFullPostgres(rig: Rig): Promise<Comparison> {
  return compareAll(rig, await start(rig, 'Postgres'), await start(rig, 'Postgres', { isFull: true }));
}
