// Checked by `npm run types`, and never run.
import express from 'express';
import Fastify from 'fastify';
import { defineResource, defineTool, McpServer, toolResult, type Context, type Resolver } from 'mcp-mount';
import { mcpMiddleware } from 'mcp-mount/express';
import { mcpPlugin } from 'mcp-mount/fastify';
import { serveStdio } from 'mcp-mount/stdio';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

interface Shop {
  db: Map<string, number>;
}

const mcp = new McpServer({
  name: 'typed',
  async *lifespan(server) {
    await server.notifyToolsChanged();
    yield { db: new Map<string, number>() };
  },
});
const title = z.object({ title: z.string(), copies: z.number().default(1) });

mcp.tool('lifespan', { input: title }, (args, ctx) => {
  expectTypeOf(ctx.requestContext.lifespanContext).toEqualTypeOf<Shop>();
  expectTypeOf(args).toEqualTypeOf<{ title: string; copies: number }>();
  expectTypeOf(ctx.requestId).toEqualTypeOf<string | number>();
  // @ts-expect-error There are no headers on stdio.
  ctx.headers.get('accept');
});
mcp.prompt('lifespan', { input: title, complete: { title: (typed) => [typed] } }, (args, ctx) => {
  expectTypeOf(ctx.requestContext.lifespanContext).toEqualTypeOf<Shop>();
  return [{ role: 'user', content: args.title }];
});
mcp.resource('books://{id}{/parts*}{?q}', {}, ({ id, parts, q }, ctx) => {
  expectTypeOf(ctx.requestContext.lifespanContext).toEqualTypeOf<Shop>();
  expectTypeOf([id, parts, q] as const).toEqualTypeOf<readonly [string, string[], string | undefined]>();
  return id;
});
mcp.use(async (ctx, next) => {
  expectTypeOf(ctx.requestContext.lifespanContext).toEqualTypeOf<Shop>();
  return next();
});

// What a tool may return follows from its options.
const count = z.object({ n: z.number() });
mcp.tool('output', { output: count }, () => ({ n: 1 }));
mcp.tool('whole', { output: count }, async () => toolResult({ isError: true }));
mcp.tool('blocks', {}, async () => [{ type: 'text', text: 'hello' }]);
const status = z.object({ status: z.enum(['open', 'shut']) });
mcp.tool('literal', { output: status }, () => ({ status: 'open' }));
mcp.tool('promised_literal', { output: status }, async () => ({ status: 'open' }));
mcp.tool('sync_blocks', {}, () => [{ type: 'text', text: 'hello' }]);
mcp.tool('args_blocks', { input: title }, async (args) => [{ type: 'text', text: args.title }]);
mcp.prompt('messages', {}, async () => [{ role: 'user', content: { type: 'text', text: 'hello' } }]);
// @ts-expect-error The value does not fit the output schema.
mcp.tool('wrong', { output: count }, () => ({ n: 'one' }));
// @ts-expect-error Data needs an output schema.
mcp.tool('guessed', {}, () => ({ n: 1 }));

// A plain JSON Schema carries no type, whether it is a literal or a library has declared it.
interface Declared {
  type?: 'object' | 'string' | undefined;
  properties?: Record<string, Declared>;
}
declare const declared: Declared;
mcp.tool('literal_schema', { input: { type: 'object', required: ['title'] } }, (args) => {
  expectTypeOf(args).toEqualTypeOf<Record<string, unknown>>();
});
mcp.tool('declared_schema', { input: declared, output: declared }, (args) => {
  expectTypeOf(args).toEqualTypeOf<Record<string, unknown>>();
  return args;
});
// @ts-expect-error A name is no schema.
mcp.tool('no_schema', { input: 'title' }, () => {});

// Dependencies, however they are written.
const stock: Resolver<number, { title: string }, Shop> = (args, ctx) =>
  ctx.requestContext.lifespanContext.db.get(args.title) ?? 0;
async function price(
  args: { title: string },
  ctx: Context<Shop, unknown, { title: string }>,
): Promise<string> {
  return `${args.title}: ${await ctx.resolve(stock)}`;
}
const byIsbn = (args: { isbn: string }): string => args.isbn;

mcp.tool('deps', { input: title, deps: { stock, price } }, async (_args, ctx) => {
  expectTypeOf(ctx.deps).toEqualTypeOf<{ stock: number; price: string }>();
  expectTypeOf(await ctx.resolve(price)).toEqualTypeOf<string>();
  // @ts-expect-error This tool has no such argument.
  await ctx.resolve(byIsbn);
  await helper(ctx);
  await typedHelper(ctx);
});
mcp.tool('inline', { input: title, deps: { size: async (args) => args.title.length } }, (_args, ctx) => {
  expectTypeOf(ctx.deps.size).toEqualTypeOf<number>();
});
// @ts-expect-error This tool has no such argument.
mcp.tool('mismatch', { input: title, deps: { byIsbn } }, () => {});

async function typedHelper(ctx: Context<Shop>): Promise<number> {
  return ctx.requestContext.lifespanContext.db.size;
}

async function helper(ctx: Context): Promise<void> {
  const answer = await ctx.elicit('Sure?', z.object({ confirm: z.boolean() }));
  // @ts-expect-error Only an accepted form has data.
  expectTypeOf(answer.data);
  if (answer.action === 'accept') expectTypeOf(answer.data).toEqualTypeOf<{ confirm: boolean }>();
  expectTypeOf(await ctx.step('now', async () => ({ at: new Date() }))).toEqualTypeOf<{ at: string }>();
}

// Definitions keep their inference, and fit only a server that yields what they need.
const needsShop = defineTool.for<Shop>()('needs', { input: title }, (args, ctx) =>
  String(ctx.requestContext.lifespanContext.db.get(args.title)),
);
mcp.addTool(needsShop).addTool(defineTool('plain', {}, () => 'plain'));
// @ts-expect-error This server has no database.
new McpServer({ name: 'bare' }).addTool(needsShop);
// @ts-expect-error A resource is no tool.
mcp.addTool(defineResource('a://b', {}, () => ''));

// Any server can be mounted, and `identify` gets the framework's request.
await Fastify().register(mcpPlugin, {
  server: mcp,
  prefix: '/api',
  auth: { identify: (request) => ({ subject: request.id }) },
});
await Fastify({ http2: true }).register(mcpPlugin, { server: mcp });
express().use(mcpMiddleware({ server: mcp, auth: { identify: (req) => ({ subject: req.hostname }) } }));
await serveStdio(mcp, { auth: { subject: 'local' } });

mcp.tool(
  'confirmed',
  {
    input: title,
    deps: { stock },
    confirm: (args, ctx) => ctx.deps.stock < 3 && `Take one of the last of ${args.title}?`,
  },
  (_args, ctx) => {
    expectTypeOf(ctx.deps).toEqualTypeOf<{ stock: number }>();
  },
);
