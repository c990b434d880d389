import { once } from 'node:events';
import { McpError, ToolError } from 'mcp-mount';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { CAPABILITIES, LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { EXTENSION } from '@mcp-mount/test-support/task-client';
import { BY_HEADER, gate, serve } from '@mcp-mount/test-support/task-sites';

const ISO_TIME = expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:.]+Z$/);
const MISSING = { code: -32021, data: { requiredCapabilities: { extensions: { [EXTENSION]: {} } } } };

describe('a task', () => {
  test('exists when its handle arrives, and ends with the result of its tool', async () => {
    const finish = gate();
    const options = {
      input: z.object({ count: z.number() }),
      output: z.object({ doubled: z.number() }),
      task: { mode: 'optional', ttlMs: 90_000, pollIntervalMs: 250 },
    };
    const { client } = await serve((mcp) =>
      mcp.tool('double', options, ({ count }) => finish.then(() => ({ doubled: count * 2 }))),
    );

    const { _meta, resultType, ...handle } = await client.call('double', { count: '21' });
    expect(resultType).toBe('task');
    expect(handle).toEqual({
      taskId: expect.stringMatching(/^[\w-]{22}$/),
      status: 'working',
      createdAt: ISO_TIME,
      lastUpdatedAt: ISO_TIME,
      ttlMs: 90_000,
      pollIntervalMs: 250,
    });
    expect(await client.get(handle.taskId)).toEqual({ resultType: 'complete', ...handle, _meta });

    finish.open();
    const task = await client.ended(handle.taskId);
    expect(task).toMatchObject({ status: 'completed', createdAt: handle.createdAt });
    expect(task.lastUpdatedAt > handle.lastUpdatedAt).toBe(true);
    expect(task.result).toEqual(
      await client
        .result('tools/call', inline('double', { count: 21 }))
        .then(({ _meta, ...result }) => result),
    );
    expect(task.result.structuredContent).toEqual({ doubled: 42 });
  });

  test('is for clients that declare the extension: others run an optional one inline', async () => {
    const site = await serve((mcp) =>
      mcp.tool('may', { task: 'optional' }, () => 'done').tool('must', { task: 'required' }, () => 'done'),
    );
    const plain = await site.connect({ capabilities: CAPABILITIES });
    // The extension does not exist in the handshake revisions, whatever the client says.
    for (const client of [plain, await site.connect({ era: LEGACY })]) {
      expect(textOf(await client.call('may'))).toBe('done');
      await expect(client.call('must')).rejects.toMatchObject(MISSING);
    }
    const taskId = await site.client.start('must');
    for (const ask of [plain.get, plain.update, plain.cancel])
      await expect(ask(taskId)).rejects.toMatchObject(MISSING);
    await expect(
      plain.result('subscriptions/listen', { notifications: { taskIds: [taskId] } }),
    ).rejects.toMatchObject(MISSING);
  });

  test('is not made for a call that fails its checks', async () => {
    const { client } = await serve((mcp) =>
      mcp
        .tool('typed', { input: z.object({ count: z.number() }), task: 'required' }, () => 'ran')
        .tool('scoped', { scopes: ['admin'], task: 'required' }, () => 'ran'),
    );
    expect(await client.call('typed', { count: 'many' })).toMatchObject({
      resultType: 'complete',
      isError: true,
    });
    await expect(client.call('scoped')).rejects.toThrow('insufficient_scope');
  });

  test('fails only by an McpError', async () => {
    const throws = {
      tool: new ToolError('Out of stock.'),
      bug: new Error('password=hunter2'),
      protocol: new McpError(4004, 'No such shop.', { shop: 7 }),
      unsendable: new McpError(4004, 'No such shop.', { shop: 7n }),
    };
    const { client, logger } = await serve((mcp) => {
      for (const [name, error] of Object.entries(throws))
        mcp.tool(name, { task: 'required' }, () => Promise.reject(error));
      mcp.tool('huge', { task: 'required' }, () => 'x'.repeat(16 * 1024 * 1024));
    });
    const run = async (name) => client.ended(await client.start(name));

    expect(await run('tool')).toMatchObject({
      status: 'completed',
      result: { isError: true, content: [{ text: 'Out of stock.' }] },
    });
    for (const name of ['bug', 'unsendable']) {
      const { status, result } = await run(name);
      expect([status, result.isError]).toEqual(['completed', true]);
      const [, reference] = /^Internal error \(reference (\w+)\)/.exec(textOf(result));
      expect(logger.lines).toContainEqual(
        expect.objectContaining({ level: 'error', reference, target: name }),
      );
    }
    const failed = await run('protocol');
    expect(failed).toMatchObject({
      status: 'failed',
      statusMessage: 'No such shop.',
      error: { code: 4004, message: 'No such shop.', data: { shop: 7 } },
    });
    expect(failed).not.toHaveProperty('result');
    expect((await run('huge')).error.message).toContain('exceeds the limit of 16777216 characters');
  });

  test('shows the newest progress as its statusMessage', async () => {
    const [counted, finish] = [gate(), gate()];
    const { client } = await serve((mcp) =>
      mcp.tool('count', { task: 'required' }, async (_args, ctx) => {
        for (let page = 1; page <= 500; page++) await ctx.reportProgress(page, 1000);
        await counted;
        await ctx.reportProgress(501, 1000, 'Binding');
        await ctx.reportProgress(3, 1000, 'Backwards');
        await finish;
      }),
    );
    const taskId = await client.start('count');
    await expect.poll(() => client.get(taskId)).toMatchObject({ statusMessage: '500 of 1000' });
    counted.open();
    await expect.poll(() => client.get(taskId)).toMatchObject({ statusMessage: 'Binding' });
    finish.open();
    expect(await client.ended(taskId)).not.toHaveProperty('statusMessage');
  });

  test('is cancelled at once, which aborts its signal, and then never changes', async () => {
    const [started, returned] = [gate(), gate()];
    let laterStep;
    const { client, logger } = await serve((mcp) =>
      mcp.tool('stubborn', { task: 'required' }, async (_args, ctx) => {
        started.open();
        await once(ctx.signal, 'abort');
        await ctx.reportProgress(1, 1, 'Still here');
        laterStep = await ctx.step('later', () => 'ran').catch((error) => error.message);
        setImmediate(() => returned.open());
        return 'Finished anyway.';
      }),
    );
    const taskId = await client.start('stubborn');
    await started;
    expect(await client.cancel(taskId)).toEqual({ resultType: 'complete', _meta: expect.any(Object) });
    const cancelled = await client.get(taskId);
    expect(cancelled.status).toBe('cancelled');

    await returned;
    await client.update(taskId, { anything: {} });
    await client.cancel(taskId);
    expect(await client.get(taskId)).toEqual(cancelled);
    expect(laterStep).toBe('The task was cancelled.');
    expect(logger.lines.filter(({ level }) => level !== 'debug')).toEqual([]);
  });

  test('that has completed is not changed by a cancellation, and its signal stays quiet', async () => {
    let signal;
    const { client } = await serve((mcp) =>
      mcp.tool('quick', { task: 'required' }, (_args, ctx) => void (signal = ctx.signal)),
    );
    const task = await client.ended(await client.start('quick'));
    await client.cancel(task.taskId);
    expect(await client.get(task.taskId)).toEqual(task);
    expect(signal.aborted).toBe(false);
  });

  test('expires, which aborts it and frees its worker even if it never returns', async () => {
    const aborted = gate();
    const { client, logger } = await serve(
      (mcp) =>
        mcp
          .tool('endless', { task: { ttlMs: 1500 } }, (_args, { signal }) => {
            signal.addEventListener('abort', () => aborted.open(signal.reason.message));
            return new Promise(() => {});
          })
          .tool('quick', { task: 'required' }, () => 'done'),
      { taskConcurrency: 1 },
    );
    const taskId = await client.start('endless');
    expect(await aborted).toBe('The task expired.');
    expect((await client.ended(await client.start('quick'))).status).toBe('completed');
    await expect.poll(() => client.get(taskId).catch(({ code }) => code)).toBe(-32602);
    expect(logger.lines).toContainEqual(expect.objectContaining({ level: 'warn', tool: 'endless' }));
  });

  test('does not exist for another caller', async () => {
    const site = await serve((mcp) => mcp.tool('wait', { task: 'required' }, () => gate()), {
      mount: BY_HEADER,
    });
    const taskId = await site.client.start('wait');
    const other = await site.connect({ headers: { 'x-user': 'bob' } });
    const unknownId = 'A'.repeat(22);

    for (const method of ['tasks/get', 'tasks/update', 'tasks/cancel']) {
      const { error } = await other.request(method, { taskId });
      expect(error.code).toBe(-32602);
      const unknown = await other.request(method, { taskId: unknownId });
      expect({ ...error, message: error.message.replace(taskId, unknownId) }).toEqual(unknown.error);
    }
    expect((await other.listen({ taskIds: [taskId] })).acknowledged).toEqual({ taskIds: [] });
    expect((await site.client.get(taskId)).status).toBe('working');
  });

  test('is not found by a malformed id', async () => {
    const { client } = await serve(() => {});
    for (const taskId of [undefined, 7, '', '__proto__', '*', 'x'.repeat(5000)])
      await expect(client.get(taskId)).rejects.toMatchObject({ code: -32602 });
  });

  test('has the Context of its call, without the request and the credentials', async () => {
    const site = await serve(
      (mcp) => {
        mcp.resource('shop://name', {}, (_variables, { auth }) => `${auth.subject}'s shop`);
        mcp.tool('look', { task: 'required' }, async (_args, ctx) => {
          const { request, lifespanContext, method, meta } = ctx.requestContext;
          const [{ content }] = await ctx.readResource('shop://name');
          const { requestId, auth, session } = ctx;
          const headers = Object.fromEntries(ctx.headers);
          return JSON.stringify({
            requestId,
            auth,
            headers,
            request,
            lifespanContext,
            method,
            meta,
            content,
            client: session.clientInfo,
          });
        });
      },
      {
        mount: BY_HEADER,
        async *lifespan() {
          yield { db: 'open' };
        },
      },
    );
    const secrets = {
      authorization: 'Bearer secret-token-of-ada',
      cookie: 'sid=secret-cookie',
      'x-api-key': 'secret-key',
      'x-copy': 'secret-token-of-ada',
    };
    const client = await site.connect({
      headers: { ...secrets, 'accept-language': 'sv', 'idempotency-key': 'order-1234' },
    });
    const { taskId } = await client.result(
      'tools/call',
      { name: 'look', _meta: { trace: 1 } },
      { id: 'first' },
    );
    const text = textOf((await client.ended(taskId)).result);

    expect(JSON.parse(text)).toMatchObject({
      requestId: 'first',
      auth: { subject: 'ada', scopes: ['books'], claims: { plan: 'pro' } },
      headers: { 'accept-language': 'sv', 'idempotency-key': 'order-1234' },
      request: null,
      lifespanContext: { db: 'open' },
      method: 'tools/call',
      meta: { trace: 1 },
      content: "ada's shop",
      client: { name: 'wire-client' },
    });
    expect(text).not.toContain('secret');
  });
});

function inline(name, args) {
  return { name, arguments: args, _meta: { 'io.modelcontextprotocol/clientCapabilities': {} } };
}
