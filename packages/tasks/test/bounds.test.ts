import { fileURLToPath } from 'node:url';
import { redisTasks } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { textOf } from '@mcp-mount/test-support/messages';
import { startProgram } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { accept, WITH_TASKS, withTaskMethods } from '@mcp-mount/test-support/task-client';
import { BY_HEADER, gate, HAS_REDIS, serve } from '@mcp-mount/test-support/task-sites';

const MAIN = fileURLToPath(new URL('support/small-heap-main.js', import.meta.url));
const MIB = 1024 * 1024;
const LIMIT = "within this caller's share of the server's memory budget";
/** Beside the budget, a server that has run for a while holds compiled code and buffers. */
const MOST_GROWTH = 58 * MIB;

async function startOnSmallHeap(settings = {}) {
  const flags = ['--max-old-space-size=128', '--expose-gc'];
  const program = startProgram(process.execPath, [...flags, MAIN, JSON.stringify(settings)]);
  const [url] = await program.waitFor(/http:\S+\/mcp/);
  const as = (user) =>
    withTaskMethods(new HttpWireClient(url, { capabilities: WITH_TASKS, headers: { 'x-user': user } }));
  const client = as('ada');
  const measure = async () => JSON.parse(textOf(await client.call('measure')));
  const before = await measure();
  return { as, client, measure, growth: async () => (await measure()).bytes - before.bytes };
}

/** Repeats `attempt` until it is refused. Gives what the others gave, and the refusal. */
async function untilRefused(attempt) {
  const accepted = [];
  while (accepted.length < 500) {
    try {
      accepted.push(await attempt());
    } catch (refusal) {
      return { accepted, refusal };
    }
  }
  throw new Error('Nothing was refused.');
}

describe('the tasks of a process with a heap of 128 MB', () => {
  test('stay within their bound when 160 that were queued each give 1 MB', async () => {
    const { client, growth } = await startOnSmallHeap();
    const ids = [];
    while (ids.length < 160) ids.push(await client.start('result', { length: 1_000_000 }));
    await client.call('release');

    const last = await client.ended(ids.at(-1));
    expect(last).toMatchObject({ status: 'failed', error: { code: -32603 } });
    expect(last.error.message).toContain(`has run, but there is no room for its result ${LIMIT}`);
    expect(textOf((await client.ended(ids[10])).result)).toHaveLength(1_000_000);
    expect(await growth()).toBeLessThan(MOST_GROWTH);
  });

  test.each(['in process', ...(HAS_REDIS ? ['on Redis'] : [])])(
    'survive it when 20 %s give 6 MB at the same moment',
    async (place) => {
      const url = place === 'on Redis' ? (await startRedis()).url : undefined;
      const { client } = await startOnSmallHeap({ url });
      const ids = [];
      // A result holds its output twice, as data and as text.
      while (ids.length < 20) ids.push(await client.start('report', { length: 3_000_000 }));
      await client.call('release');
      expect((await client.ended(ids[0])).status).toBe('completed');
      expect((await client.ended(ids.at(-1))).status).toBe(url ? 'completed' : 'failed');
    },
  );

  test('survive it when the steps of 20 give 6 MB at the same moment', async () => {
    const { client } = await startOnSmallHeap();
    const ids = [];
    while (ids.length < 20) ids.push(await client.start('step', { length: 6_000_000 }));
    await client.call('release');
    expect((await client.ended(ids[0])).status).toBe('completed');
    expect((await client.ended(ids.at(-1))).error.message).toContain(LIMIT);
  });

  test('stay within it while they run on large arguments', async () => {
    const { client } = await startOnSmallHeap();
    const text = `€${'x'.repeat(2_000_000)}`;
    const { accepted, refusal } = await untilRefused(() => client.start('hold', { text }));
    expect(accepted.length).toBeGreaterThan(2);
    expect(refusal.message).toContain('memory budget');
    await client.call('release');
    for (const taskId of accepted) expect((await client.ended(taskId)).status).toBe('completed');
  });

  test.runIf(HAS_REDIS).each([
    ['many values', Array.from({ length: 20_000 }, () => ({ note: 'x'.repeat(70) }))],
    ['long text', [`€${'x'.repeat(2_800_000)}`]],
  ])('wait for room if they have %s, and let small ones pass', async (_kind, rows) => {
    const { url } = await startRedis();
    const front = await startOnSmallHeap({ url, worker: false });
    const ids = [];
    while (ids.length < 8) ids.push(await front.client.start('import', { rows }));
    const small = await front.client.start('quick');

    const { client, measure } = await startOnSmallHeap({ url });
    expect((await client.ended(small)).status).toBe('completed');
    expect((await measure()).imports).toBeLessThan(ids.length);
    await client.call('release');
    for (const taskId of ids) expect(textOf((await client.ended(taskId)).result)).toBe(String(rows.length));
  });

  test('fail at the step that does not fit, and do not run it again', async () => {
    const { client, measure } = await startOnSmallHeap();
    const { error } = await client.ended(await client.start('steps', { length: 4 * MIB }));
    expect(error.message).toContain(LIMIT);
    const [, last] = /its step "part (\d+)"/.exec(error.message);
    expect((await measure()).stepRuns).toBe(Number(last) + 1);
  });

  test('refuse an answer that does not fit, and take it once there is room', async () => {
    const { client, growth } = await startOnSmallHeap();
    const ids = [];
    while (ids.length < 45) ids.push(await client.start('ask'));
    await client.asking(ids.at(-1));
    const answer = { one: accept({ text: `€${'x'.repeat(1_000_000)}` }) };
    let next = 0;
    const { refusal } = await untilRefused(() => client.update(ids[next++], answer));
    expect(refusal.message).toContain('memory budget');
    expect(await growth()).toBeLessThan(MOST_GROWTH);

    for (const taskId of ids.slice(0, 3)) await client.cancel(taskId);
    await client.update(ids[next - 1], answer);
    expect(Object.keys((await client.get(ids[next - 1])).inputRequests)).toEqual(['two']);
  });

  test('interrupt the oldest of one caller who leaves many paused, and none of another', async () => {
    const { as, client, growth } = await startOnSmallHeap({ hasAuth: true });
    const pause = async (user, first) =>
      (await user.asking(await user.start('pause', { length: 0, first }))).taskId;
    const bob = as('bob');
    const [waiting, ids] = [await pause(bob, ''), []];
    while (ids.length < 35) ids.push(await pause(client, `€${'x'.repeat(500_000)}`));
    expect(await growth()).toBeLessThan(MOST_GROWTH);
    expect((await client.get(ids[0])).error.message).toContain('needed its memory');

    await bob.update(waiting, { sure: accept({}) });
    expect((await bob.ended(waiting)).status).toBe('completed');
  });

  test('keep little of what they read with ctx.callTool, if they cannot run again', async () => {
    const { client } = await startOnSmallHeap();
    const ids = await Promise.all(Array.from({ length: 15 }, () => client.start('read')));
    for (const taskId of ids) expect((await client.ended(taskId)).status).toBe('completed');
  });

  test('leave room for a caller who holds little, however much three others take', async () => {
    const { as, client, growth } = await startOnSmallHeap({ hasAuth: true });
    await client.call('release');
    for (const greedy of ['ada', 'eve', 'max'].map(as)) {
      async function run() {
        const { error } = await greedy.start('result', { length: 1_000_000, first: '€' }).then(greedy.ended);
        if (error) throw error;
      }
      expect((await untilRefused(run)).refusal.message).toContain('memory budget');
    }
    const bob = as('bob');
    expect((await bob.ended(await bob.start('result', { length: 500_000 }))).status).toBe('completed');
    expect(await growth()).toBeLessThan(MOST_GROWTH);
  });
});

describe('the queue of tasks', () => {
  async function serveStuck(mount) {
    const [began, finish] = [gate(), gate()];
    const site = await serve((mcp) => mcp.tool('wait', { task: 'required' }, () => (began.open(), finish)), {
      taskConcurrency: 1,
      maxQueuedTasks: 16,
      mount,
    });
    await site.client.start('wait');
    await began;
    return { ...site, finish, as: (user) => site.connect({ headers: { 'x-user': user } }) };
  }

  test('keeps its last places for callers who hold few, and holds its bound', async () => {
    const { client, as, finish } = await serveStuck(BY_HEADER);
    const { accepted, refusal } = await untilRefused(() => client.start('wait'));
    expect([accepted.length, refusal.code]).toEqual([14, -32603]);
    expect(refusal.message).toContain("14 of this caller's tasks are waiting to run (maxQueuedTasks)");

    await (await as('bob')).start('wait');
    const last = await as('eve');
    const lastId = await last.start('wait');
    await expect((await as('max')).call('wait')).rejects.toThrow('16 tasks are waiting to run');

    finish.open();
    expect((await last.ended(lastId)).status).toBe('completed');
  });

  test('counts against a caller only what still waits', async () => {
    const finishes = [gate(), gate()];
    const began = gate();
    const input = z.object({ n: z.number() });
    const site = await serve(
      (mcp) => mcp.tool('wait', { input, task: 'required' }, ({ n }) => (n && began.open(), finishes[n])),
      { taskConcurrency: 1, maxQueuedTasks: 8, mount: BY_HEADER },
    );
    const [ada, bob] = [site.client, await site.connect({ headers: { 'x-user': 'bob' } })];
    const { accepted } = await untilRefused(() => ada.start('wait', { n: 0 }));
    await ada.cancel(accepted.pop());
    finishes[0].open();
    await ada.ended(accepted.at(-1));

    await bob.start('wait', { n: 1 });
    await began;
    expect((await untilRefused(() => bob.start('wait', { n: 1 }))).accepted).toHaveLength(7);
    expect(await ada.call('wait', { n: 1 })).toMatchObject({ resultType: 'task' });
  });

  test('gives anonymous callers one share beside those who sign in', async () => {
    const identify = ({ headers }) => (headers['x-user'] ? { subject: headers['x-user'] } : null);
    const { client, as } = await serveStuck({ auth: { identify, allowAnonymous: true } });
    expect((await untilRefused(() => client.start('wait'))).accepted).toHaveLength(14);
    const bob = await as('bob');
    expect(await bob.call('wait')).toMatchObject({ resultType: 'task' });
  });
});

test.skipIf(!HAS_REDIS)(
  'a burst that overflows the queue does not crowd out a caller who holds few',
  async () => {
    const redis = await startRedis();
    let calls = 0;
    const deps = { counted: () => ++calls };
    const { client, connect } = await serve((mcp) => mcp.tool('wait', { deps, task: 'required' }, () => {}), {
      tasks: redisTasks({ url: redis.url, worker: false }),
      maxQueuedTasks: 16,
      mount: BY_HEADER,
    });
    const bob = await connect({ headers: { 'x-user': 'bob' } });
    // While Redis is stopped, every call waits for the count of the queue.
    redis.program.child.kill('SIGSTOP');
    const burst = Array.from({ length: 20 }, () => client.start('wait').catch(() => {}));
    await expect.poll(() => calls).toBe(20);
    const modest = bob.call('wait');
    await expect.poll(() => calls).toBe(21);
    redis.program.child.kill('SIGCONT');

    expect(await modest).toMatchObject({ resultType: 'task' });
    expect((await Promise.all(burst)).filter(Boolean)).toHaveLength(14);
  },
);

describe('at its bound', () => {
  test('a result is stored, and one character more fails the task', async () => {
    const frame =
      '{"status":"completed","result":{"resultType":"complete","content":[{"type":"text","text":""}]}}';
    const longest = 16 * MIB - frame.length;
    const input = z.object({ length: z.number() });
    const { client } = await serve((mcp) =>
      mcp.tool('text', { input, task: 'required' }, ({ length }) => 'x'.repeat(length)),
    );
    const run = async (length) => (await client.ended(await client.start('text', { length }))).status;
    expect([await run(longest), await run(longest + 1)]).toEqual(['completed', 'failed']);
  });

  test('a status message is whole, and a longer one is cut', async () => {
    const { client } = await serve((mcp) =>
      mcp.tool('report', { task: 'required' }, async (_args, ctx) => {
        await ctx.reportProgress(1, 2, `${'x'.repeat(1023)}yz`);
        await gate();
      }),
    );
    const task = await client.until(await client.start('report'), ({ statusMessage }) =>
      Boolean(statusMessage),
    );
    expect(task.statusMessage).toBe(`${'x'.repeat(1023)}y`);
  });

  test('a subscription watches 1,000 tasks, and a task may live for 24 days', async () => {
    const ttlMs = 24 * 24 * 60 * 60 * 1000;
    const { client, server } = await serve((mcp) => mcp.tool('quick', { task: { ttlMs } }, () => 'done'));
    expect(() => server.tool('longer', { task: { ttlMs: ttlMs + 1 } }, () => {})).toThrow('24 days');
    const { taskId } = await client.ended(await client.start('quick'));
    const taskIds = [...Array.from({ length: 999 }, (_, n) => String(n).padStart(22, 'A')), taskId];
    const stream = await client.listen({ taskIds });
    expect((await stream.inbox.take('notifications/tasks')).params).toMatchObject({ taskId, ttlMs });
  });
});
