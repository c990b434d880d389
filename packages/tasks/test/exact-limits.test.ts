import { McpServer } from 'mcp-mount';
import { fetchHandler } from 'mcp-mount/fetch';
import { redisTasks } from 'mcp-mount/redis';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { inspect } from '@mcp-mount/test-support/redis-topologies';
import { JSON_HEADERS } from '@mcp-mount/test-support/http';
import { mirroredHeaders, modernRequest } from '@mcp-mount/test-support/messages';
import { startRedis } from '@mcp-mount/test-support/redis';
import { accept, WITH_TASKS } from '@mcp-mount/test-support/task-client';
import { BY_HEADER, gate, HAS_REDIS, serve, STORES } from '@mcp-mount/test-support/task-sites';

const MIB = 1024 * 1024;
const FORM = { type: 'object', properties: { text: { type: 'string' } } };
/** As long as the id of a call, and the digest of a question. */
const ID = 'x'.repeat(22);
const input = z.object({ length: z.number() });

/** Stops the clock of the servers in this process, and gives its time. */
function stopClock() {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  return Date.now();
}

/** Polls without `expect.poll`, which moves a stopped clock. */
async function until(read, isReady) {
  for (;;) {
    const value = await read();
    if (isReady(value)) return value;
  }
}

test('by default 50 tasks run and 10,000 wait, and the next is refused', async () => {
  let running = 0;
  const server = new McpServer({ name: 'Tasks' });
  server.tool('wait', { task: 'required' }, () => (running++, gate()));
  // Without sockets, this many calls take only seconds.
  const handler = fetchHandler({ server, drainMs: 0 });
  onTestFinished(() => handler.close());
  const message = modernRequest(1, 'tools/call', { name: 'wait' }, WITH_TASKS);
  const headers = { ...JSON_HEADERS, ...mirroredHeaders(message) };
  const init = { method: 'POST', headers, body: JSON.stringify(message) };
  const call = async () => (await handler(new Request('http://127.0.0.1/mcp', init))).json();

  let accepted = 0;
  for (let n = 0; n < 10_050; n++) if ((await call()).result?.taskId) accepted++;
  expect(accepted).toBe(10_050);
  expect((await call()).error).toMatchObject({
    code: -32603,
    message: expect.stringContaining('10000 tasks are waiting'),
  });
  await expect.poll(() => running).toBe(50);
});

test('the tasks of a process take results of nearly 128 MiB, and no more', async () => {
  const release = gate();
  const { client } = await serve((mcp) =>
    mcp.tool('text', { input, task: 'required' }, ({ length }) => release.then(() => 'x'.repeat(length))),
  );
  // A task's record takes about 1 kB beside its result, and 5 kB while it runs.
  const lengths = [...Array(8).fill(16 * MIB - 4096), 12_000, 12_000];
  const ids = [];
  for (const length of lengths) ids.push(await client.start('text', { length }));
  release.open();
  expect((await client.ended(ids[8])).status).toBe('completed');
  expect((await client.ended(ids[9])).error.message).toContain('limit of 134217728 bytes');
});

describe.each(STORES)('a task $name', ({ serve: serveOnStore }) => {
  test('lives for an hour by default', async () => {
    const { client } = await serveOnStore((mcp) => mcp.tool('quick', { task: 'required' }, () => 'done'));
    const { taskId, createdAt } = await client.ended(await client.start('quick'));
    stopClock();
    vi.setSystemTime(Date.parse(createdAt) + 3_599_999);
    expect((await client.get(taskId)).status).toBe('completed');
    vi.setSystemTime(Date.parse(createdAt) + 3_600_000);
    await expect(client.get(taskId)).rejects.toThrow('Task not found');
  });

  test('takes answers of 1,048,576 characters, and goes on waiting after one more', async () => {
    const answers = [['key', { reply: { result: accept({ text: '' }) }, digest: ID }]];
    const longest = MIB - JSON.stringify({ id: ID, rounds: 1, steps: [], answers, asked: [] }).length;
    const { client } = await serveOnStore((mcp) =>
      mcp.tool('ask', { task: 'required' }, (_args, ctx) =>
        ctx.elicit('Text?', FORM, { key: 'key' }).then(() => {}),
      ),
    );
    const { taskId } = await client.asking(await client.start('ask'));
    const answer = (length) => client.update(taskId, { key: accept({ text: 'x'.repeat(length) }) });

    await expect(answer(longest + 1)).rejects.toMatchObject({ code: -32602 });
    expect((await client.get(taskId)).status).toBe('input_required');
    await answer(longest);
    expect((await client.ended(taskId)).status).toBe('completed');
  });

  test('can ask after steps of 1,048,576 characters, and fails with one more', async () => {
    const journal = { id: ID, rounds: 1, steps: [['key', '""']], answers: [], asked: [['key', ID]] };
    const longest = MIB - JSON.stringify(journal).length;
    const { client } = await serveOnStore((mcp) =>
      mcp.tool('ask', { input, task: 'required' }, async ({ length }, ctx) => {
        await ctx.step('key', () => 'x'.repeat(length));
        await ctx.elicit('Text?', FORM, { key: 'key' });
      }),
    );
    const run = async (length) => client.asking(await client.start('ask', { length }));
    expect((await run(longest)).status).toBe('input_required');
    expect((await run(longest + 1)).error.message).toContain('limit of 1048576 characters');
  });
});

describe.skipIf(!HAS_REDIS)('on Redis', () => {
  test('a task that no worker can run is put off until five minutes are over', async () => {
    const redis = await startRedis();
    const store = inspect(redis);
    const startedAt = stopClock();
    const addTool = (mcp) => mcp.tool('new', { task: 'required' }, () => {});
    const { client } = await serve(addTool, { tasks: redisTasks({ url: redis.url, worker: false }) });
    const taskId = await client.start('new');
    await serve(() => {}, { tasks: redisTasks({ url: redis.url }) });
    const dueAt = async () => {
      const [, score] = await store.zrange('mcp-mount:v1:Tasks:{tasks}:queue:delayed', 0, 0, 'WITHSCORES');
      // BullMQ's score is the time at which a job is due, times 4,096.
      return Math.floor(score / 4096);
    };
    await until(dueAt, (time) => time > startedAt);

    vi.setSystemTime(startedAt + 299_999);
    expect(await until(dueAt, (time) => time > Date.now())).toBe(startedAt + 300_000);
    expect((await client.get(taskId)).status).toBe('working');
    vi.setSystemTime(startedAt + 300_000);
    const task = await until(
      () => client.get(taskId),
      ({ status }) => status !== 'working',
    );
    expect(task.error.message).toContain('No worker has the tool "new"');
  });

  test("a result may take a caller's tasks to maxBytesPerCaller, and not a byte further", async () => {
    const redis = await startRedis();
    const store = inspect(redis);
    const { connect } = await serve(
      (mcp) => mcp.tool('text', { input, task: 'required' }, ({ length }) => 'x'.repeat(length)),
      { tasks: redisTasks({ url: redis.url, maxBytesPerCaller: 100_000 }), mount: BY_HEADER },
    );
    async function run(user, length) {
      const client = await connect({ headers: { 'x-user': user } });
      return client.ended(await client.start('text', { length }));
    }
    // The stored call counts too while the result is written, and all these calls have the same size.
    const monitor = await store.monitor();
    onTestFinished(() => monitor.disconnect());
    let callBytes;
    monitor.on('monitor', (_time, [command, , field, value]) => {
      if (command === 'HSET' && field === 'call') callBytes = 64 + field.length + value.length;
    });
    const { taskId } = await run('ada', 50_000);
    const frame = (await store.hstrlen(`mcp-mount:v1:Tasks:task:${taskId}`, 'state')) - 50_000;
    await expect.poll(() => callBytes).toBeDefined();

    const longest = 100_000 - 512 - callBytes - frame;
    expect((await run('bob', longest)).status).toBe('completed');
    expect((await run('eve', longest + 1)).error.message).toContain('100000 bytes (maxBytesPerCaller)');
  });
});
