import { Readable } from 'node:stream';
import {
  McpError,
  McpServer,
  ResourceNotFoundError,
  resourceContents,
  ToolError,
  toolResult,
} from 'mcp-mount';
import { z } from 'zod';
import { recordingLogger } from '@mcp-mount/test-support/logger';

export const BLOCKS = [
  { type: 'text', text: 'A cover', annotations: { audience: ['user'], priority: 1 } },
  { type: 'image', data: 'AQID', mimeType: 'image/png' },
  { type: 'audio', data: 'AQID', mimeType: 'audio/wav' },
  { type: 'resource', resource: { uri: 'books://1', mimeType: 'text/plain', text: 'Dune' } },
  { type: 'resource_link', uri: 'books://2', name: 'Emma' },
];

export const SECRET = 'postgres://shop:hunter2@db';

const circular = {};
circular.self = circular;

const thrower = (make) => () => {
  throw make();
};

/** Handlers that fail alike as a tool, a resource and a prompt. */
const FAILURES = {
  tool_error: thrower(() => new ToolError('Out of stock.')),
  mcp_error: thrower(() => new McpError(4001, 'Closed.', { until: 'Monday' })),
  error: thrower(() => new Error(SECRET)),
  rejection: () => Promise.reject(new Error(SECRET)),
  thrown_text: thrower(() => SECRET),
  thrown_null: thrower(() => null),
  thrown_bare_object: thrower(() => Object.create(null)),
  error_with_code: thrower(() => Object.assign(new Error(SECRET), { code: 11000, statusCode: 404 })),
  circular_data: thrower(() => new McpError(4001, 'Closed.', circular)),
};

const count = z.object({ n: z.number() });

const TOOLS = {
  text: [() => 'Dune'],
  empty_text: [() => ''],
  promised: [async () => 'Dune'],
  // oxlint-disable-next-line unicorn/no-thenable -- Query builders return such objects.
  thenable: [() => ({ then: (resolve) => void resolve('Dune') })],
  nothing: [() => {}],
  no_blocks: [() => []],
  blocks: [() => BLOCKS],
  whole: [() => toolResult({ content: [BLOCKS[0]], isError: false, _meta: { 'shop.example/cost': 1 } })],
  whole_error: [() => toolResult({ content: [{ type: 'text', text: 'No.' }], isError: true }), count],
  whole_data: [() => toolResult({ structuredContent: { n: 1 } })],
  whole_list: [() => toolResult({ structuredContent: [1] })],
  whole_checked: [() => toolResult({ content: [], structuredContent: { n: 1, secret: SECRET } }), count],
  error_checked: [() => toolResult({ structuredContent: { n: 1, secret: SECRET }, isError: true }), count],
  error_with_own_data: [() => toolResult({ structuredContent: { code: 'sold_out' }, isError: true }), count],
  returned_tool_error: [() => new ToolError('Out of stock.'), count.partial()],
  returned_error: [() => new Error(SECRET), z.object({ message: z.string() })],
  object: [() => ({ n: 1, secret: SECRET }), count],
  nested: [() => ({ rows: [{ n: 1, secret: SECRET }] }), z.object({ rows: z.array(count) })],
  plain_object: [() => ({ n: 1, secret: SECRET }), { type: 'object', properties: { n: { type: 'number' } } }],
  defaulted: [() => ({}), z.object({ n: z.number().default(1) })],
  like_a_result: [
    () => ({ content: [], isError: true }),
    z.object({ content: z.array(z.any()), isError: z.boolean() }),
  ],
  list: [() => [1, 2], z.array(z.number())],
  like_blocks: [
    () => [{ type: 'text', text: 'a' }],
    z.array(z.object({ type: z.string(), text: z.string() })),
  ],
  string: [() => 'Dune', z.string()],
  zero: [() => 0, z.number()],
  null: [() => null, count.nullable()],
  object_or_null: [() => ({ n: 1 }), count.nullable()],
  refusing: [FAILURES.tool_error, count],
  unmarked_result: [() => ({ content: [{ type: 'text', text: 'Dune' }] })],
  number: [() => 7],
  bad_block: [() => [{ type: 'image', data: 1, mimeType: 'image/png' }]],
  bad_whole: [() => toolResult('Dune')],
  bad_flag: [() => toolResult({ content: [], isError: new Error(SECRET) })],
  bad_meta: [() => toolResult({ content: [], _meta: null })],
  absent_output: [() => {}, count.optional()],
  wrong_output: [() => ({ n: SECRET }), count],
  missing_output: [() => toolResult({ content: [] }), count],
  bigint: [() => ({ value: 1n }), z.object({ value: z.any() })],
  circular: [() => toolResult({ content: [], _meta: circular })],
};

const RESOURCES = {
  text: () => 'Dune',
  empty: () => '',
  buffer: () => Buffer.from([0, 1, 2, 3]).subarray(1),
  array_buffer: () => Uint8Array.of(1, 2, 3).buffer,
  view: () => new DataView(Uint8Array.of(0, 1, 2, 3).buffer, 1),
  object: async () => ({ chapters: [{ text: 'a' }] }),
  array: () => [{ uri: 'a://b', text: 'a' }],
  zero: () => 0,
  null: () => null,
  several: () =>
    resourceContents([
      { text: 'a', _meta: { page: 1 } },
      { uri: 'a://b', blob: 'AQID', mimeType: 'image/png' },
      { blob: Uint8Array.of(1, 2, 3), text: undefined },
      { content: { n: 1 } },
    ]),
  nothing: () => {},
  not_found: thrower(() => new ResourceNotFoundError('results://not_found')),
  returned_not_found: () => new ResourceNotFoundError('results://returned_not_found'),
  returned_error: () => Object.assign(new Error('Failed.'), { url: SECRET }),
  map: () => new Map([['a', 1]]),
  stream: () => Readable.from(['a']),
  blob: () => new Blob(['a']),
  unawaited: () => resourceContents([{ content: Promise.resolve('a') }]),
  circular: () => circular,
};

const PROMPTS = {
  text: () => 'Review Dune.',
  messages: async () => [
    { role: 'user', content: 'Review Dune.' },
    ...BLOCKS.map((content) => ({ role: 'assistant', content })),
  ],
  nothing: () => {},
  system_role: () => [{ role: 'system', content: 'Be brief.' }],
};

/** One handler for each kind of thing that a handler can return or throw. */
export function createServer(options) {
  const logger = recordingLogger();
  const mcp = new McpServer({ name: 'results', logger, ...options });
  for (const [name, [handler, output]] of Object.entries(TOOLS)) mcp.tool(name, { output }, handler);
  for (const [name, handler] of Object.entries(FAILURES)) mcp.tool(name, {}, handler);
  for (const [name, handler] of Object.entries({ ...RESOURCES, ...FAILURES })) {
    mcp.resource(`results://${name}`, {}, handler);
  }
  for (const [name, handler] of Object.entries({ ...PROMPTS, ...FAILURES })) mcp.prompt(name, {}, handler);
  mcp.resource('results://markdown', { mimeType: 'text/markdown' }, () => '# Dune');
  mcp.tool('announce', {}, (_args, ctx) => ctx.notifyResourceUpdated('results://text'));

  mcp.tool('logged', { input: z.object({ text: z.string() }) }, ({ text }) => {
    const lines = logger.lines.filter(({ reference }) => text.includes(reference));
    return JSON.stringify(lines.map(({ level, err }) => [level, err?.message ?? err]));
  });
  return mcp;
}
