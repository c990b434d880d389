// Serves tools, a prompt and a form for each kind of schema, and prints its URL.
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { type } from 'arktype';
import Fastify from 'fastify';
import { McpServer } from 'mcp-mount';
import { mcpPlugin } from 'mcp-mount/fastify';
import * as v from 'valibot';
import { z } from 'zod';

const line = z.object({ sku: z.string(), name: z.string(), copies: z.int(), price: z.number() });
const valibotLine = v.object({ sku: v.string(), name: v.string(), copies: v.number(), price: v.number() });
const Tree = z.object({
  get below() {
    return z.array(Tree).optional();
  },
});
const tags = z.array(z.string()).default([]);
const plain = (lines) => ({ type: 'object', properties: { lines: { type: 'array', ...lines } } });

const INPUTS = {
  zod: z.object({ lines: z.array(line) }),
  zod_optional: z.object({ lines: z.array(line.partial()) }),
  zod_refined: z.object({ lines: z.array(z.number().refine((n) => n > 0)) }),
  zod_recursive: z.object({ lines: z.array(Tree) }),
  zod_async: z.object({ lines: z.array(z.number().refine(async (n) => n > 0)) }),
  zod_defaults: z.object({ lines: z.array(z.object({ tags, notes: tags, links: tags })) }),
  zod_split: z.object({
    lines: z
      .string()
      .transform((text) => text.split(','))
      .pipe(z.array(z.email())),
  }),
  zod_any: z.object({ lines: z.any() }),
  valibot: toStandardJsonSchema(v.object({ lines: v.array(valibotLine) })),
  valibot_optional: toStandardJsonSchema(v.object({ lines: v.array(v.partial(valibotLine)) })),
  valibot_union: toStandardJsonSchema(
    v.object({ lines: v.union([v.array(v.string()), v.array(v.number())]) }),
  ),
  arktype: type({ lines: type({ sku: 'string', name: 'string' }).array() }),
  plain_defaults: plain({ items: { properties: { copies: { default: 1 } } } }),
  plain_contains: plain({ contains: { type: 'string' } }),
  plain_unique_tree: plain({
    uniqueItems: true,
    items: { anyOf: [{ type: 'number' }, { $ref: '#/properties/lines' }] },
  }),
  plain_unique: plain({ uniqueItems: true }),
};

const server = new McpServer({ name: 'large' });
for (const [name, input] of Object.entries(INPUTS))
  server.tool(name, { input }, ({ lines }) => `${lines.length} lines`);
server.prompt('zod', { input: INPUTS.zod }, () => 'served');
server.tool('echo', { input: INPUTS.zod_any, output: INPUTS.zod }, (args) => args);
server.tool('confirm', { input: INPUTS.zod_optional }, async (_args, ctx) => {
  await ctx.elicit('Sure?', z.object({}));
});
server.tool('form', {}, async (_args, ctx) => {
  await ctx.elicit('Which?', z.object({ lines: z.array(z.enum(['a', 'b'])) }), { key: 'lines' });
});

const app = Fastify();
await app.register(mcpPlugin, { server });
console.log(`${await app.listen({ host: '127.0.0.1', port: 0 })}/mcp`);
