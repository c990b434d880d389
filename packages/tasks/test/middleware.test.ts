import { AsyncLocalStorage } from 'node:async_hooks';
import { isSuspension, McpError } from 'mcp-mount';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { textOf } from '@mcp-mount/test-support/messages';
import { accept } from '@mcp-mount/test-support/task-client';
import { gate, serve } from '@mcp-mount/test-support/task-sites';

const inTask = (middleware) => (ctx, next) =>
  ctx.requestContext.request === null ? middleware(ctx, next) : next();

describe('middleware, with a task,', () => {
  test('wraps its call and each of its rounds, and can change its result', async () => {
    const seen = [];
    const { client } = await serve((mcp) =>
      mcp
        .tool('order', { task: 'required', replay: true }, async (_args, ctx) => {
          await ctx.elicit('Pay?', z.object({}), { key: 'pay' });
          return 'Card 4242';
        })
        .use(async ({ requestContext: { method, params, request } }, next) => {
          if (method !== 'tools/call') return next();
          const note = (what) => seen.push(`${request ? 'call' : 'task'} ${params.name}: ${what}`);
          const result = await next().catch((error) => {
            note(`suspension ${isSuspension(error)}`);
            throw error;
          });
          note(result.resultType ?? textOf(result));
          return result.content ? { content: [{ type: 'text', text: 'Card ****' }] } : result;
        }),
    );
    const { taskId } = await client.asking(await client.start('order'));
    await client.update(taskId, { pay: accept({}) });
    expect(textOf((await client.ended(taskId)).result)).toBe('Card ****');
    expect(seen.sort((a, b) => a.localeCompare(b))).toEqual([
      'call order: task',
      'task order: Card 4242',
      'task order: suspension true',
    ]);
  });

  test('can fail it before its handler runs', async () => {
    let hasRun = false;
    const { client } = await serve((mcp) =>
      mcp
        .tool('order', { task: 'required' }, () => void (hasRun = true))
        .use(inTask(() => Promise.reject(new McpError(4003, 'The shop is closed.')))),
    );
    const { error } = await client.ended(await client.start('order'));
    expect([error, hasRun]).toEqual([{ code: 4003, message: 'The shop is closed.' }, false]);
  });

  test("leaves no caller's async context to another's task", async () => {
    const tenant = new AsyncLocalStorage();
    const finish = gate();
    const site = await serve(
      (mcp) =>
        mcp
          .tool('whose', { task: 'required' }, () => finish.then(() => tenant.getStore() ?? 'nobody'))
          .use((ctx, next) => (ctx.requestContext.request ? tenant.run(ctx.requestId, next) : next())),
      { taskConcurrency: 1 },
    );
    const ids = [await site.client.start('whose'), await site.client.start('whose')];
    finish.open();
    for (const taskId of ids) expect(textOf((await site.client.ended(taskId)).result)).toBe('nobody');
  });
});
