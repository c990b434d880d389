// A server for tests that run it on a small heap. Its tasks are in process, or in the Redis at `url`.
// `x-user` names the caller, if `hasAuth`.
import Fastify from 'fastify';
import { McpServer } from 'mcp-mount';
import { mcpPlugin } from 'mcp-mount/fastify';
import { redisTasks } from 'mcp-mount/redis';
import { z } from 'zod';

const { hasAuth, url, worker } = JSON.parse(process.argv[2]);
const mcp = new McpServer({
  name: 'Tasks',
  tasks: url && redisTasks({ url, worker }),
  logger: { debug() {}, info() {}, warn() {}, error() {} },
});
let release;
const released = new Promise((resolve) => (release = resolve));
let stepRuns = 0;
let imports = 0;

const input = z.object({ length: z.number(), first: z.string().default('') });
const textOf = ({ length, first }) => first + Buffer.alloc(length, 'x').toString();

mcp.tool('result', { input, task: 'required' }, (args) => released.then(() => textOf(args)));
const output = z.object({ text: z.string() });
mcp.tool('report', { input, output, task: 'required' }, ({ length }) =>
  released.then(() => ({ text: 'x'.repeat(length) })),
);
mcp.tool('step', { input, task: 'required' }, async ({ length }, ctx) => {
  await ctx.step('only', () => released.then(() => 'x'.repeat(length)));
});
mcp.tool('hold', { input: z.object({ text: z.string() }), task: 'required' }, () => released);
mcp.tool(
  'import',
  { input: z.object({ rows: z.array(z.unknown()) }), task: 'required' },
  async ({ rows }) => {
    imports++;
    await released;
    return String(rows.length);
  },
);
mcp.tool('steps', { input, task: 'required' }, async (args, ctx) => {
  for (let n = 0; ; n++) await ctx.step(`part ${n}`, () => (stepRuns++, textOf(args))).catch(() => n--);
});
mcp.tool('ask', { task: 'required', replay: true }, async (_args, ctx) => {
  const schema = z.object({ text: z.string() });
  await Promise.all(['one', 'two'].map((key) => ctx.elicit(`${key}?`, schema, { key })));
});
mcp.tool('pause', { input, task: 'required' }, async (_args, ctx) => {
  await ctx.elicit('Sure?', z.object({}), { key: 'sure' });
});
mcp.tool('page', {}, () => textOf({ first: '', length: 100_000 }));
mcp.tool('read', { task: 'required' }, async (_args, ctx) => {
  for (let page = 0; page < 100; page++) await ctx.callTool('page');
});
mcp.tool('quick', { task: 'required' }, () => 'Done.');
mcp.tool('release', {}, () => release());
mcp.tool('measure', {}, async () => {
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  return JSON.stringify({ bytes: heapUsed + external, stepRuns, imports });
});

const app = Fastify();
const auth = hasAuth ? { identify: ({ headers }) => ({ subject: headers['x-user'] }) } : undefined;
await app.register(mcpPlugin, { server: mcp, auth });
console.log(`${await app.listen({ host: '127.0.0.1', port: 0 })}/mcp`);
