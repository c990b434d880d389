import { describe, expect, test } from 'vitest';
import { defineTool, McpServer, ToolError, toolResult } from 'mcp-mount';
import { defineView } from 'mcp-mount/apps';
import { resultPages } from 'mcp-mount/results';
import { toolSearch } from 'mcp-mount/search';
import { z } from 'zod';
import { as, guarded, outcomeOf } from '@mcp-mount/test-support/callers';
import { stopClock } from '@mcp-mount/test-support/clock';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { ERAS } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { blocksOf, cursorOf, lines, newServer, noteOf, pagesFrom, rows, textOf } from './support.js';

const CARDS = z.object({ cards: z.array(z.object({ id: z.int(), title: z.string() })) });
const UNKNOWN = { isError: true, content: [{ text: expect.stringContaining('unknown or has expired') }] };
const text = (given) => ({ type: 'text', text: given });

const connect = async (server) => (await FASTIFY.start({ server })).connect();

/** All pages of a tool that returns this. */
async function pagesOf(returned, options = {}, serverOptions = {}) {
  const server = newServer(serverOptions);
  server.tool('get', options, typeof returned === 'function' ? returned : () => returned);
  const client = await connect(server);
  return pagesFrom(client.call('get'), client);
}

describe('a long result', () => {
  test('comes in pages that say how far they go, from one run of its handler', async () => {
    let runs = 0;
    const pages = await pagesOf(() => (runs++, { cards: rows(20) }), { output: CARDS });
    expect(pages.map((page) => page.structuredContent.cards.length)).toEqual([7, 6, 6, 1]);
    expect(pages.slice(0, 2).map(noteOf)).toEqual([
      `[This shows items 1 to 7 of 20. For more, call read_more with the cursor "${cursorOf(pages[0])}".]`,
      `[This shows items 8 to 13 of 20. For more, call read_more with the cursor "${cursorOf(pages[1])}".]`,
    ]);
    expect([pages[3].content.length, runs]).toEqual([1, 1]);
  });

  test('has more than 40,000 characters by default', async () => {
    const server = new McpServer({ name: 'Cards', extensions: [resultPages()] });
    server.tool('get', { input: z.object({ length: z.int() }) }, ({ length }) => 'x'.repeat(length));
    const client = await connect(server);
    expect((await client.call('get', { length: 40_000 })).content).toEqual([text('x'.repeat(40_000))]);
    const pages = await pagesFrom(client.call('get', { length: 40_001 }), client);
    expect(pages.map((page) => textOf(page).length)).toEqual([40_000, 1]);
  });

  test('is cut in the array that takes the most room, even inside an array of one item', async () => {
    const ids = Array.from({ length: 30 }, () => 0);
    const pages = await pagesOf(JSON.stringify({ ids, boards: [{ cards: rows(12) }] }));
    const values = pages.map((page) => JSON.parse(textOf(page)));
    expect(values.flatMap(({ boards }) => boards[0].cards)).toEqual(rows(12));
    expect(values.map((each) => each.ids)).toEqual(pages.map(() => ids));
    expect(pages.filter((page) => 'structuredContent' in page)).toEqual([]);
  });

  test('keeps every digit of a long number', async () => {
    const numbers = Array.from({ length: 20 }, (_, n) => String(2n ** 63n + BigInt(n)));
    const pages = await pagesOf(`[${numbers.join()}]`);
    expect(pages.flatMap((page) => textOf(page).slice(1, -1).split(','))).toEqual(numbers);
  });

  test.each([
    ['an item is longer than a page', { cards: [...rows(3), { id: 3, title: 'x'.repeat(200) }] }, {}],
    ['little room is left for items', { about: 'x'.repeat(170), cards: Array(12).fill(1) }, {}],
    ['its schema wants more items than fit', { cards: rows(20) }, { minItems: 10 }],
  ])('is paged as text, with structuredContent whole, if %s', async (_name, value, bounds) => {
    const output = { type: 'object', properties: { about: {}, cards: { type: 'array', ...bounds } } };
    const pages = await pagesOf(value, { output });
    expect([JSON.parse(pages.map(textOf).join('')), pages[0].structuredContent]).toEqual([value, value]);
    expect(noteOf(pages[0])).toContain(`characters 1 to 200 of ${JSON.stringify(value).length}.`);
  });

  test('keeps its images, its other blocks and its _meta on the first page', async () => {
    const image = { type: 'image', data: 'AAAA', mimeType: 'image/png' };
    const content = [text('Found:'), text(JSON.stringify(rows(20))), image];
    const [first, ...others] = await pagesOf(toolResult({ content, _meta: { 'app/trace': 1 } }));
    expect(blocksOf(first)).toEqual([text('Found:'), text(JSON.stringify(rows(7))), image]);
    expect(first._meta).toMatchObject({ 'app/trace': 1 });
    expect(others.flatMap((page) => JSON.parse(textOf(page)))).toEqual(rows(20).slice(7));

    const resource = { type: 'resource', resource: { uri: 'log://1', text: lines(60) } };
    const pages = await pagesOf([text(lines(30)), resource, image, text('End')]);
    expect(blocksOf(pages[0]).at(-1)).toEqual(image);
    expect(pages.map(textOf).join('')).toBe(`${lines(30)}${lines(60)}End`);
    expect(Math.max(...pages.map((page) => textOf(page).length))).toBeLessThanOrEqual(200);
  });

  test('that is an error is paged too, and stays one', async () => {
    const pages = await pagesOf(() => Promise.reject(new ToolError(lines(40))));
    expect([pages.map((page) => page.isError), pages.map(textOf).join('')]).toEqual([
      [true, undefined],
      lines(40),
    ]);
  });

  test.each(ERAS.flatMap((era) => [false, true].map((replay) => ({ era, replay }))))(
    'is paged after a question ($era, replay: $replay)',
    async ({ era, replay }) => {
      const server = newServer();
      server.tool('log', { replay, confirm: () => 'Show the log?' }, () => lines(40));
      const client = await connectOfficial((await FASTIFY.start({ server })).url, { era });
      client.setRequestHandler('elicitation/create', () => ({ action: 'accept' }));
      const call = (name, args) => client.callTool({ name, arguments: args });
      const pages = await pagesFrom(call('log', {}), { call });
      expect([pages.length, pages.map(textOf).join('')]).toEqual([2, lines(40)]);
    },
  );

  test('is whole for middleware, whose changes are what is paged, and for ctx.callTool', async () => {
    const server = newServer();
    server.tool('log', {}, () => lines(100));
    server.tool('measure', {}, async (_args, ctx) =>
      String((await ctx.callTool('log')).content[0].text.length),
    );
    server.use(async (ctx, next) => {
      const result = await next();
      return ctx.tool?.name === 'log' ? { content: [text(result.content[0].text.toUpperCase())] } : result;
    });
    const client = await connect(server);
    expect((await pagesFrom(client.call('log'), client)).map(textOf).join('')).toBe(lines(100).toUpperCase());
    expect(textOf(await client.call('measure'))).toBe(String(lines(100).length));
  });

  test.each([
    ['a view', { view: defineView('ui://cards/board', {}, () => '<p>Board</p>') }],
    ['a view that _meta names', { _meta: { ui: { resourceUri: 'ui://cards/board' } } }],
    ['only a view to call it', { visibility: ['app'] }],
  ])('stays whole for a tool with %s', async (_name, options) => {
    expect((await pagesOf(lines(100), options)).map(textOf)).toEqual([lines(100)]);
  });

  test('is paged for a tool whose _meta has a visibility that is no list, as search takes it', async () => {
    const pages = await pagesOf(lines(100), { _meta: { ui: { visibility: 'model' } } });
    expect(pages.length).toBeGreaterThan(1);
  });

  test('has at most 10,000 pages, past which the model is told what is missing', async () => {
    const server = newServer({ maxChars: 2 });
    server.tool('get', { input: z.object({ pages: z.int() }) }, ({ pages }) => 'xx'.repeat(pages));
    const client = await connect(server);
    expect(cursorOf(await client.call('get', { pages: 10_000 }))).toBeDefined();
    expect(noteOf(await client.call('get', { pages: 10_001 }))).toContain('The other 20000 are missing');
  });

  test('is paged for a tool of a source or of an included server, and through search', async () => {
    const server = newServer({ extensions: [toolSearch()] });
    const child = new McpServer({ name: 'Logs' });
    child.tool('log', {}, () => lines(50));
    server.include(child, { prefix: 'logs' });
    server.source('own', { key: () => 'all' }, () => [defineTool('diary', {}, () => lines(60))]);
    const client = await connect(server);
    expect((await client.result('tools/list')).tools.map(({ name }) => name)).toContain('read_more');
    for (const [name, count] of [
      ['logs_log', 50],
      ['diary', 60],
    ]) {
      const pages = await pagesFrom(client.call('call_tool', { name }), client);
      expect([pages.length > 1, pages.map(textOf).join('')]).toEqual([true, lines(count)]);
    }
  });
});

test('a result that fits is encoded no more often than without pages', async () => {
  async function encodingsOn(server) {
    let count = 0;
    server.tool('get', {}, () =>
      toolResult({ structuredContent: { toJSON: () => (count++, { cards: rows(2) }) } }),
    );
    expect(cursorOf(await (await connect(server)).call('get'))).toBeUndefined();
    return count;
  }
  const paging = new McpServer({ name: 'Cards', extensions: [resultPages()] });
  expect(await encodingsOn(paging)).toBe(await encodingsOn(new McpServer({ name: 'Cards' })));
});

describe('read_more', () => {
  const ADA = { subject: 'ada', tenant: 'acme', scopes: ['logs'], claims: { team: 'red' } };

  /** Gives a function that asks for Ada's second page as some caller. */
  async function secondPage(addTool) {
    const server = newServer();
    addTool(server);
    const client = await (await FASTIFY.start({ server, ...guarded() })).connect({ headers: as(ADA) });
    const cursor = cursorOf(await client.call('log'));
    const params = { name: 'read_more', arguments: { cursor } };
    return Object.assign((changes) => outcomeOf(client, 'tools/call', params, as({ ...ADA, ...changes })), {
      server,
    });
  }
  const SERVED = { result: { content: [{ text: expect.stringMatching(/^Line 26\n/) }] } };

  test('has a title and all three hints', async () => {
    const { tools } = await (await connect(newServer())).result('tools/list');
    const annotations = { readOnlyHint: true, destructiveHint: false, openWorldHint: false };
    expect(tools).toMatchObject([{ name: 'read_more', title: expect.any(String), annotations }]);
  });

  test('serves only the caller who got the first page, as often as they ask', async () => {
    const read = await secondPage((server) => server.tool('log', {}, () => lines(40)));
    for (const other of [{ subject: 'bob' }, { tenant: 'globex' }, { tenant: null }, { clientId: 'other' }])
      expect((await read(other)).result).toMatchObject(UNKNOWN);
    expect([await read(), await read()]).toMatchObject([SERVED, SERVED]);
  });

  test('serves only while the caller may use the tool', async () => {
    const options = { scopes: ['logs'], visible: (auth) => auth.claims.team === 'red' };
    const read = await secondPage((server) => server.tool('log', options, () => lines(40)));
    expect(await read({ scopes: [] })).toMatchObject({
      status: 403,
      challenge: expect.stringContaining('logs'),
    });
    expect((await read({ claims: { team: 'blue' } })).result).toMatchObject(UNKNOWN);
    expect(await read()).toMatchObject(SERVED);
    await read.server.disableTool('log');
    expect((await read()).result).toMatchObject(UNKNOWN);
  });

  test("does not take another key's namesake for a source's tool", async () => {
    const load = () => [defineTool('log', {}, () => lines(40))];
    const read = await secondPage((server) =>
      server.source('teams', { key: (auth) => auth.claims.team }, load),
    );
    expect((await read({ claims: { team: 'blue' } })).result).toMatchObject(UNKNOWN);
    expect(await read()).toMatchObject(SERVED);
  });

  test('refuses a cursor that was never given, or was given more than ten minutes ago', async () => {
    const server = newServer();
    server.tool('log', {}, () => lines(40));
    const client = await connect(server);
    const advance = stopClock();
    const cursor = cursorOf(await client.call('log'));
    for (const wrong of ['', '2', `${cursor}0`, ...['1', 'head'].map((field) => cursor.replace(/2$/, field))])
      expect(await client.call('read_more', { cursor: wrong })).toMatchObject(UNKNOWN);
    await advance(599_000);
    expect(await client.call('read_more', { cursor })).toMatchObject(SERVED.result);
    await advance(1000);
    expect(await client.call('read_more', { cursor })).toMatchObject(UNKNOWN);
  });
});

test('an included server may have resultPages only if the mounted one has, whose read_more is then listed', async () => {
  expect(() => new McpServer({ name: 'Top' }).include(newServer())).toThrow('limits its results');
  const server = newServer();
  server.include(newServer(), { prefix: 'cards' });
  expect((await (await connect(server)).result('tools/list')).tools).toMatchObject([{ name: 'read_more' }]);
});

test('resultPages refuses a mistake in its options', () => {
  expect(() => resultPages({ maxChars: 0 })).toThrow('maxChars is 0. Give a whole number');
  expect(() => resultPages({ maxLength: 100 })).toThrow('there is no option "maxLength"');
});
