import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { SUBSCRIPTION_ID } from '@mcp-mount/test-support/messages';
import { accept } from '@mcp-mount/test-support/task-client';
import { gate, serve } from '@mcp-mount/test-support/task-sites';

describe('listening to a task', () => {
  test('gives its present state and then each change, as tasks/get would', async () => {
    const [begin, ask, finish] = [gate(), gate(), gate()];
    const { client } = await serve((mcp) =>
      mcp.tool('print', { task: 'required' }, async (_args, ctx) => {
        await begin;
        await ctx.reportProgress(1, 2, 'Typesetting');
        await ask;
        await ctx.elicit('Print it?', z.object({}), { key: 'print' });
        return finish;
      }),
    );
    const taskId = await client.start('print');
    const stream = await client.listen({ taskIds: [taskId, taskId, 'unknown'], toolsListChanged: true });
    expect(stream.acknowledged).toEqual({ taskIds: [taskId], toolsListChanged: true });

    async function expectNext(expected) {
      const { _meta, ...told } = (await stream.inbox.take('notifications/tasks')).params;
      expect(_meta).toEqual({ [SUBSCRIPTION_ID]: stream.id });
      expect(told).toMatchObject(expected);
      expect(await client.get(taskId)).toEqual({
        ...told,
        resultType: 'complete',
        _meta: expect.any(Object),
      });
    }
    await expectNext({ status: 'working' });
    // A second listener gets the present state too, and the first does not get it again.
    await (await client.listen({ taskIds: [taskId] })).inbox.take('notifications/tasks');
    begin.open();
    await expectNext({ status: 'working', statusMessage: 'Typesetting' });
    ask.open();
    await expectNext({
      status: 'input_required',
      inputRequests: { print: { method: 'elicitation/create' } },
    });
    await client.update(taskId, { print: accept({}) });
    await expectNext({ status: 'working' });
    finish.open('Printed.');
    await expectNext({ status: 'completed', result: { content: [{ text: 'Printed.' }] } });
    expect(stream.inbox.messages).toHaveLength(6);
  });

  test('tells of one that ended before the stream opened, and of no other', async () => {
    const { client } = await serve((mcp) => mcp.tool('quick', { task: 'required' }, () => 'done'));
    const { taskId } = await client.ended(await client.start('quick'));
    const stream = await client.listen({ taskIds: [taskId] });
    await client.ended(await client.start('quick'));
    expect((await stream.inbox.take('notifications/tasks')).params).toMatchObject({
      taskId,
      status: 'completed',
    });
    expect(stream.inbox.messages).toHaveLength(2);
  });

  test('tells of each of many finished tasks, although their results are large', async () => {
    const { client } = await serve((mcp) =>
      mcp.tool('large', { task: 'required' }, () => 'x'.repeat(500_000)),
    );
    const taskIds = await Promise.all(Array.from({ length: 12 }, () => client.start('large')));
    for (const taskId of taskIds) await client.ended(taskId);
    const stream = await client.listen({ taskIds });
    for (const taskId of taskIds)
      expect((await stream.inbox.take('notifications/tasks')).params.taskId).toBe(taskId);
  });

  test('refuses a filter that is no list of ids, or too long', async () => {
    const { client } = await serve(() => {});
    for (const taskIds of ['all', [7], Array.from({ length: 1001 }, (_, index) => `task-${index}`)]) {
      await expect(
        client.result('subscriptions/listen', { notifications: { taskIds } }),
      ).rejects.toMatchObject({ code: -32602 });
    }
  });
});
