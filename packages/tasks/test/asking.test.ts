import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { textOf } from '@mcp-mount/test-support/messages';
import { accept, EXTENSION, WITH_TASKS } from '@mcp-mount/test-support/task-client';
import { serve } from '@mcp-mount/test-support/task-sites';

const NAME = z.object({ name: z.string().min(2) });

async function askName(ctx, key) {
  return (await ctx.elicit(`Your ${key} name?`, NAME, { key })).data.name;
}

function addGreeter(mcp) {
  mcp.tool('greet', { task: 'required' }, async (_args, ctx) => `Hello, ${await askName(ctx, 'first')}.`);
  mcp.tool('greet_fully', { task: 'required' }, async (_args, ctx) =>
    (await Promise.all([askName(ctx, 'first'), askName(ctx, 'last')])).join(' '),
  );
}

describe('asking in a task', () => {
  test('repeats no step, and holds no worker while it waits', async () => {
    const effects = [];
    const { client } = await serve(
      (mcp) =>
        mcp.tool('order', { task: 'required' }, async (_args, ctx) => {
          const hold = await ctx.step('hold', () => effects.push('hold'));
          await ctx.step('nothing', () => void effects.push('nothing'));
          return `${await askName(ctx, 'first')} has hold ${hold}.`;
        }),
      { taskConcurrency: 1 },
    );
    const first = await client.asking(await client.start('order'));
    expect(first.inputRequests).toEqual({
      first: {
        method: 'elicitation/create',
        params: expect.objectContaining({ message: 'Your first name?' }),
      },
    });
    expect((await client.asking(await client.start('order'))).status).toBe('input_required');

    await client.update(first.taskId, { first: accept({ name: 'Ada' }) });
    expect(await client.get(first.taskId)).not.toHaveProperty('inputRequests');
    expect(textOf((await client.ended(first.taskId)).result)).toBe('Ada has hold 1.');
    expect(effects).toEqual(['hold', 'nothing', 'hold', 'nothing']);
  });

  test('takes answers one by one, and ignores unknown and repeated ones', async () => {
    const { client } = await serve(addGreeter);
    const { taskId } = await client.asking(await client.start('greet_fully'));
    await client.update(taskId, { last: accept({ name: 'Lovelace' }), middle: accept({ name: 'King' }) });
    await client.update(taskId, { last: accept({ name: 'Byron' }) });
    expect(Object.keys((await client.get(taskId)).inputRequests)).toEqual(['first']);

    await client.update(taskId, { first: accept({ name: 'Ada' }) });
    expect(textOf((await client.ended(taskId)).result)).toBe('Ada Lovelace');
  });

  test('loses none of the answers that arrive together', async () => {
    const { client } = await serve(addGreeter);
    const names = Array.from({ length: 10 }, async (_, index) => {
      const { taskId } = await client.asking(await client.start('greet_fully'));
      await Promise.all(
        ['first', 'last', 'first'].map((key) =>
          client.update(taskId, { [key]: accept({ name: key + index }) }),
        ),
      );
      return textOf((await client.ended(taskId)).result);
    });
    expect(await Promise.all(names)).toEqual(names.map((_, index) => `first${index} last${index}`));
  });

  test('asks again under a new key when an answer does not fit', async () => {
    const { client } = await serve(addGreeter);
    const { taskId } = await client.asking(await client.start('greet'));
    await client.update(taskId, { first: accept({ name: 'A' }) });
    const { inputRequests } = await client.asking(taskId);
    expect(Object.keys(inputRequests)).toEqual(['first-2']);
    expect(inputRequests['first-2'].params.message).toContain('not accepted');

    await client.update(taskId, { first: accept({ name: 'Stale' }) });
    await client.update(taskId, { 'first-2': accept({ name: 'Ada' }) });
    expect(textOf((await client.ended(taskId)).result)).toBe('Hello, Ada.');
  });

  test('refuses answers that are malformed or too large, and goes on waiting', async () => {
    const { client } = await serve(addGreeter);
    const { taskId } = await client.asking(await client.start('greet'));
    const wrong = ['Ada', {}, { action: 'yes' }, accept('Ada'), accept({ name: 'x'.repeat(1024 * 1024) })];
    for (const answers of [[], ...wrong.map((first) => ({ first }))]) {
      await expect(client.update(taskId, answers)).rejects.toMatchObject({ code: -32602 });
    }
    expect((await client.get(taskId)).status).toBe('input_required');
    await client.cancel(taskId);
    expect(await client.get(taskId)).not.toHaveProperty('inputRequests');
  });

  test('refuses malformed roots and samples, together with the answers beside them', async () => {
    const site = await serve((mcp) =>
      mcp.tool('survey', { task: 'required' }, async (_args, { session }) => {
        const [{ roots }, { model }] = await Promise.all([
          session.listRoots({ key: 'roots' }),
          session.createMessage({ messages: [], maxTokens: 1 }, { key: 'sample' }),
        ]);
        return `${roots.length} ${model}`;
      }),
    );
    const client = await site.connect({ capabilities: { ...WITH_TASKS, roots: {}, sampling: {} } });
    const { taskId } = await client.asking(await client.start('survey'));
    const answers = {
      roots: { roots: [] },
      sample: { role: 'assistant', model: 'small', content: { type: 'text', text: '' } },
    };
    for (const key of ['roots', 'sample']) {
      await expect(client.update(taskId, { ...answers, [key]: {} })).rejects.toThrow('malformed');
    }
    expect(Object.keys((await client.get(taskId)).inputRequests)).toEqual(['roots', 'sample']);
    await client.update(taskId, answers);
    expect(textOf((await client.ended(taskId)).result)).toBe('0 small');
  });

  test('fails when the client cannot be asked, or after maxRounds', async () => {
    const site = await serve(addGreeter, { maxRounds: 1 });
    const mute = await site.connect({ capabilities: { extensions: { [EXTENSION]: {} } } });
    expect(await mute.ended(await mute.start('greet'))).toMatchObject({
      status: 'failed',
      error: { code: -32021 },
    });

    const { taskId } = await site.client.asking(await site.client.start('greet'));
    await site.client.update(taskId, { first: accept({ name: 'A' }) });
    expect((await site.client.ended(taskId)).error.message).toContain('maxRounds');
  });

  test('fails when the handler asks again on every throw', async () => {
    const { client } = await serve((mcp) =>
      mcp.tool('insist', { task: 'required', replay: true }, async (_args, ctx) => {
        for (;;) await askName(ctx, 'first').catch(() => {});
      }),
    );
    expect((await client.ended(await client.start('insist'))).error.message).toContain('isSuspension');
  });

  test("comes after the deps' own rounds, whose last makes one task however often it is sent", async () => {
    const effects = [];
    async function customer(_args, ctx) {
      await ctx.step('look up', () => effects.push('look up'));
      // Catching the end of the round does not make the task any sooner.
      return askName(ctx, 'first').catch(() => 'nobody');
    }
    const { client } = await serve((mcp) =>
      mcp.tool('order', { deps: { customer }, task: 'required' }, async (_args, ctx) => {
        await ctx.step('charge', () => effects.push('charge'));
        return `${ctx.deps.customer} ${await askName(ctx, 'last')}`;
      }),
    );
    const { resultType, requestState } = await client.call('order');
    expect(resultType).toBe('input_required');

    const lastRound = { name: 'order', requestState, inputResponses: { first: accept({ name: 'Ada' }) } };
    const [{ taskId }, twin] = await Promise.all([1, 2].map(() => client.result('tools/call', lastRound)));
    expect(twin.taskId).toBe(taskId);
    expect(Object.keys((await client.asking(taskId)).inputRequests)).toEqual(['last']);
    await client.update(taskId, { last: accept({ name: 'Lovelace' }) });
    expect(textOf((await client.ended(taskId)).result)).toBe('Ada Lovelace');
    expect(await client.result('tools/call', lastRound)).toMatchObject({ taskId });
    expect(effects).toEqual(['look up', 'charge']);
  });
});
