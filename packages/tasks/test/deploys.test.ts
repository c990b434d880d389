import { randomUUID } from 'node:crypto';
import { redisTasks } from 'mcp-mount/redis';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { inspect } from '@mcp-mount/test-support/redis-topologies';
import { textOf } from '@mcp-mount/test-support/messages';
import { startRedis } from '@mcp-mount/test-support/redis';
import { BY_HEADER, gate, HAS_REDIS, serve } from '@mcp-mount/test-support/task-sites';

const NAMESPACE = 'mcp-mount:v1:Tasks:';
const FIVE_MINUTES_MS = 5 * 60_000;

const id = z.number();
const flag = z.boolean().optional();
const plain = (properties) => ({ type: 'object', properties: { id: { type: 'number' }, ...properties } });
const tree = (shape) => {
  const node = z.object({ ...shape, children: z.lazy(() => z.array(node)).optional() });
  return z.object({ root: node });
};
const actions = (shape) =>
  z.object({
    action: z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('purge'), dryRun: flag }),
      z.object({ kind: z.literal('delete'), ...shape }),
    ]),
  });

/** Changes by which the earlier schema would lose something of these arguments. */
const LOSSES = {
  optional: [z.object({ id }), z.object({ id, dryRun: flag }), { id: 1, dryRun: true }],
  first: [undefined, z.object({ dryRun: flag }), { dryRun: true }],
  default: [z.object({ id }), z.object({ id, dryRun: z.boolean().default(true) }), { id: 1 }],
  plain: [plain(), plain({ dryRun: { type: 'boolean' } }), { id: 1, dryRun: true }],
  loose: [z.looseObject({ id }), z.looseObject({ id, dryRun: flag }), { id: 1, dryRun: true }],
  strict: [z.strictObject({ id }), z.strictObject({ id, dryRun: flag }), { id: 1, dryRun: true }],
  choice: [
    z.object({ mode: z.enum(['real']) }),
    z.object({ mode: z.enum(['real', 'dry']) }),
    { mode: 'dry' },
  ],
  list: [
    z.object({ rows: z.array(z.object({ id })) }),
    z.object({ rows: z.array(z.object({ id, dryRun: flag })) }),
    { rows: [{ id: 1 }, { id: 2, dryRun: true }] },
  ],
  record: [
    z.object({ rows: z.record(z.string(), z.object({ id })) }),
    z.object({ rows: z.record(z.string(), z.object({ id, dryRun: flag })) }),
    { rows: { one: { id: 1, dryRun: true } } },
  ],
  text: [
    z.object({ options: z.object({ id }) }),
    z.object({ options: z.object({ id, dryRun: flag }) }),
    { options: '{"id":1,"dryRun":true}' },
  ],
  recursive: [tree({}), tree({ dryRun: flag }), { root: { children: [{ children: [{ dryRun: true }] }] } }],
  union: [actions({}), actions({ dryRun: flag }), { action: { kind: 'delete', dryRun: true } }],
  opened: [z.object({ id }), z.looseObject({ id }), { id: 1, dryRun: true }],
  freed: [
    z.object({ rows: z.array(z.object({ id })) }),
    z.object({ rows: z.unknown() }),
    { rows: [{ id: 1, dryRun: true }] },
  ],
  caught: [
    z.object({ mode: z.enum(['real']).catch('real') }),
    z.object({ mode: z.enum(['real', 'dry']).catch('real') }),
    { mode: 'dry' },
  ],
  renamed: [
    z.object({ id }),
    z.object({ id, dry_run: flag }).transform((args) => ({ id: args.id, dryRun: args.dry_run })),
    { id: 1, dry_run: true },
  ],
};

/** Changes after which a task still runs, with what its handler then gets. */
const HARMLESS = {
  added: [z.object({ id }), z.object({ id, dryRun: flag }), { id: 1 }, { id: 1 }],
  defaulted: [
    z.object({ id }),
    z.object({ id, all: z.boolean().default(false) }),
    { id: 1 },
    { id: 1, all: false },
  ],
  unused: [z.object({ id, dryRun: flag }), z.object({ id }), { id: 1 }, { id: 1 }],
  stray: [z.object({ id }), z.object({ id: id.describe('The id') }), { id: 1, toolCallId: 2 }, { id: 1 }],
  changed: [z.object({ limit: id.default(10) }), z.object({ limit: id.default(20) }), {}, { limit: 10 }],
  trimmed: [
    z.object({ title: z.string() }),
    z.object({ title: z.string().trim().min(1) }),
    { title: ' Dune ' },
    { title: 'Dune' },
  ],
  normalised: [
    z.object({ currency: z.string().toUpperCase().default('USD') }),
    z.object({ currency: z.string().toUpperCase().default('EUR') }),
    { currency: 'eur' },
    { currency: 'EUR' },
  ],
  unknown: [
    z.object({ mode: z.enum(['real']).catch('real') }),
    z.object({ mode: z.enum(['real', 'dry']).catch('real') }),
    { mode: 'other' },
    { mode: 'real' },
  ],
  random: [
    z.object({ key: z.string().default(() => randomUUID()) }),
    z.object({ key: z.string().default(() => randomUUID()) }),
    {},
    { key: expect.any(String) },
  ],
};

/** Registers a tool for each change, as it is before (0) or after (1) it. Each gives its replica and arguments. */
const addChanges = (changes, version) => (mcp) => {
  for (const [name, inputs] of Object.entries(changes))
    mcp.tool(name, { input: inputs[version], task: 'required' }, (args) => JSON.stringify({ version, args }));
};

async function startDeploy() {
  const redis = await startRedis();
  const store = inspect(redis);
  return {
    store,
    front: (addTools, options) =>
      serve(addTools, { tasks: redisTasks({ url: redis.url, worker: false }), ...options }),
    worker: (addTools, options) => serve(addTools, { tasks: redisTasks({ url: redis.url }), ...options }),
    putOff: () => store.zcard(`${NAMESPACE}{tasks}:queue:delayed`),
    /** Resolves when a worker has put the task off once more. */
    async putOffAgain(taskId) {
      const starts = async () => Number(await store.hget(`${NAMESPACE}{tasks}:queue:${taskId}-0`, 'ats'));
      const before = await starts();
      await expect.poll(starts).toBeGreaterThan(before + 1);
    },
    stateOf: async (taskId) => JSON.parse(await store.hget(`${NAMESPACE}task:${taskId}`, 'state')),
  };
}

/** The replicas run in this process, so this moves their clocks. */
function movableClock() {
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  return (time) => vi.setSystemTime(time);
}

const outcomeOf = async (client, taskId) => JSON.parse(textOf((await client.ended(taskId)).result));
const warningsOf = ({ logger }) => logger.lines.filter(({ level }) => level === 'warn');

describe.skipIf(!HAS_REDIS)('in a deploy', () => {
  test('a worker that would read the arguments otherwise leaves the task to one that would not', async () => {
    const deploy = await startDeploy();
    const { client } = await deploy.front(addChanges(LOSSES, 1));
    const old = await deploy.worker(addChanges(LOSSES, 0));
    const ids = {};
    for (const [name, [, , args]] of Object.entries(LOSSES)) ids[name] = await client.start(name, args);
    for (const [name, taskId] of Object.entries(ids)) {
      await expect.poll(() => deploy.stateOf(taskId), { message: name }).toHaveProperty('passedAt');
    }
    expect(warningsOf(old)[0].message).toContain('its input schema lacks the argument "dryRun"');

    await old.close();
    await deploy.worker(addChanges(LOSSES, 1));
    for (const taskId of Object.values(ids)) expect((await outcomeOf(client, taskId)).version).toBe(1);
  });

  test('a task that was made before it runs after it, on the arguments that it was accepted with', async () => {
    const deploy = await startDeploy();
    const { client } = await deploy.front(addChanges(HARMLESS, 0));
    await deploy.worker(addChanges(HARMLESS, 1));
    for (const [name, [, , sent, args]] of Object.entries(HARMLESS)) {
      expect(await outcomeOf(client, await client.start(name, sent)), name).toEqual({ version: 1, args });
    }
  });

  test('an argument that middleware has set to undefined is not taken for a lost one', async () => {
    const deploy = await startDeploy();
    const before = z.looseObject({ id, note: z.string().optional() });
    const changes = { unset: [before, before.extend({ dryRun: flag })] };
    const { client, server } = await deploy.front(addChanges(changes, 0));
    server.use(({ requestContext: { params } }, next) => {
      if (params.arguments) Object.assign(params.arguments, { note: undefined, region: undefined });
      return next();
    });
    await deploy.worker(addChanges(changes, 1));
    const taskId = await client.start('unset', { id: 1 });
    expect(await outcomeOf(client, taskId)).toEqual({ version: 1, args: { id: 1 } });
  });

  test('tasks that no worker can run draw one warning, and go to a worker that can', async () => {
    const deploy = await startDeploy();
    const addTool = (mcp) => mcp.tool('new', { task: 'required' }, () => 'done');
    const { client } = await deploy.front(addTool);
    const ids = await Promise.all(Array.from({ length: 10 }, () => client.start('new')));
    const old = await deploy.worker(() => {});
    await expect.poll(() => deploy.stateOf(ids.at(-1))).toHaveProperty('passedAt');
    expect(warningsOf(old)).toMatchObject([{ message: expect.stringContaining('lacks the tool "new"') }]);

    await deploy.worker(addTool);
    for (const taskId of ids) expect(textOf((await client.ended(taskId)).result)).toBe('done');
  });

  test('a task that no worker can run fails after five minutes, and says why', async () => {
    const setClock = movableClock();
    const deploy = await startDeploy();
    const { optional } = LOSSES;
    const { client } = await deploy.front(addChanges({ optional, gone: optional }, 1));
    await deploy.worker(addChanges({ optional }, 0));
    const ids = [await client.start('optional', optional[2]), await client.start('gone', optional[2])];
    await expect.poll(deploy.putOff).toBe(2);
    const { passedAt } = await deploy.stateOf(ids[0]);

    setClock(passedAt + FIVE_MINUTES_MS - 20_000);
    await deploy.putOffAgain(ids[0]);
    setClock(passedAt + FIVE_MINUTES_MS + 1000);
    expect((await client.ended(ids[0])).error.message).toContain('lacks the argument "dryRun"');
    expect((await client.ended(ids[1])).error.message).toContain('No worker has the tool "gone"');
  });

  test('a task waits longer for a worker that is too busy to try it', async () => {
    const setClock = movableClock();
    const deploy = await startDeploy();
    const [began, finish] = [gate(), gate()];
    const addTool = (mcp) => mcp.tool('new', { task: 'required' }, () => (began.open(), finish));
    const { client } = await deploy.worker(addTool, { taskConcurrency: 1 });
    await client.start('new');
    await began;
    const old = await deploy.worker(() => {});
    const taskId = await client.start('new');
    await expect.poll(() => deploy.store.exists(`${NAMESPACE}tasks-busy`)).toBe(1);

    await expect.poll(() => deploy.stateOf(taskId)).toHaveProperty('passedAt');
    setClock(Date.now() + 2 * FIVE_MINUTES_MS);
    await deploy.putOffAgain(taskId);
    await old.close();
    finish.open('done');
    expect(textOf((await client.ended(taskId)).result)).toBe('done');
  });

  test("a task that is put off does not keep those that have run since on its caller's count", async () => {
    const deploy = await startDeploy();
    const began = gate();
    const addTools = (mcp) =>
      mcp
        .tool('quick', { task: 'required' }, () => 'done')
        .tool('wait', { task: 'required' }, () => (began.open(), gate()));
    const addNew = (mcp) => addTools(mcp).tool('new', { task: 'required' }, () => 'done');
    const front = await deploy.front(addNew, { maxQueuedTasks: 16, mount: BY_HEADER });
    await deploy.worker(addTools, { taskConcurrency: 1, mount: { drainMs: 0 } });
    const bob = await front.connect({ headers: { 'x-user': 'bob' } });
    await bob.start('new');
    await expect.poll(deploy.putOff).toBe(1);
    // BullMQ's score is the time at which a job is due, times 4,096.
    const delayed = `${NAMESPACE}{tasks}:queue:delayed`;
    await deploy.store.zincrby(
      delayed,
      FIVE_MINUTES_MS * 4096,
      (await deploy.store.zrange(delayed, 0, 0))[0],
    );
    for (let n = 0; n < 5; n++) await bob.ended(await bob.start('quick'));

    await front.client.start('wait');
    await began;
    for (let n = 0; n < 13; n++) await front.client.start('wait');
    expect(await bob.call('quick')).toMatchObject({ resultType: 'task' });
  });
});
