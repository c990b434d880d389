import { CallToolResultSchema } from '@modelcontextprotocol/sdk/types.js';
import fc from 'fast-check';
import { defineTool, McpServer } from 'mcp-mount';
import { expect, test } from 'vitest';
import { FASTIFY, TARGETS } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { ERAS, isReply, jsonOf, LEGACY, MODERN, textOf, unstamped } from '@mcp-mount/test-support/messages';
import { describeTargets } from '@mcp-mount/test-support/shared-client';
import { createServer } from '../servers/awkward.js';

const SERVER = new URL('../servers/awkward.ts', import.meta.url);
const image = (data, more) => ({ type: 'image', data, mimeType: 'image/png', ...more });
const link = { type: 'resource_link', uri: 'books://1', name: 'Dune' };

async function connect(options) {
  return (await FASTIFY.start({ server: createServer() })).connect(options);
}

/** Calls a tool that asks once. Gives the question, and `answer`, which gives the call's result. */
async function asked(client, name, value = null) {
  const params = { name, arguments: { value } };
  const call = client.send('tools/call', params);
  if (client.isModern) {
    const { inputRequests, requestState } = (await call.reply()).result;
    const [[key, question]] = Object.entries(inputRequests);
    const answer = (result) =>
      client.result('tools/call', { ...params, requestState, inputResponses: { [key]: result } });
    return { question, answer };
  }
  const question = await call.inbox.take((message) => !isReply(message) && message.id !== undefined);
  async function answer(result) {
    await client.post({ jsonrpc: '2.0', id: question.id, result });
    return (await call.reply()).result;
  }
  return { question, answer };
}

describeTargets(SERVER, () => {
  test('no message holds a lone surrogate, and other text is unchanged', async ({ client }) => {
    const unit = fc.constantFrom('\ud83d', '\ude00', '😀', '\\', 'ud83d', '"', 'a');
    for (const value of ['ab😀'.slice(0, 3), ...fc.sample(fc.string({ unit }), { seed: 1, numRuns: 8 })]) {
      const mended = value.toWellFormed();
      expect(textOf(await client.call('return', { value }))).toBe(mended);
      expect(textOf(await client.call('tool_error', { value }))).toBe(mended);
      await expect(client.call('mcp_error', { value })).rejects.toMatchObject({
        message: mended,
        data: { value: mended },
      });

      const data = await client.call('data', { value });
      expect([data.structuredContent, jsonOf(data)]).toEqual([{ [mended]: mended }, { [mended]: mended }]);

      const call = client.send('tools/call', {
        name: 'progress',
        arguments: { value },
        _meta: { progressToken: 1 },
      });
      expect((await call.inbox.take('notifications/progress')).params.message).toBe(mended);
      await call.reply();

      const { question, answer } = await asked(client, 'elicit', value);
      expect(question.params.message).toBe(mended);
      await answer({ action: 'cancel' });
    }
  });

  test('a message of ours that is cut short ends in a whole character', async ({ client }) => {
    const { error } = await client.request('tools/call', { name: 'return', arguments: '😀'.repeat(100) });
    expect(error.message).toContain('😀\ufffd…');
  });

  test('a URI is read and watched in any spelling, and each watcher hears its own', async ({ client }) => {
    const spellings = [
      ['docs://x/café', 'docs://x/caf%C3%A9'],
      ['docs://x/café', 'docs://x/caf%c3%a9'],
      ['file:///My Notes.md', 'file:///My%20Notes.md'],
      ['docs://x/na%C3%AFve', 'docs://x/naïve'],
    ];
    const { inbox } = await client.listen({ resourceSubscriptions: spellings.map(([, sent]) => sent) });
    for (const [registered, uri] of spellings) {
      expect((await client.result('resources/read', { uri })).contents).toMatchObject([
        { uri, text: registered },
      ]);
      await client.call('touch', { value: registered });
      expect(await inbox.take(({ params }) => params?.uri === uri)).toMatchObject({
        method: 'notifications/resources/updated',
      });
    }
  });

  test('a refinement that rejects is a masked error, and the server lives on', async ({ client }) => {
    expect(textOf(await client.call('lookup', { id: 'a' }))).toMatch(/^Internal error \(reference/);
    expect(textOf(await client.call('return', { value: 'alive' }))).toBe('alive');
  });
});

test.each(TARGETS.filter(({ era }) => era === LEGACY))(
  'empty params count as absent on $name',
  async (target) => {
    const client = await target.connect(SERVER);
    for (const params of [null, []]) {
      const { body } = await client.sendRaw({ jsonrpc: '2.0', id: 'x', method: 'ping', params });
      expect(body).toEqual({ jsonrpc: '2.0', id: 'x', result: {} });
    }
  },
);

test('the result of a task holds no lone surrogate', async () => {
  const client = await connect({ capabilities: { extensions: { 'io.modelcontextprotocol/tasks': {} } } });
  const { taskId } = await client.call('task', { value: 'ab\ud83d' });
  await expect
    .poll(async () => (await client.result('tasks/get', { taskId })).result?.content[0].text)
    .toBe('ab\ufffd');
});

test.each([
  [image('data:image/png;base64,+//+'), image('+//+')],
  [
    image('data:image/svg+xml;charset=utf-8,%3Csvg/%3E', { mimeType: null }),
    image(btoa('<svg/>'), { mimeType: 'image/svg+xml' }),
  ],
  [image('-__-AQ'), image('+//+AQ==')],
  [image('+//+\r\nAQ==\n'), image('+//+AQ==')],
  [
    { ...link, description: null, size: null, annotations: { priority: null } },
    { ...link, annotations: {} },
  ],
  [
    { type: 'text', text: 'a', annotations: null, _meta: null },
    { type: 'text', text: 'a' },
  ],
  [
    { type: 'resource', resource: { uri: 'a://b', text: null, blob: 'data:image/png;base64,AQID' } },
    { type: 'resource', resource: { uri: 'a://b', blob: 'AQID', mimeType: 'image/png' } },
  ],
])('block %# has one reading, and is mended', async (given, sent) => {
  const result = await (await connect()).call('return', { value: [given] });
  expect(result.content).toEqual([sent]);
  expect(CallToolResultSchema.safeParse(result).error).toBeUndefined();
});

test.each([
  [image('https://shop.example/cover.png'), /not base64.*resource_link/],
  [image('AQID', { annotations: { priority: 5 } }), /priority is from 0 to 1/],
  [image('AQID', { annotations: { lastModified: '2021-02-30T00:00:00Z' } }), /ISO timestamp/],
  [image('AQID', { annotations: { lastModified: '2021-13-01T00:00:00Z' } }), /ISO timestamp/],
  [{ ...link, size: '7' }, /size must be a number/],
  [{ type: 'text', text: 'a', _meta: 'x' }, /_meta must be an object/],
])('block %# has none, and is an error that names the tool', async (given, message) => {
  const result = await (await connect()).call('return', { value: [given] });
  expect(result.isError).toBe(true);
  expect(textOf(result)).toMatch(/^Tool "return" .*\(reference \w+\)$/);
  expect(textOf(result)).toMatch(message);
});

test('bytes in a block, and the blob of a resource, are mended too', async () => {
  const client = await connect();
  expect((await client.call('bytes', { value: null })).content[0].data).toBe('+//+');
  const read = (blob) => client.result('resources/read', { uri: `blob://${encodeURIComponent(blob)}` });
  expect((await read('data:image/png;base64,+//+')).contents).toMatchObject([
    { blob: '+//+', mimeType: 'image/png' },
  ]);
  await expect(read('not base64!')).rejects.toThrow(/not base64/);
});

test.each(ERAS)('a handler gets the roots that are file URIs in %s', async (era) => {
  const { answer } = await asked(await connect({ era }), 'roots');
  const roots = [{ uri: '/srv/app' }, { uri: 'file:///srv/shop', name: null }, { uri: 'C:\\work' }, null];
  expect(jsonOf(await answer({ roots }))).toEqual({ roots: [{ uri: 'file:///srv/shop' }] });
});

const blocks = ['a', 'b'].map((text) => ({ type: 'text', text }));
const together = [{ role: 'user', content: blocks }];

test.each([
  [MODERN, { context: {} }, { messages: together, includeContext: 'thisServer' }],
  [LEGACY, { context: {} }, { messages: together, includeContext: 'thisServer' }],
  [MODERN, {}, { messages: together }],
  ['2025-06-18', {}, { messages: blocks.map((content) => ({ role: 'user', content })) }],
])('a %s client with sampling %j is asked only in terms that it knows', async (era, sampling, expected) => {
  const client = await connect({ era, capabilities: { sampling } });
  const { question } = await asked(client, 'sample', {
    messages: together,
    includeContext: 'thisServer',
    maxTokens: 9,
  });
  expect(question.params).toEqual({ ...expected, maxTokens: 9 });
});

test.each(ERAS)('binary data for sampling is mended in %s', async (era) => {
  const client = await connect({ era, capabilities: { sampling: {} } });
  const messagesOf = (data) => [image(data), [image(data)]].map((content) => ({ role: 'user', content }));
  const { question } = await asked(client, 'sample', {
    messages: messagesOf('data:image/png;base64,AQID'),
    maxTokens: 9,
  });
  expect(question.params.messages).toEqual(messagesOf('AQID'));
});

test('a resource is listed with its size', async () => {
  const { resources } = await (await connect()).result('resources/list');
  expect(resources).toContainEqual({ name: 'sized://logo', uri: 'sized://logo', size: 3 });
  expect(() => createServer().resource('a://{b}', { size: 3 }, () => '')).toThrow(/each entry of its list/);
});

test.each([
  [{ description: 'For Dune.' }, 'For Dune.'],
  [{}, 'Listed.'],
])('a prompt that returns %j with its messages is described as %j', async (args, description) => {
  const result = await (await connect()).result('prompts/get', { name: 'described', arguments: args });
  expect(unstamped(result)).toEqual({
    description,
    messages: [{ role: 'user', content: { type: 'text', text: 'Hello.' } }],
  });
});

test('a result that is written out as for the official SDK is that result, and no output value', async () => {
  const client = await connect();
  const content = [{ type: 'text', text: 'Sold out.' }];
  for (const value of [
    { content, isError: true },
    { content, isError: true, code: 409 },
  ]) {
    expect(unstamped(await client.call('ported', { value }))).toEqual({ content, isError: true });
  }
  const value = { content, structuredContent: { copies: 0, secret: 1 } };
  expect(unstamped(await client.call('ported', { value }))).toEqual({
    content,
    structuredContent: { copies: 0 },
  });
  expect(await client.call('ported', { value: { content } })).toMatchObject({ isError: true });
  for (const value of [
    { isError: true, message: 'No.' },
    { content: 'No.', isError: true, code: 409 },
  ])
    expect(textOf(await client.call('ported', { value }))).toContain('Throw a ToolError');
  // A record of the app's may have such members among its own.
  expect(jsonOf(await client.call('ported', { value: { copies: 1, content } }))).toEqual({ copies: 1 });
});

test('a text that repeats the structured content shows only what the output schema declares', async () => {
  const client = await connect();
  const structuredContent = { copies: 1, token: 'secret' };
  const texts = ['[1] In stock.', JSON.stringify(structuredContent, null, 2)];
  const value = { content: texts.map((text) => ({ type: 'text', text })), structuredContent };
  const { content } = await client.call('wrapped', { value });
  expect(content.map(({ text }) => text)).toEqual(['[1] In stock.', '{"copies":1}']);
});

test.each([
  ['ported://object', { uri: 'ported://object', mimeType: 'text/plain', text: 'a' }],
  [
    'ported://book',
    { uri: 'ported://book', mimeType: 'application/json', text: '{"contents":[{"title":"One","text":"a"}]}' },
  ],
])('%s gives its contents only if it is written out as for the official SDK', async (uri, block) => {
  const client = await connect();
  expect((await client.result('resources/read', { uri })).contents).toEqual([block]);
});

test('a name that providers refuse gets one warning, wherever its tool comes from', async () => {
  const logger = recordingLogger();
  const define = (name, field = 'title') =>
    defineTool(name, { input: { properties: { [field]: {} } } }, () => {});
  const server = new McpServer({ name: 'shop', logger })
    .addTool(define('a'.repeat(64), 'where.title'))
    .addTool(define('books.find'))
    .addTool(define('books.find'))
    .addTool(define('search', 'where[title]'));
  server.include(new McpServer({ name: 'child' }).addTool(define('b'.repeat(60))), { prefix: 'shop' });
  server.source('custom', { key: () => 'all', ttlMs: 0 }, () => [define('issues/new')]);
  const client = await (await FASTIFY.start({ server })).connect();
  for (let times = 0; times < 2; times++) expect((await client.result('tools/list')).tools).toHaveLength(5);
  expect(logger.lines.filter(({ level }) => level === 'warn').map(({ message }) => message)).toEqual([
    expect.stringMatching(/^Tool "books\.find".* its name\./),
    expect.stringMatching(/^Tool "search".* its field "where\[title\]"/),
    expect.stringMatching(/^Tool "shop_b{60}"/),
    expect.stringMatching(/^Tool "issues\/new"/),
  ]);
});

test('the default page holds 1,000 tools', async () => {
  const server = new McpServer({ name: 'many' });
  for (let index = 0; index < 1001; index++) server.tool(`tool_${index}`, {}, () => {});
  const client = await (await FASTIFY.start({ server })).connect();
  const { tools, nextCursor } = await client.result('tools/list');
  expect(tools).toHaveLength(1000);
  expect((await client.result('tools/list', { cursor: nextCursor })).tools).toHaveLength(1);
});
