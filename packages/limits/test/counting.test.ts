import { McpServer } from 'mcp-mount';
import { rateLimit } from 'mcp-mount/limits';
import { resultPages } from 'mcp-mount/results';
import { toolSearch } from 'mcp-mount/search';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { as } from '@mcp-mount/test-support/callers';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { ERAS, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { accept, WITH_TASKS, withTaskMethods } from '@mcp-mount/test-support/task-client';
import { ADA, limitedServer, passing, serve } from './support.js';

afterEach(() => vi.useRealTimers());

const FORM = z.object({});

test.each(ERAS)('past the limit, the model is told when to try again (%s)', async (era) => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const reached = [];
  const server = limitedServer({ limit: 2 }).use(
    (ctx, next) => (ctx.tool && reached.push(ctx.tool.name), next()),
  );
  const client = await (await serve(server)).as(ADA, { era });
  expect(await passing(2, client)).toBe(2);
  vi.setSystemTime(Date.now() + 18_000);
  const refused = await client.call('ping');
  expect([refused.isError, textOf(refused)]).toEqual([
    true,
    'Rate limit reached (2 per 60 s). The tool has not run. Try again in 42 seconds.',
  ]);
  expect(server.outcomes).toEqual(['ok', 'ok', 'rate_limited']);
  expect(reached).toEqual(['ping', 'ping']);
  expect((await client.result('tools/list')).tools).toHaveLength(1);
  vi.setSystemTime(Date.now() + 42_000);
  expect(await passing(3, client)).toBe(2);
});

describe('whose count', () => {
  async function passesOf(limit, callers) {
    const site = await serve(limitedServer(limit));
    const passes = [];
    for (const caller of callers) passes.push(await passing(4, await site.as(caller)));
    return passes;
  }

  test('is by default that of the tenant and subject, through any client', async () => {
    const callers = [
      ADA,
      { ...ADA, tenant: 'globex' },
      { subject: 'ada' },
      { subject: 'ada\nacme' },
      { ...ADA, subject: 'bob' },
      { ...ADA, clientId: 'another' },
    ];
    expect(await passesOf({ limit: 1 }, callers)).toEqual([1, 1, 1, 1, 1, 0]);
  });

  test('is that of the key, and the default where that gives nothing', async () => {
    const callers = [ADA, { ...ADA, subject: 'bob' }, { subject: 'acme' }, { subject: 'eve' }];
    expect(await passesOf({ limit: 3, key: async (ctx) => ctx.auth.tenant }, callers)).toEqual([3, 0, 3, 3]);
  });

  test("has the caller's own limit", async () => {
    const limit = async (ctx) => Number(ctx.auth.subject);
    const callers = ['0', '2', 'Infinity'].map((subject) => ({ subject }));
    expect(await passesOf({ limit }, callers)).toEqual([0, 2, 4]);
  });

  test.each([
    [true, [1, 0, 1]],
    [false, [1, 0, 0]],
  ])('is for an anonymous caller that of the address (trustProxy: %s)', async (trustProxy, expected) => {
    const site = await FASTIFY.start({ server: limitedServer({ limit: 1 }), fastify: { trustProxy } });
    const passes = [];
    for (const address of ['203.0.113.1', '203.0.113.1', '203.0.113.2'])
      passes.push(await passing(2, await site.connect({ headers: { 'x-forwarded-for': address } })));
    expect(passes).toEqual(expected);
  });

  test('is apart for each limit of a server', async () => {
    const extensions = [rateLimit({ limit: 3 }), rateLimit({ limit: 4, windowMs: 1e7 })];
    const site = await serve(limitedServer({ limit: 5 }, { extensions }));
    expect(await passing(6, await site.as(ADA))).toBe(3);
  });
});

describe.each([false, true])('with replay: %s', (replay) => {
  test.each(ERAS)('a call counts once, however it asks and whatever it calls (%s)', async (era) => {
    const server = limitedServer({ limit: 2 }, { replay });
    server.use(async (ctx, next) => {
      if (ctx.tool?.name === 'order') await ctx.elicit('Who?', FORM);
      return next();
    });
    server.tool('order', { confirm: () => 'Sure?' }, async (_args, ctx) => {
      await ctx.elicit('Which?', FORM);
      return textOf(await ctx.callTool('ping'));
    });
    const site = await serve(server);
    const transportOptions = { requestInit: { headers: as(ADA) } };
    const client = await connectOfficial(site.url, { era, transportOptions });
    let questions = 0;
    client.setRequestHandler('elicitation/create', () => (questions++, accept({})));
    const order = async () => textOf(await client.callTool({ name: 'order' }));

    expect([await order(), await order()]).toEqual(['pong', 'pong']);
    expect(await order()).toMatch(/^Rate limit reached/);
    expect(questions).toBe(6);
  });

  test('only a valid state makes a retry free', async () => {
    const server = limitedServer({ limit: 1 }, { replay });
    server.tool('ask', {}, async (_args, ctx) => (await ctx.elicit('Sure?', FORM, { key: 'q' })).action);
    const client = await (await serve(server)).as(ADA);
    const { requestState } = await client.call('ask');
    const retry = (more) =>
      client.result('tools/call', { name: 'ask', arguments: {}, inputResponses: { q: accept({}) }, ...more });

    expect(textOf(await retry())).toMatch(/^Rate limit reached/);
    await expect(retry({ requestState: 'v1.made-up' })).rejects.toMatchObject({ code: -32602 });
    await expect(retry({ requestState, name: 'ping' })).rejects.toMatchObject({ code: -32602 });
    expect(textOf(await retry({ requestState }))).toBe('accept');
  });

  test('a task counts when it is made, and its runs are free', async () => {
    const server = limitedServer({ limit: 1 }, { replay });
    server.tool('export', { task: 'required' }, async (_args, ctx) => {
      await ctx.elicit('Sure?', FORM, { key: 'q' });
      return textOf(await ctx.callTool('ping'));
    });
    const client = withTaskMethods(await (await serve(server)).as(ADA, { capabilities: WITH_TASKS }));
    const taskId = await client.start('export');
    const [key] = Object.keys((await client.asking(taskId)).inputRequests);
    await client.update(taskId, { [key]: accept({}) });
    expect(textOf((await client.ended(taskId)).result)).toBe('pong');
    expect(textOf(await client.call('export'))).toMatch(/^Rate limit reached/);
  });
});

test('a call through search counts once, as the tool that it runs', async () => {
  const seen = [];
  const limit = (ctx) => (seen.push(ctx.tool.name), 2);
  const client = await (await serve(limitedServer({ limit }, { extensions: [toolSearch()] }))).as(ADA);
  const call = async () => textOf(await client.call('call_tool', { name: 'ping' }));
  expect([await call(), await call(), await call()]).toEqual([
    'pong',
    'pong',
    expect.stringMatching(/^Rate/),
  ]);
  expect(seen).toEqual(['ping', 'ping', 'ping']);
});

test("the next page of a result is free, and an app's own read_more is not", async () => {
  const server = limitedServer({ limit: 1 }, { extensions: [resultPages({ maxChars: 1000 })] });
  server.tool('report', {}, () => 'A line.\n'.repeat(200));
  const client = await (await serve(server)).as(ADA);
  const cursor = (await client.call('report'))._meta['mcp-mount/nextCursor'];
  expect(textOf(await client.call('read_more', { cursor }))).toMatch(/^A line/);
  await client.call('report');
  expect(server.outcomes).toEqual(['ok', 'ok', 'rate_limited']);

  const own = limitedServer({ limit: 0 }).tool('read_more', {}, () => 'More.');
  expect(textOf(await (await (await serve(own)).as(ADA)).call('read_more'))).toMatch(/^Rate limit/);
});

test("a call that fails counts, and so does one of an included server's tool", async () => {
  const server = limitedServer({ limit: 3 });
  server.include(new McpServer({ name: 'Stock' }).tool('count', {}, () => '4'));
  const client = await (await serve(server)).as(ADA);
  for (const [name, args] of [['made_up'], ['ping', []], ['count'], ['count']])
    await client.request('tools/call', { name, arguments: args });
  expect(server.outcomes).toEqual(['denied', 'invalid_arguments', 'ok', 'rate_limited']);
});

describe('a mistake', () => {
  test.each([
    [undefined, /needs a limit/],
    [{ limit: '60' }, /needs a limit/],
    [{ limit: NaN }, /needs a limit/],
    [{ max: 60 }, /no option "max"/],
    [{ limit: 60, windowMs: '1m' }, /windowMs is "1m"/],
    [{ limit: 60, key: 'tenant' }, /key must be a function/],
  ])('in the options %j is thrown', (options, message) => {
    expect(() => rateLimit(options)).toThrow(message);
  });

  test.each([
    [{ limit: () => undefined }, /limit must give a number/],
    [{ limit: 1, key: (ctx) => ctx.auth }, /key must give text/],
    [{ limit: () => Promise.reject(new Error('No plan.')) }, /^Internal error/],
  ])('in a function fails the call (%#)', async (options, message) => {
    const server = limitedServer(options);
    expect(textOf(await (await (await serve(server)).as(ADA)).call('ping'))).toMatch(message);
    expect(server.outcomes).toEqual(['internal_error']);
  });

  test('of a limit on an included server alone is thrown', () => {
    const child = limitedServer({ limit: 1 });
    expect(() => new McpServer({ name: 'All' }).include(child)).toThrow(/the server that you mount/);
  });
});
