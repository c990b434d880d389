import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import type { AddressInfo } from 'node:net';
import Fastify from 'fastify';
import { McpServer } from 'mcp-mount';
import { mcpPlugin } from 'mcp-mount/fastify';
import { appLogin } from 'mcp-mount/login';
import { postgresBackend } from 'mcp-mount/postgres';
import { redisBackend } from 'mcp-mount/redis';
import { createTestClient } from 'mcp-mount/testing';
import { Pool } from 'pg';
import { z } from 'zod';
import { obey } from '../harness/obey.js';
import { RESOURCE } from './workload.js';

// Two replicas that share only their database, in one process, so that one clock times the way between them.

const CALLERS = 16;
const BARE_WORKERS = 10;

const url = JSON.parse(process.argv[2]!) as string;
const events = new EventEmitter();

function createReplica(worker: boolean): McpServer {
  const backend = url.startsWith('postgres')
    ? postgresBackend({ url, worker })
    : redisBackend({ url, worker });
  const mcp = new McpServer({ name: 'Bench', backend });
  mcp.tool('double', { input: z.object({ n: z.number() }), task: 'required' }, ({ n }) => {
    events.emit('ran');
    return String(2 * n);
  });
  return mcp;
}

const [front, back] = [createReplica(false), createReplica(true)];
const app = Fastify();
const auth = appLogin({
  identify: () => ({ subject: 'reader' }),
  loginUrl: () => '/login',
  recheck: (caller) => caller,
  scopes: { read: 'Read' },
});
await app.register(mcpPlugin, { server: front, publicUrl: RESOURCE, auth });
await app.listen({ host: '127.0.0.1', port: 0 });

const extensions = { 'io.modelcontextprotocol/tasks': {} };
const callers = await Promise.all(
  Array.from({ length: CALLERS }, (_, n) =>
    createTestClient(front, { extensions, auth: { subject: `${n}`, scopes: ['read'] } }),
  ),
);
const listener = await createTestClient(back);
// A test client only keeps a list of its notices.
listener.notifications.push = () => Number(events.emit('notice'));

/** Has each caller in turn take the next number, until `count` are taken. */
async function inParallel(
  count: number,
  work: (n: number, caller: number) => Promise<unknown>,
): Promise<void> {
  let next = 0;
  await Promise.all(
    callers.map(async (_, caller) => {
      while (next < count) await work(next++, caller);
    }),
  );
}

/** Mean time by the clock, in microseconds. */
async function timed(count: number, work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return ((performance.now() - began) * 1000) / count;
}

let barePool: Pool | undefined;

const commands = {
  port: (): number => (app.server.address() as AddressInfo).port,

  notices: (count: number): Promise<number> =>
    timed(count, async () => {
      for (let n = 0; n < count; n++)
        await Promise.all([once(events, 'notice'), front.notifyToolsChanged('everyone')]);
    }),

  /** From the first call until all have run, and the last of each caller has its result. */
  tasks: (count: number): Promise<number> =>
    timed(count, async () => {
      let runs = 0;
      const allRan = new Promise<void>((resolve) => events.on('ran', () => ++runs === count && resolve()));
      const newest = new Map<number, { taskId: string; n: number }>();
      await inParallel(count, async (n, caller) => {
        const { taskId } = await callers[caller]!.request<{ taskId: string }>('tools/call', {
          name: 'double',
          arguments: { n },
        });
        newest.set(caller, { taskId, n });
      });
      await allRan;
      events.removeAllListeners('ran');
      for (const [caller, { taskId, n }] of newest) {
        let task: { status: string; result?: { content: unknown } };
        do task = await callers[caller]!.request('tasks/get', { taskId });
        while (task.status === 'working');
        assert.deepEqual(task.result?.content, [{ type: 'text', text: String(2 * n) }]);
      }
    }),

  /** The least that a queue in Postgres does for a job: insert it, take it, and store its result. */
  async bareLoop(count: number): Promise<number> {
    const pool = (barePool ??= new Pool({ connectionString: url, max: CALLERS + BARE_WORKERS }));
    await pool.query(`CREATE TABLE IF NOT EXISTS bare (id bigserial PRIMARY KEY, state text, n integer, result text);
      CREATE INDEX IF NOT EXISTS waiting ON bare (id) WHERE state = 'waiting'`);
    let done = 0;
    async function work(): Promise<void> {
      while (done < count) {
        const { rows } = await pool.query<{
          id: string;
          n: number;
        }>(`UPDATE bare SET state = 'running' WHERE id =
          (SELECT id FROM bare WHERE state = 'waiting' ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id, n`);
        if (!rows[0]) await new Promise((resolve) => setTimeout(resolve, 5));
        else {
          await pool.query("UPDATE bare SET state = 'done', result = $2 WHERE id = $1", [
            rows[0].id,
            2 * rows[0].n,
          ]);
          done++;
        }
      }
    }
    const insert = (n: number): Promise<unknown> =>
      pool.query("INSERT INTO bare (state, n) VALUES ('waiting', $1)", [n]);
    return timed(count, () =>
      Promise.all([inParallel(count, insert), ...Array.from({ length: BARE_WORKERS }, work)]),
    );
  },
};

export type ReplicasCommands = typeof commands;
obey(commands);
