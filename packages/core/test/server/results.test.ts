import { expect, test } from 'vitest';
import { BLOCKS, SECRET } from '../servers/results.js';
import { ERA_TARGETS } from '@mcp-mount/test-support/hosts';
import { jsonOf, MODERN, textOf, unstamped } from '@mcp-mount/test-support/messages';
import { describeEras } from '@mcp-mount/test-support/shared-client';

const SERVER = new URL('../servers/results.ts', import.meta.url);
const MASKED = /^Internal error \(reference \w+\)\. The server's log has the details\.$/;

const text = (value) => ({ content: [{ type: 'text', text: value }] });
const structured = (value) => ({ ...text(JSON.stringify(value)), structuredContent: value });
const uriOf = (name) => `results://${name}`;
const read = (client, name) => client.request('resources/read', { uri: uriOf(name) });

/** The errors of the resource and of the prompt of this name. */
async function errorsOf(client, name) {
  const replies = [await read(client, name), await client.request('prompts/get', { name })];
  return replies.map(({ error }) => error);
}

describeEras(SERVER, ({ era }) => {
  const wrapped = (value) => structured(era === MODERN ? value : { result: value });

  test.for([
    ['text', text('Dune')],
    ['empty_text', text('')],
    ['promised', text('Dune')],
    ['thenable', text('Dune')],
    ['nothing', { content: [] }],
    ['no_blocks', { content: [] }],
    ['blocks', { content: BLOCKS }],
    ['whole', { content: [BLOCKS[0]], isError: false }],
    ['whole_error', { ...text('No.'), isError: true }],
    ['whole_data', structured({ n: 1 })],
    ['whole_list', wrapped([1])],
    ['whole_checked', { content: [], structuredContent: { n: 1 } }],
    ['error_checked', { ...structured({ n: 1 }), isError: true }],
    ['error_with_own_data', { ...text('{"code":"sold_out"}'), isError: true }],
    ['returned_tool_error', { ...text('Out of stock.'), isError: true }],
    ['object', structured({ n: 1 })],
    ['nested', structured({ rows: [{ n: 1 }] })],
    ['plain_object', structured({ n: 1 })],
    ['defaulted', structured({ n: 1 })],
    ['like_a_result', structured({ content: [], isError: true })],
    ['list', wrapped([1, 2])],
    ['like_blocks', wrapped([{ type: 'text', text: 'a' }])],
    ['string', wrapped('Dune')],
    ['zero', wrapped(0)],
    ['null', wrapped(null)],
    ['object_or_null', wrapped({ n: 1 })],
    ['refusing', { ...text('Out of stock.'), isError: true }],
  ])('a tool returns %s', async ([name, expected], { client }) => {
    expect(unstamped(await client.call(name))).toEqual(expected);
  });

  test("a result keeps its _meta, and only 2026-07-28 gets that era's members", async ({ client }) => {
    const { resultType, _meta } = await client.call('whole');
    const serverInfo = { 'io.modelcontextprotocol/serverInfo': { name: 'results', version: '0.0.0' } };
    expect(resultType).toBe(era === MODERN ? 'complete' : undefined);
    expect(_meta).toEqual({ 'shop.example/cost': 1, ...(era === MODERN && serverInfo) });
  });

  test.for([
    ['unmarked_result', /Tool "unmarked_result" returned neither .* toolResult/],
    ['number', /give the tool an output schema/],
    ['bad_block', /array of content blocks/],
    ['bad_whole', /toolResult takes an object/],
    ['bad_flag', /true or false as isError/],
    ['bad_meta', /an object as _meta/],
    ['returned_error', MASKED],
    ['absent_output', MASKED],
    ['wrong_output', MASKED],
    ['missing_output', MASKED],
    ['bigint', MASKED],
    ['circular', MASKED],
  ])('a tool whose result cannot be sent gives an error: %s', async ([name, message], { client }) => {
    expect(unstamped(await client.call(name))).toEqual({
      ...text(expect.stringMatching(message)),
      isError: true,
    });
  });

  test.for([
    ['text', { mimeType: 'text/plain', text: 'Dune' }],
    ['empty', { mimeType: 'text/plain', text: '' }],
    ['markdown', { mimeType: 'text/markdown', text: '# Dune' }],
    ['buffer', { mimeType: 'application/octet-stream', blob: 'AQID' }],
    ['array_buffer', { mimeType: 'application/octet-stream', blob: 'AQID' }],
    ['view', { mimeType: 'application/octet-stream', blob: 'AQID' }],
    ['object', { mimeType: 'application/json', text: '{"chapters":[{"text":"a"}]}' }],
    ['array', { mimeType: 'application/json', text: '[{"uri":"a://b","text":"a"}]' }],
    ['zero', { mimeType: 'application/json', text: '0' }],
  ])('a resource returns %s', async ([name, block], { client }) => {
    expect((await read(client, name)).result.contents).toEqual([{ uri: uriOf(name), ...block }]);
  });

  test('a resource returns several blocks', async ({ client }) => {
    const uri = 'results://several';
    expect((await read(client, 'several')).result.contents).toEqual([
      { uri, mimeType: 'text/plain', text: 'a', _meta: { page: 1 } },
      { uri: 'a://b', mimeType: 'image/png', blob: 'AQID' },
      { uri, mimeType: 'application/octet-stream', blob: 'AQID' },
      { uri, mimeType: 'application/json', text: '{"n":1}' },
    ]);
  });

  test.for(['nothing', 'null', 'not_found', 'returned_not_found', 'unregistered'])(
    'a resource is not found: %s',
    async (name, { client }) => {
      const uri = uriOf(name);
      expect((await read(client, name)).error).toEqual({
        code: era === MODERN ? -32602 : -32002,
        message: `Resource not found: ${uri}`,
        data: { uri },
      });
    },
  );

  test.for(['map', 'stream', 'blob', 'unawaited', 'circular'])(
    'a resource whose content cannot be sent gives an error: %s',
    async (name, { client }) => {
      const message = expect.stringMatching(
        name === 'circular' ? MASKED : /neither text, bytes nor a JSON value/,
      );
      expect((await read(client, name)).error).toEqual({ code: -32603, message });
    },
  );

  test('an error that a resource returns is masked', async ({ client }) => {
    expect((await read(client, 'returned_error')).error.message).toMatch(MASKED);
  });

  test('a prompt returns a string or messages', async ({ client }) => {
    const first = { role: 'user', content: { type: 'text', text: 'Review Dune.' } };
    expect(unstamped(await client.result('prompts/get', { name: 'text' }))).toEqual({ messages: [first] });
    const { messages } = await client.result('prompts/get', { name: 'messages' });
    expect(messages).toEqual([first, ...BLOCKS.map((content) => ({ role: 'assistant', content }))]);
  });

  test.for(['nothing', 'system_role'])('a prompt cannot return %s', async (name, { client }) => {
    const { error } = await client.request('prompts/get', { name });
    expect(error).toEqual({ code: -32603, message: expect.stringContaining(`Prompt "${name}" must return`) });
  });

  test('the message of a ToolError is sent', async ({ client }) => {
    expect(unstamped(await client.call('tool_error'))).toEqual({ ...text('Out of stock.'), isError: true });
    const error = { code: -32603, message: 'Out of stock.' };
    expect(await errorsOf(client, 'tool_error')).toEqual([error, error]);
  });

  test('an McpError fails the request', async ({ client }) => {
    const error = { code: 4001, message: 'Closed.', data: { until: 'Monday' } };
    expect((await client.request('tools/call', { name: 'mcp_error' })).error).toEqual(error);
    expect(await errorsOf(client, 'mcp_error')).toEqual([error, error]);
  });

  test.for([
    ['error', SECRET],
    ['rejection', SECRET],
    ['thrown_text', SECRET],
    ['error_with_code', SECRET],
    ['thrown_null', null],
    ['thrown_bare_object', {}],
    ['circular_data', 'The data of an McpError is not JSON.'],
  ])('any other throw is masked, and logged under its reference: %s', async ([name, logged], { client }) => {
    const result = await client.call(name);
    expect(unstamped(result)).toEqual({ ...text(expect.stringMatching(MASKED)), isError: true });
    expect(jsonOf(await client.call('logged', { text: textOf(result) }))).toEqual([['error', logged]]);
    const error = { code: -32603, message: expect.stringMatching(MASKED) };
    expect(await errorsOf(client, name)).toEqual([error, error]);
  });

  test.for(['missing', 'constructor', '__proto__', 'TEXT'])(
    'there is no tool or prompt %s',
    async (name, { client }) => {
      expect(unstamped(await client.call(name))).toEqual({ ...text(`Unknown tool: ${name}`), isError: true });
      const { error } = await client.request('prompts/get', { name });
      expect(error).toEqual({ code: -32602, message: `Unknown prompt: ${name}` });
    },
  );
});

test.each(ERA_TARGETS)('exposeErrors and unknownTool change the errors on $name', async ({ connect }) => {
  const client = await connect(SERVER, { serverOptions: { exposeErrors: true, unknownTool: 'error' } });
  expect(textOf(await client.call('error'))).toContain(SECRET);
  expect((await read(client, 'error')).error.message).toContain(SECRET);
  const { error } = await client.request('tools/call', { name: 'missing' });
  expect(error).toEqual({ code: -32602, message: 'Unknown tool: missing' });
});
