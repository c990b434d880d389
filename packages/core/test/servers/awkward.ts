import { McpError, McpServer, resourceContents, ToolError, toolResult } from 'mcp-mount';
import { z } from 'zod';
import { recordingLogger } from '@mcp-mount/test-support/logger';

const anything = z.object({ value: z.any() });

/** Hands back what a test sends, by each way that text or a block can leave the server. */
export function createServer(options) {
  const logger = recordingLogger();
  const mcp = new McpServer({ name: 'awkward', logger, ...options });
  const tool = (name, handler, output) =>
    mcp.tool(name, { input: anything, output }, ({ value }, ctx) => handler(value, ctx));

  tool('return', (value) => value);
  tool('data', (value) => ({ [value]: value }), z.record(z.string(), z.string()));
  tool('tool_error', (value) => Promise.reject(new ToolError(value)));
  tool('mcp_error', (value) => Promise.reject(new McpError(4001, value, { value })));
  tool('progress', (value, ctx) => ctx.reportProgress(1, 1, value));
  tool('elicit', (value, ctx) =>
    ctx.elicit(value, z.object({ ok: z.boolean().describe(value) })).then(() => {}),
  );
  mcp.tool('task', { input: anything, task: 'optional' }, ({ value }) => value);
  tool('bytes', () => [{ type: 'audio', data: Buffer.of(251, 255, 254), mimeType: 'audio/wav' }]);
  tool('sample', (value, ctx) => ctx.session.createMessage(value).then(() => {}));
  tool('roots', async (_value, ctx) => JSON.stringify(await ctx.session.listRoots()));
  tool('ported', (value) => value, z.object({ copies: z.int().optional() }));
  tool('wrapped', (value) => toolResult(value), z.object({ copies: z.int().optional() }));
  mcp.tool(
    'lookup',
    { input: z.object({ id: z.string().refine(() => Promise.reject(new Error('Down.'))) }) },
    () => {},
  );
  mcp.tool('warnings', {}, () =>
    JSON.stringify(logger.lines.filter(({ level }) => level === 'warn').map(({ message }) => message)),
  );

  mcp.resource('blob://{blob}', {}, ({ blob }) => resourceContents([{ blob }]));
  for (const uri of ['docs://x/café', 'file:///My Notes.md', 'docs://x/na%C3%AFve'])
    mcp.resource(uri, {}, () => uri);
  tool('touch', (value, ctx) => ctx.notifyResourceUpdated(value));
  mcp.resource('sized://logo', { size: 3 }, () => Buffer.of(1, 2, 3));
  mcp.resource('ported://object', {}, () => ({ contents: [{ uri: 'ported://object', text: 'a' }] }));
  mcp.resource('ported://book', {}, () => ({ contents: [{ title: 'One', text: 'a' }] }));
  mcp.prompt(
    'described',
    { description: 'Listed.', input: z.object({ description: z.string().optional() }) },
    ({ description }) => ({
      description,
      messages: [{ role: 'user', content: 'Hello.' }],
    }),
  );
  return mcp;
}
