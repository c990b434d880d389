import { AsyncLocalStorage } from 'node:async_hooks';
import { memoryBackend } from 'mcp-mount';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { backendAt, DATABASES } from '@mcp-mount/test-support/backends';
import { textOf } from '@mcp-mount/test-support/messages';
import { startRedis } from '@mcp-mount/test-support/redis';
import { accept } from '@mcp-mount/test-support/task-client';
import { gate, HAS_REDIS, serve } from '@mcp-mount/test-support/task-sites';
import { startDeployment } from './support/replicas.js';

const TASK = { task: 'required' };
const INTERRUPTED = {
  status: 'failed',
  error: { code: -32603, message: expect.stringMatching(/interrupted.*may have done part of its work/) },
};

const ask = async (ctx, key) =>
  (await ctx.elicit(`${key}?`, z.object({ text: z.string() }), { key })).data.text;

/** Answers each question with its own key, and gives the task as it has ended. */
async function answerAll(client, taskId) {
  for (;;) {
    const task = await client.asking(taskId);
    if (!task.inputRequests) return task;
    const answers = Object.keys(task.inputRequests).map((key) => [key, accept({ text: key })]);
    await client.update(taskId, Object.fromEntries(answers));
  }
}

describe('a task that asks', () => {
  const step = (ctx, key = 'step') => ctx.step(key, () => {});
  const stepper = (_args, ctx) => step(ctx, 'resolver');
  const [handling, billed] = [gate(), gate()];
  async function billMeanwhile(ctx, next) {
    const result = next();
    if (!ctx.requestContext.request) await handling.then(() => step(ctx, 'bill')).then(billed.open);
    return result;
  }

  test.each([
    ['has replay', 2, { tool: { replay: true } }],
    ['is on a server with replay', 2, { server: { replay: true } }],
    ['only reads', 2, { tool: { annotations: { readOnlyHint: true } } }],
    ['is idempotent', 2, { tool: { annotations: { idempotentHint: true } } }],
    ['has begun a step', 2, { first: step }],
    ['has none of these', 1, {}],
    [
      'has a step in its middleware',
      1,
      { middleware: async (ctx, next) => (await step(ctx, 'bill'), next()) },
    ],
    [
      'has a step in its middleware while its handler runs',
      1,
      { middleware: billMeanwhile, first: () => (handling.open(), billed) },
    ],
    ['has a step in a dependency', 1, { tool: { deps: { stepper } } }],
    ['has a step in a resolver', 1, { first: (ctx) => ctx.resolve(stepper) }],
    ['has a step in a tool that it calls', 1, { first: (ctx) => ctx.callTool('inner') }],
    [
      'has begun its step beside a question',
      1,
      { first: (ctx) => Promise.all([ask(ctx, 'one'), step(ctx)]) },
    ],
    ['has read too much before its step', 1, { first: (ctx) => ctx.callTool('large').then(() => step(ctx)) }],
  ])('and %s runs its handler %i times', async (_, runs, { tool, server, middleware, first }) => {
    let count = 0;
    const { client } = await serve((mcp) => {
      mcp.tool('inner', {}, stepper).tool('large', {}, () => 'x'.repeat(2 ** 20));
      mcp.tool('order', { ...TASK, ...tool }, async (_args, ctx) => {
        count++;
        await first?.(ctx);
        return ask(ctx, 'name');
      });
      if (middleware)
        mcp.use((ctx, next) => (ctx.requestContext.method === 'tools/call' ? middleware(ctx, next) : next()));
    }, server);
    const { result } = await answerAll(client, await client.start('order'));
    expect([textOf(result), count]).toEqual(['name', runs]);
  });

  test('keeps its catch, its finally and its async context across the question', async () => {
    const [events, transaction] = [[], new AsyncLocalStorage()];
    const { client } = await serve((mcp) =>
      mcp.tool('order', TASK, (_args, ctx) =>
        transaction.run('open', async () => {
          try {
            await ask(ctx, 'name');
            events.push(transaction.getStore());
          } catch (error) {
            events.push(error.message);
          } finally {
            events.push('finally');
          }
        }),
      ),
    );
    await answerAll(client, await client.start('order'));
    await client.cancel((await client.asking(await client.start('order'))).taskId);
    await expect.poll(() => events).toEqual(['open', 'finally', 'The task was cancelled.', 'finally']);
  });

  test('is not asked again what its middleware and dependencies were told at its call', async () => {
    const effects = [];
    const customer = async (_args, ctx) => (await ctx.callTool('look_up'), ask(ctx, 'customer'));
    const { client } = await serve((mcp) =>
      mcp
        .tool('look_up', {}, () => void effects.push('look up'))
        .tool('order', { ...TASK, deps: { customer } }, (_args, ctx) => ctx.deps.customer)
        .use(async (ctx, next) => {
          if (ctx.requestContext.params.name === 'order') await ctx.step('bill', () => effects.push('bill'));
          return next();
        }),
    );
    const { requestState } = await client.call('order');
    const inputResponses = { customer: accept({ text: 'Ada' }) };
    const { taskId } = await client.result('tools/call', { name: 'order', requestState, inputResponses });
    expect([textOf((await client.asking(taskId)).result), effects]).toEqual(['Ada', ['bill', 'look up']]);
  });

  test('puts a later question once the earlier ones are answered, and keeps its progress', async () => {
    const [later, asked, finish] = [gate(), gate(), gate()];
    const { client } = await serve((mcp) =>
      mcp.tool('order', TASK, async (_args, ctx) => {
        const one = ask(ctx, 'one');
        await later;
        await ctx.reportProgress(1, 2, 'Halfway');
        const two = ask(ctx, 'two');
        setImmediate(() => asked.open());
        return [await one, await two, await finish].join();
      }),
    );
    const { taskId } = await client.asking(await client.start('order'));
    later.open();
    await asked;
    expect(Object.keys((await client.get(taskId)).inputRequests)).toEqual(['one']);
    finish.open('three');
    await client.update(taskId, { one: accept({ text: 'one' }) });
    expect(await client.asking(taskId)).toMatchObject({
      statusMessage: 'Halfway',
      inputRequests: { two: {} },
    });
    expect(textOf((await answerAll(client, taskId)).result)).toBe('one,two,three');
  });

  test('fails after pauseMs, and onCall is told', async () => {
    const outcomes = [];
    const { client } = await serve(
      (mcp) => mcp.tool('order', { ...TASK, pauseMs: 20 }, (_args, ctx) => ask(ctx, 'name')),
      { onCall: ({ outcome }) => outcomes.push(outcome) },
    );
    expect((await client.ended(await client.start('order'))).error.message).toContain('pauseMs');
    expect(outcomes).toEqual(['timeout']);
  });

  test('is interrupted at once by a shutdown after which no answer can come', async () => {
    const outcomes = [];
    const { client, server } = await serve(
      (mcp) => mcp.tool('order', TASK, (_args, ctx) => ask(ctx, 'name')),
      {
        onCall: ({ outcome }) => outcomes.push(outcome),
      },
    );
    await client.asking(await client.start('order'));
    await server.close({ drainMs: 3_600_000 });
    expect(outcomes).toEqual(['interrupted']);
  });
});

const PLACES = [
  { name: 'in process', start: async () => memoryBackend },
  ...DATABASES.map(({ name, startDatabase }) => ({
    name: `on ${name}`,
    start: () =>
      startDatabase().then(
        ({ url }) =>
          () =>
            backendAt({ url }),
      ),
  })),
];

describe.each(PLACES)('paused tasks $name', ({ start }) => {
  test('hold no place while they wait, and take one again to go on', async () => {
    const [finish, outcomes] = [gate(), []];
    let [running, most] = [0, 0];
    const { client } = await serve(
      (mcp) =>
        mcp.tool('order', TASK, async (_args, ctx) => {
          const name = await ask(ctx, 'name');
          most = Math.max(most, ++running);
          await finish;
          running--;
          return name;
        }),
      {
        backend: (await start())(),
        taskConcurrency: 2,
        maxQueuedTasks: 3,
        onCall: ({ outcome }) => outcomes.push(outcome),
      },
    );
    const ids = [];
    while (ids.length < 5) ids.push((await client.asking(await client.start('order'))).taskId);
    for (const taskId of ids) await client.update(taskId, { name: accept({ text: taskId }) });
    await expect.poll(() => running).toBe(2);
    finish.open();
    for (const taskId of ids) expect(textOf((await client.ended(taskId)).result)).toBe(taskId);
    expect(most).toBe(2);
    await expect.poll(() => outcomes).toEqual(ids.map(() => 'ok'));
  });

  test('go on by replay from their first step, with their earlier answers and nested calls', async () => {
    const effects = [];
    const { client } = await serve(
      (mcp) =>
        mcp
          .tool('reserve', {}, () => void effects.push('reserve'))
          .tool('order', TASK, async (_args, ctx) => {
            effects.push('run');
            await ctx.callTool('reserve');
            const first = await ask(ctx, 'first');
            await ctx.step('pay', () => effects.push('pay'));
            return `${first} ${await ask(ctx, 'last')}`;
          }),
      { backend: (await start())() },
    );
    expect(textOf((await answerAll(client, await client.start('order'))).result)).toBe('first last');
    expect(effects).toEqual(['run', 'reserve', 'pay', 'run']);
  });
});

describe.skipIf(!HAS_REDIS)('a task that may not run again', () => {
  test.each(DATABASES)(
    'takes its answer from another replica on $name, also while its own drains',
    async ({ startDatabase }) => {
      const { url } = await startDatabase();
      const effects = [];
      const addTool = (mcp) =>
        mcp.tool('order', TASK, (_args, ctx) => (effects.push('order'), ask(ctx, 'name')));
      const holder = await serve(addTool, { backend: backendAt({ url, lockMs: 3_600_000 }) });
      const { taskId } = await holder.client.asking(await holder.client.start('order'));
      const { client } = await serve(addTool, { backend: backendAt({ url, lockMs: 3_600_000 }) });

      const closed = holder.server.close({ drainMs: 3_600_000 });
      expect([textOf((await answerAll(client, taskId)).result), effects]).toEqual(['name', ['order']]);
      await closed;
    },
  );

  test.each(['SIGTERM', 'SIGKILL'])(
    'fails as interrupted after %s, whether it runs or waits',
    async (signal) => {
      const { start, mount, entries } = await startDeployment({ lockMs: 1000 });
      const events = () => entries().map(({ event }) => event);
      const first = await start('first');
      const paying = await first.client.start('pay');
      await expect.poll(events).toEqual(['paid']);
      const ordering = async () => (await first.client.asking(await first.client.start('order'))).taskId;
      const [polled, answered] = [await ordering(), await ordering()];
      const { client } = await mount('second');
      await first.stop(signal);

      // This client only listens, so it is its answer that has the task looked at.
      const { inbox } = await client.listen({ taskIds: [answered] });
      await client.update(answered, { ship: accept({}) });
      expect((await inbox.take(({ params }) => params.status === 'failed')).params).toMatchObject(
        INTERRUPTED,
      );
      for (const taskId of [paying, polled]) expect(await client.ended(taskId)).toMatchObject(INTERRUPTED);
      await expect
        .poll(events)
        .toEqual(['paid', 'ordered', 'ordered', 'interrupted', 'interrupted', 'interrupted']);
    },
  );

  test('waits for longer than lockMs while its client polls', async () => {
    const { url } = await startRedis();
    const [hasAsked, lockMs] = [gate(), 1000];
    const addTool = (mcp) =>
      mcp.tool('order', TASK, (_args, ctx) => (hasAsked.open(Date.now()), ask(ctx, 'name')));
    await serve(addTool, { backend: backendAt({ url, lockMs }) });
    const { client } = await serve(addTool, { backend: backendAt({ url, lockMs, worker: false }) });
    const taskId = await client.start('order');
    const askedAt = await hasAsked;
    await client.until(taskId, () => Date.now() > askedAt + 2 * lockMs);
    expect((await answerAll(client, taskId)).status).toBe('completed');
  });
});
