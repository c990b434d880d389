import { setImmediate as nextTurn } from 'node:timers/promises';
import { defineExtension, InsufficientScopeError, McpServer, ToolError, toolResult } from 'mcp-mount';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { stopClock } from '@mcp-mount/test-support/clock';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { ERAS, jsonOf, textOf } from '@mcp-mount/test-support/messages';
import { deferred, testClient } from '@mcp-mount/test-support/tenants';

const SURE = z.object({ sure: z.boolean() });
const serverOf = (options) => new McpServer({ name: 'Shop', logger: recordingLogger(), ...options });

const MODES = ERAS.flatMap((era) => [
  [era, false],
  [era, true],
]);

describe.each(MODES)('in %s, with replay: %s,', (protocolVersion, replay) => {
  async function run(mcp, handler, options = {}) {
    const asked = [];
    const onElicit = ({ message }) => asked.push(message) && { action: 'accept', content: { sure: true } };
    const client = await testClient(
      mcp.tool('outer', { replay, ...options }, (_args, ctx) => handler(ctx)),
      { protocolVersion, onElicit },
    );
    const result = await client.callTool('outer');
    return { ...result, asked, text: textOf(result) };
  }

  test.for([
    ['a hidden tool', { visible: () => false }, /^Unknown tool: inner$/],
    ['a disabled tool', { enabled: false }, /^Unknown tool: inner$/],
    ['bad arguments', { input: z.object({ id: z.number() }) }, /^Invalid arguments for inner/],
    ['a required task', { task: 'required' }, /runs only as a task/],
    ['a ToolError', { deps: { a: () => Promise.reject(new ToolError('Sold out.')) } }, /^Sold out\.$/],
    [
      'an unexpected throw',
      { deps: { a: () => Promise.reject(new Error('hunter2')) } },
      /^Internal error \(reference/,
    ],
  ])('ctx.callTool gives an isError result for %s', async ([, options, message]) => {
    const mcp = serverOf().tool('inner', options, () => 'ran');
    const result = jsonOf(await run(mcp, async ({ callTool }) => JSON.stringify(await callTool('inner'))));
    expect([result.isError, textOf(result)]).toEqual([true, expect.stringMatching(message)]);
  });

  test('ctx.callTool throws for a missing scope', async () => {
    const mcp = serverOf().tool('inner', { scopes: ['admin'] }, () => 'ran');
    const caught = (error) => `${error instanceof InsufficientScopeError} ${error.scopes}`;
    expect((await run(mcp, (ctx) => ctx.callTool('inner').catch(caught))).text).toBe('true admin');
  });

  test('one middleware confirms every destructive tool, called directly or not', async () => {
    const mcp = serverOf().tool(
      'wipe',
      { annotations: { destructiveHint: true }, title: 'Wipe' },
      () => 'wiped',
    );
    mcp.use(async (ctx, next) => {
      if (ctx.tool?.annotations?.destructiveHint)
        await ctx.elicit(`${ctx.tool.title} ${JSON.stringify(ctx.requestContext.params.arguments)}?`, SURE);
      return next();
    });
    expect(await run(mcp, async (ctx) => toolResult(await ctx.callTool('wipe', { id: 1 })))).toMatchObject({
      text: 'wiped',
      asked: ['Wipe {"id":1}?'],
    });
  });

  test('a finished call is not repeated, inside a step or beside one, and a key may be used at both levels', async () => {
    let runs = 0;
    const mcp = serverOf().tool('count', {}, () => String(++runs));
    mcp.tool('ask', {}, async (_args, ctx) => (await ctx.elicit('Inner?', SURE, { key: 'same' })).action);
    const { text, asked } = await run(mcp, async (ctx) => {
      const counts = [await ctx.step('count', () => ctx.callTool('count')), await ctx.callTool('count')];
      await ctx.elicit('Outer?', SURE, { key: 'same' });
      await ctx.callTool('ask');
      return [...counts, await ctx.callTool('count')].map(textOf).join();
    });
    expect([text, asked]).toEqual(['1,2,3', ['Outer?', 'Inner?']]);
  });

  test('an inner tool that swallows the end of its round is not recorded as finished', async () => {
    const mcp = serverOf().tool('ask', {}, (_args, ctx) =>
      ctx.elicit('Sure?', SURE).then(
        ({ action }) => action,
        () => 'swallowed',
      ),
    );
    expect((await run(mcp, async (ctx) => toolResult(await ctx.callTool('ask')))).text).toBe('accept');
  });

  test('a cycle is an error that names it, even if a result would be ignored', async () => {
    const mcp = serverOf().tool('a', {}, (_args, ctx) => ctx.callTool('b').then(() => 'ignored'));
    mcp.tool('b', {}, (_args, ctx) => ctx.callTool('a').then(() => 'ignored'));
    expect(await run(mcp, (ctx) => ctx.callTool('a').then(() => 'ignored'))).toMatchObject({
      isError: true,
      text: expect.stringContaining('in a cycle: "a" -> "b" -> "a"'),
    });
  });

  test.for([
    [32, /^bottom$/],
    [33, /more than 32 levels deep/],
  ])('a tool may call itself 32 deep: %i', async ([depth, message]) => {
    const mcp = serverOf().tool('dig', { input: z.object({ left: z.number() }) }, async ({ left }, ctx) =>
      left === 1 ? 'bottom' : toolResult(await ctx.callTool('dig', { left: left - 1 })),
    );
    expect(
      (await run(mcp, async (ctx) => toolResult(await ctx.callTool('dig', { left: depth })))).text,
    ).toMatch(message);
  });

  test.for([
    [
      'at once',
      (call) => Promise.all([call(), call()]),
      /more than 1000 times at once, most likely in a cycle/,
    ],
    ['after a failure', (call) => call().catch(call), /more than 32 levels deep/],
  ])('a cycle with changing arguments that branches %s is stopped', async ([, branch, message]) => {
    let runs = 0;
    const mcp = serverOf().tool('dig', { input: z.object({ level: z.number() }) }, async ({ level }, ctx) => {
      if (++runs < 2000) await branch(() => ctx.callTool('dig', { level: level + 1 }));
    });
    const { text } = await run(mcp, async (ctx) => toolResult(await ctx.callTool('dig', { level: 0 })));
    expect([text, runs < 2000]).toEqual([expect.stringMatching(message), true]);
  });

  test.for([
    [1000, /^done$/],
    [1001, /more than 1000 times at once/],
  ])('a tool may call itself 1,000 times at once: %i', async ([length, message]) => {
    const mcp = serverOf().tool('fan', { input: z.object({ length: z.number() }) }, async (args, ctx) => {
      await Promise.all(Array.from(args, () => ctx.callTool('fan', { length: 0 })));
      return 'done';
    });
    expect((await run(mcp, async (ctx) => toolResult(await ctx.callTool('fan', { length })))).text).toMatch(
      message,
    );
  });

  test('ctx.tool and ctx.listTools show nothing that is hidden', async () => {
    const seen = [];
    const mcp = serverOf().tool('secret', { visible: () => false }, () => '');
    mcp.use((ctx, next) => (ctx.requestContext.method === 'tools/call' && seen.push(ctx.tool), next()));
    const options = { description: 'Lists.', _meta: { cost: 1 } };
    const { text } = await run(
      mcp,
      async (ctx) => (await ctx.callTool('secret')) && JSON.stringify(await ctx.listTools()),
      options,
    );
    expect(JSON.parse(text)).toEqual([{ name: 'outer', inputSchema: expect.any(Object), ...options }]);
    expect(seen).toEqual([{ name: 'outer', ...options }, null]);
  });

  test("the server's timeoutMs bounds a round with its middleware, and a tool's own goes first", async () => {
    const mcp = serverOf({ timeoutMs: 10 }).use((ctx, next) =>
      ctx.tool?.name === 'outer' ? deferred() : next(),
    );
    expect(await run(mcp, () => 'never')).toMatchObject({
      isError: true,
      text: expect.stringContaining('after 10 ms'),
    });
    expect((await run(serverOf({ timeoutMs: 60_000 }), deferred, { timeoutMs: 5 })).text).toContain(
      'after 5 ms',
    );
  });

  test.for([
    ['a step', (ctx) => ctx.step('fetch', deferred)],
    ['a resolver', (ctx) => ctx.resolve(() => deferred())],
    ['a further call', (ctx) => ctx.callTool('stall')],
  ])('an inner call that timed out in %s does not hold back a later question', async ([, hang]) => {
    const mcp = serverOf().tool('inner', { timeoutMs: 50 }, (_args, ctx) => hang(ctx));
    mcp.tool('stall', {}, (_args, ctx) => ctx.step('fetch', deferred));
    const { text, asked } = await run(mcp, async (ctx) => {
      const result = await ctx.callTool('inner');
      await ctx.elicit('Go on?', SURE);
      return textOf(result);
    });
    expect([text, asked]).toEqual([expect.stringContaining('timed out after 50 ms'), ['Go on?']]);
  });

  test('an inner tool that leaves a listener on its signal holds nothing once the call is over', async () => {
    const signals = [];
    const mcp = serverOf().tool('inner', {}, (_args, { signal }) => {
      signal.addEventListener('abort', () => {});
      signals.push(new WeakRef(signal));
    });
    await run(mcp, async (ctx) => toolResult(await ctx.callTool('inner')));
    await nextTurn();
    globalThis.gc();
    expect(signals.map((signal) => signal.deref())).toEqual([undefined]);
  });

  test('the wait for an answer does not count towards timeoutMs', async () => {
    const pass = stopClock();
    const mcp = serverOf().tool(
      'ask',
      { timeoutMs: 10_000, replay },
      async (_args, ctx) => (await ctx.elicit('Sure?', SURE)).action,
    );
    const onElicit = () => pass(20_000).then(() => ({ action: 'decline' }));
    const client = await testClient(mcp, { protocolVersion, onElicit });
    expect(textOf(await client.callTool('ask'))).toBe('decline');
  });
});

test.for([
  'tools/call',
  'initialize',
  'ping',
  'server/discover',
  'tasks/get',
  'notifications/x',
  'roots/list',
])("an extension cannot take the protocol's %s", (name) => {
  const make = () => defineExtension({ id: 'com.example/a', methods: { [name]: { handler: () => ({}) } } });
  expect(() => serverOf({ extensions: [make()] })).toThrow(name);
});

test('an extension with a mistake is refused at once', () => {
  const extension = defineExtension({ id: 'com.example/a' });
  expect(() => defineExtension({ id: 'echo' })).toThrow('needs an id with a prefix');
  expect(() => serverOf({ extensions: [extension, extension] })).toThrow('already has the extension');
  expect(() => serverOf({ extensions: [Promise.resolve(extension)] })).toThrow('Await one');
});

test.each(ERAS)("the server's description and websiteUrl reach a client of %s", async (protocolVersion) => {
  const facts = { description: 'Sells books.', websiteUrl: 'https://shop.example' };
  const client = await testClient(serverOf(facts), { protocolVersion });
  const handshake = { protocolVersion, capabilities: {}, clientInfo: { name: 'a', version: '1' } };
  const result = await (protocolVersion === ERAS[0]
    ? client.request('server/discover')
    : client.request('initialize', handshake));
  expect(result.serverInfo ?? result._meta['io.modelcontextprotocol/serverInfo']).toMatchObject(facts);
});
