import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises';
import { McpServer, memoryBackend, ToolError, toolResult } from 'mcp-mount';
import { createTestClient } from 'mcp-mount/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { catchUp, stopClock } from '@mcp-mount/test-support/clock';
import { FASTIFY, startStdio } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { ERAS, LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { OFFICIAL_TARGETS } from '@mcp-mount/test-support/official-client';
import { StdioWireClient } from '@mcp-mount/test-support/wire-client';
import { ask, createServer } from './server.js';
import { accept, answering, converse, echo, WAYS } from './user.js';

const SERVER = new URL('server.ts', import.meta.url);
const serverOf = (options) => new McpServer({ name: 'Shop', logger: recordingLogger(), ...options });
const call = (client, name, params, options) => client.result('tools/call', { name, ...params }, options);
const refusal = (reason) => ({ code: -32602, message: expect.stringMatching(reason) });

describe.each(OFFICIAL_TARGETS)('a paused handler on $name', ({ connect }) => {
  let client;
  beforeSuite(
    async () => (client = await connect(SERVER, { serverOptions: { replay: false, maxRounds: 4 } })),
  );

  test.each(Object.keys(WAYS))('runs once in %s', async (way) => {
    expect(await converse(client, 'threeInARow', { way })).toMatchObject({
      text: '["held","a","b","c"]',
      asked: ['A', 'B', 'C'],
      trace: ['run', 'held'],
    });
  });

  test('runs no catch, and its finally once', async () => {
    expect(await converse(client, 'swallows')).toMatchObject({ text: 'a', trace: ['finally'] });
  });

  test('gets the first valid answer', async () => {
    const answers = [accept('far too long a word'), accept('fine')];
    const { trace, asked } = await converse(client, 'checked', {
      answer: (_params, index) => answers[index],
    });
    expect([trace, asked]).toEqual([['fine'], ['A', expect.stringContaining('was not accepted. word:')]]);
  });

  test('ends at maxRounds if no answer fits', async () => {
    const { error, asked } = await converse(client, 'one', { answer: () => ({ action: 'accept' }) });
    expect([asked.length, error.message]).toEqual([4, expect.stringContaining('4 rounds (maxRounds)')]);
  });

  test.each([
    ['restless', /^lucky/],
    ['askInStep', /^a$/],
    ['straggler', /^\["a","b"\]$/],
    ['stepTooLarge', /"a"\]$/],
  ])('has none of the limits of replay: %s', async (name, text) => {
    expect((await converse(client, name)).text).toMatch(text);
  });
});

describe.each(ERAS)('in the test client of %s', (protocolVersion) => {
  async function connect(mcp, options) {
    const client = await createTestClient(mcp, { protocolVersion, onElicit: echo, ...options });
    onTestFinished(() => client.close());
    return client;
  }

  test('middleware and resolvers run once, and AsyncLocalStorage spans the question', async () => {
    const [storage, trace] = [new AsyncLocalStorage(), []];
    const mcp = serverOf().use(async (ctx, next) => {
      if (!ctx.tool) return next();
      trace.push('billed');
      return storage.run('request', next).finally(() => trace.push('done'));
    });
    const deps = { word: (_args, ctx) => (trace.push('resolved'), ask(ctx, 'A')) };
    mcp.tool('order', { deps }, async (_args, ctx) =>
      [ctx.deps.word, await ask(ctx, 'B'), storage.getStore()].join(),
    );
    expect(textOf(await (await connect(mcp)).callTool('order'))).toBe('a,b,request');
    expect(trace).toEqual(['billed', 'resolved', 'done']);
  });

  test('a step gives JSON where that holds its value, and otherwise the value itself', async () => {
    const tags = new Set(['new']);
    const mcp = serverOf().tool('load', {}, async (_args, ctx) => {
      return `${await ctx.step('date', () => new Date(0))} ${(await ctx.step('tags', () => tags)) === tags}`;
    });
    expect(textOf(await (await connect(mcp)).callTool('load'))).toBe('1970-01-01T00:00:00.000Z true');
  });

  test('timeoutMs adds up the time around the questions', async () => {
    const mcp = serverOf().tool('slow', { timeoutMs: 150 }, async (_args, ctx) => {
      for (const message of 'ABCDEFGH') await delay(60, await ask(ctx, message));
    });
    expect(textOf(await (await connect(mcp)).callTool('slow'))).toContain('timed out after 150 ms');
  });

  test.each([
    ['the server', { pauseMs: 20 }, {}, {}],
    ['the tool', {}, { pauseMs: 20 }, {}],
    ['a tool that it calls', {}, { pauseMs: 60_000 }, { pauseMs: 20 }],
  ])(
    'after the pauseMs of %s the signal aborts, the question rejects and the client gets an error',
    async (_where, server, outer, inner) => {
      let ended;
      const seen = new Promise((resolve) => (ended = resolve));
      const mcp = serverOf(server).tool('outer', outer, async (_args, ctx) =>
        toolResult(await ctx.callTool('inner')),
      );
      mcp.tool('inner', inner, (_args, ctx) =>
        ask(ctx, 'A').catch(({ name }) => ended([name, ctx.signal.aborted])),
      );
      const client = await connect(mcp, { onElicit: () => seen.then(() => accept('late')) });
      await expect(client.callTool('outer')).rejects.toThrow('did not answer within 20 ms (pauseMs)');
      expect(await seen).toEqual(['TimeoutError', true]);
    },
  );

  // An unhandled rejection would fail the run.
  describe.each([false, true])('with replay: %s, helpers that are awaited in turn', (replay) => {
    const server = (options) =>
      serverOf({ replay, ...options }).tool('both', {}, async (_args, ctx) => {
        const [first, second] = [ask(ctx, 'A'), ask(ctx, 'B')];
        return `${await second} ${await first}`;
      });

    test('are both asked', async () => {
      expect(textOf(await (await connect(server())).callTool('both'))).toBe('b a');
    });

    test('fail only their call if the client cannot be asked', async () => {
      const client = await connect(server(), { onElicit: undefined });
      await expect(client.callTool('both')).rejects.toMatchObject({ code: -32021 });
      await nextTurn();
    });

    test('fail only their call if the client leaves', async () => {
      const client = await connect(server({ pauseMs: 50 }), {
        onElicit: () => (void client.close(), new Promise(() => {})),
      });
      await expect(client.callTool('both')).rejects.toThrow();
      await client.close();
    });
  });

  test.each([false, true])(
    'with replay: %s, a helper that asks and is never awaited is logged',
    async (replay) => {
      const logger = recordingLogger();
      const mcp = serverOf({ logger, replay }).tool('forgets', {}, (_args, ctx) => void ask(ctx, 'A'));
      await (await connect(mcp)).callTool('forgets');
      expect(logger.lines.filter(({ level }) => level === 'error')).toMatchObject([
        { message: expect.stringContaining('ctx.elicit was not awaited') },
      ]);
    },
  );
});

describe('a retry', () => {
  const identify = ({ headers }) => ({
    subject: headers['x-user'] ?? 'ann',
    scopes: (headers['x-scopes'] ?? 'buy pay').split(' '),
    claims: { role: headers['x-role'] ?? 'staff' },
  });

  async function start(mountOptions, serverOptions) {
    const server = serverOf(serverOptions);
    const orders = [];
    const options = {
      scopes: ['buy'],
      visible: (auth) => auth?.claims.role !== 'guest',
      input: z.looseObject({}),
    };
    server.tool('order', options, async (_args, ctx) => {
      const word = await ask(ctx, 'A');
      await ctx.reportProgress(1);
      await delay(5);
      orders.push(word);
      return JSON.stringify([word, ctx.auth.claims.role, ctx.headers.get('x-role'), ctx.requestId]);
    });
    server.tool('pay', { scopes: ['pay'] }, (_args, ctx) => ask(ctx, 'B'));
    server.tool('checkout', {}, async (_args, ctx) => toolResult(await ctx.callTool('pay')));
    const site = await FASTIFY.start({ server, auth: { identify }, ...mountOptions });
    return { site, server, orders, client: await site.connect() };
  }

  test("gets the call's progress and result, and gives it its auth but not its headers or id", async () => {
    const { client } = await start();
    const next = answering(await call(client, 'order', {}, { id: 'first', headers: { 'x-role': 'clerk' } }));
    const params = { name: 'order', ...next, _meta: { progressToken: 'second' } };
    const retry = client.send('tools/call', params, { headers: { 'x-role': 'boss' } });
    expect((await retry.inbox.take()).params).toEqual({ progressToken: 'second', progress: 1 });
    expect(JSON.parse(textOf((await retry.reply()).result))).toEqual(['a', 'boss', 'clerk', 'first']);
  });

  test('that is repeated runs nothing, and for a minute gets the same reply', async () => {
    const { client, orders } = await start();
    const first = await call(client, 'order');
    const pass = stopClock();
    const declining = answering(first, () => ({ action: 'decline' }));
    const both = Promise.all([declining, declining].map((next) => call(client, 'order', next)));
    const [one, other] = await both;
    await pass(59_000);
    expect([other, await call(client, 'order', answering(first)), orders]).toEqual([one, one, ['decline']]);
    await pass(1000);
    await expect(call(client, 'order', answering(first))).rejects.toMatchObject(
      refusal(/has expired.*check its effects/),
    );
  });

  test('that is refused leaves the call waiting', async () => {
    const { client, orders } = await start();
    const first = await call(client, 'order');
    const next = answering(first);
    const retry = (params, headers) =>
      client.send('tools/call', { name: 'order', ...next, ...params }, { headers });
    const altered = `${next.requestState.slice(0, 12)}${next.requestState[12] === 'A' ? 'B' : 'A'}${next.requestState.slice(13)}`;

    for (const [params, headers, reason] of [
      [{}, { 'x-user': 'bob' }, /another caller/],
      [{ arguments: { n: 2 } }, {}, /other arguments/],
      [{ name: 'pay' }, {}, /another request/],
      [{ requestState: altered }, {}, /was altered/],
      [{ requestState: `${next.requestState}-x` }, {}, /was altered/],
      [answering(first, () => ({ action: 'maybe' })), {}, /"action" is "maybe"/],
    ])
      expect((await retry(params, headers).reply()).error).toMatchObject(refusal(reason));
    expect((await retry({}, { 'x-scopes': 'pay' }).response).statusCode).toBe(403);
    expect(textOf((await retry({}, { 'x-role': 'guest' }).reply()).result)).toBe('Unknown tool: order');
    expect(orders).toEqual([]);
    await call(client, 'order', next);
    expect(orders).toEqual(['a']);
    expect((await retry({}, { 'x-user': 'bob' }).reply()).error).toMatchObject(refusal(/another caller/));
  });

  test.each([1, 1000])('may have its arguments, of %i characters, in another order', async (length) => {
    const { client, orders } = await start();
    const text = 'x'.repeat(length);
    const next = answering(await call(client, 'order', { arguments: { n: 1, text } }));
    await expect(call(client, 'order', { arguments: { n: 2, text }, ...next })).rejects.toThrow(
      'other arguments',
    );
    await call(client, 'order', { arguments: { text, n: 1 }, ...next });
    expect(orders).toEqual(['a']);
  });

  test('needs the scopes of the nested tool that asked', async () => {
    const { client } = await start();
    const params = { name: 'checkout', ...answering(await call(client, 'checkout')) };
    const refused = client.send('tools/call', params, { headers: { 'x-scopes': 'buy' } });
    expect((await refused.response).statusCode).toBe(403);
    expect(textOf(await client.result('tools/call', params))).toBe('b');
  });

  test("is authorised like a legacy client's answer", async () => {
    const { site } = await start();
    const client = await site.connect({ era: LEGACY });
    const order = client.send('tools/call', { name: 'order' });
    const { id } = await order.inbox.take('elicitation/create');
    const answerWith = async (headers, word) => {
      client.headers = headers;
      return (await client.post({ jsonrpc: '2.0', id, result: accept(word) })).status;
    };
    const statuses = [
      await answerWith({ 'x-scopes': 'pay' }, 'no'),
      await answerWith({ 'x-role': 'guest' }, 'no'),
      await answerWith({ 'x-role': 'boss' }, 'yes'),
      await answerWith({}, 'again'),
    ];
    expect(statuses).toEqual([403, 403, 202, 202]);
    expect(JSON.parse(textOf((await order.reply()).result)).slice(0, 2)).toEqual(['yes', 'boss']);
  });

  test('that hangs up cancels the call', async () => {
    const { server, client } = await start();
    let signal;
    server.tool('hangs', {}, (_args, ctx) => ask(ctx, 'A').then(() => new Promise(() => ({ signal } = ctx))));
    const retry = client.send('tools/call', { name: 'hangs', ...answering(await call(client, 'hangs')) });
    await expect.poll(() => signal).toBeDefined();
    retry.hangUp();
    await expect.poll(() => signal.aborted).toBe(true);
  });

  test('gets the questions that were asked together, and then those that it left open', async () => {
    const { server, client } = await start();
    const child = serverOf().tool('later', {}, (_args, ctx) => delay(20).then(() => ask(ctx, 'C')));
    server.include(child, { prefix: 'child' }).tool('all', {}, async (_args, ctx) => {
      const inner = ['pay', 'child_later'].map((name) => ctx.callTool(name).then(textOf));
      return (await Promise.all([ask(ctx, 'A'), ...inner])).join();
    });
    const { requestState, inputResponses } = answering(await call(client, 'all'));
    const [missing, ...given] = Object.entries(inputResponses);
    expect(given).toHaveLength(2);
    const second = await call(client, 'all', { requestState, inputResponses: Object.fromEntries(given) });
    expect(Object.keys(second.inputRequests)).toEqual([missing[0]]);
    expect(textOf(await call(client, 'all', answering(second)))).toBe('a,b,c');
  });

  test('is not kept waiting by a step that waits for its answer', async () => {
    const { server, client } = await start();
    server.tool('beside', {}, (_args, ctx) => {
      const word = ask(ctx, 'A');
      return ctx.step('use', () => word);
    });
    expect(textOf(await call(client, 'beside', answering(await call(client, 'beside'))))).toBe('a');
  });

  test('gets the result of a handler that has finished meanwhile', async () => {
    const { server, client } = await start();
    let giveUp;
    server.tool('races', {}, (_args, ctx) =>
      Promise.race([ask(ctx, 'A'), new Promise((_, reject) => (giveUp = reject))]),
    );
    const next = answering(await call(client, 'races'));
    giveUp(new ToolError('Sold out.'));
    await catchUp(client);
    expect(textOf(await call(client, 'races', next))).toBe('Sold out.');
  });

  test('without a state begins a new call, whose questions take its answers by key', async () => {
    const { client, orders } = await start();
    const { inputResponses } = answering(await call(client, 'order'));
    await call(client, 'order', { inputResponses });
    expect(orders).toEqual(['a']);
  });

  test('passes maxCalls, which a call that waits for one does not count towards', async () => {
    const { client } = await start({ maxCalls: 1 });
    const waiting = [await call(client, 'pay'), await call(client, 'pay')];
    for (const first of waiting) expect(textOf(await call(client, 'pay', answering(first)))).toBe('b');
  });

  test('at another process, with no shared backend, is told of the interruption, and the log names both mends', async () => {
    const logger = recordingLogger();
    const [before, after] = await Promise.all(
      [{}, { logger, backend: memoryBackend() }].map(async (options) =>
        (await FASTIFY.start({ server: createServer({ replay: false, ...options }) })).connect(),
      ),
    );
    const INTERRUPTED = /was interrupted.*may have done part of its work/;
    const result = await call(after, 'one', answering(await call(before, 'one')));
    expect([result.isError, textOf(result)]).toEqual([true, expect.stringMatching(INTERRUPTED)]);
    const next = answering(await before.result('prompts/get', { name: 'one' }));
    await expect(after.result('prompts/get', { name: 'one', ...next })).rejects.toThrow(INTERRUPTED);
    expect(logger.lines.filter(({ level }) => level === 'warn')).toMatchObject([
      { message: expect.stringMatching(/shared backend.*replay: true/) },
    ]);
  });
});

// Clients hold such states through a deploy. Never replace this sample: add one for a new format.
test('a state of format p1 from a process that has gone is told of the interruption', async () => {
  const client = await (await FASTIFY.start({ server: createServer() })).connect();
  const result = await call(client, 'one', { requestState: 'p1.Ab3_x9Qm4tK0r9-bW2xYc7Ln5VdA12y0izi' });
  expect(textOf(result)).toContain('was interrupted');
});

describe('replay on an item', () => {
  test.each([
    ['tools/call', { name: 'again' }],
    ['prompts/get', { name: 'again' }],
    ['resources/read', { uri: 'ask://again' }],
  ])('decides for %s, and for the middleware that asks before it', async (method, params) => {
    const middleware = vi.fn(async (ctx, next) => (await ask(ctx, 'A'), next()));
    const server = serverOf().use(middleware);
    for (const [kind, name] of [
      ['tool', 'again'],
      ['prompt', 'again'],
      ['resource', 'ask://again'],
    ])
      server[kind](name, { replay: true }, () => 'done');
    const client = await (await FASTIFY.start({ server, streams: false })).connect();
    const last = await client.result(method, {
      ...params,
      ...answering(await client.result(method, params)),
    });
    expect([last.resultType, middleware.mock.calls.length]).toEqual(['complete', 2]);
  });

  test('is named as the only way to ask with streams: false', async () => {
    const client = await (
      await FASTIFY.start({ server: createServer({ replay: false }), streams: false })
    ).connect();
    expect(textOf(await client.call('one'))).toMatch(/streams: false.*replay: true/);
  });
});

describe('at a shutdown', () => {
  test('a call that no other replica could take an answer to does not use up drainMs', async () => {
    let reason;
    const server = serverOf().tool('waits', {}, (_args, ctx) =>
      ask(ctx, 'A').catch((error) => void (reason = error)),
    );
    const site = await FASTIFY.start({ server, drainMs: 600_000 });
    await (await site.connect()).call('waits');
    await site.close();
    expect(reason.message).toContain('shut down');
  });

  test('a call on stdio ends with the input', async () => {
    const program = startStdio(SERVER, {
      serverOptions: { replay: false },
      mountOptions: { drainMs: 600_000 },
    });
    const client = new StdioWireClient(program);
    await client.call('one');
    program.child.stdin.end();
    expect(await program.exited).toEqual([0, null]);
  });
});
