// Serves tools that take rows of 20 fields, with each kind of schema, and prints its URL.
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { type } from 'arktype';
import { Schema } from 'effect';
import Fastify from 'fastify';
import { McpServer } from 'mcp-mount';
import { mcpPlugin } from 'mcp-mount/fastify';
import Type from 'typebox';
import * as v from 'valibot';
import { z } from 'zod';

const row = (field) => Object.fromEntries(Array.from({ length: 20 }, (_, n) => [`f${n}`, field]));
const zod = (field) => z.object({ rows: z.array(z.object(row(field))) });
const valibot = (field) => toStandardJsonSchema(v.object({ rows: v.array(v.object(row(field))) }));
const typebox = (field) => Type.Object({ rows: Type.Array(Type.Object(row(field))) });
const effect = Schema.Struct({ rows: Schema.Array(Schema.Struct(row(Schema.String))) });
const isKnown = (text) => text === 'known';

const INPUTS = {
  zod: zod(z.string()),
  zod_defaults: zod(z.string().default('')),
  zod_refined: zod(z.string().refine(async (text) => isKnown(text))),
  valibot: valibot(v.string()),
  valibot_defaults: valibot(v.optional(v.string(), '')),
  valibot_refined: valibot(v.pipe(v.string(), v.check(isKnown))),
  typebox: typebox(Type.String()),
  typebox_defaults: typebox(Type.Optional(Type.String({ default: '' }))),
  typebox_refined: typebox(Type.Refine(Type.String(), isKnown, () => 'is unknown')),
  arktype: type({ rows: type(row('string')).array() }),
  effect: Schema.toStandardJSONSchemaV1(Schema.toStandardSchemaV1(effect)),
  unique: { type: 'object', properties: { rows: { type: 'array', uniqueItems: true } } },
};

const server = new McpServer({ name: 'large' });
for (const [name, input] of Object.entries(INPUTS))
  server.tool(name, { input }, ({ rows }) => `${rows.length} rows`);
server.prompt('zod', { input: INPUTS.zod }, () => 'served');
server.tool('form', {}, async (_args, ctx) => {
  await ctx.elicit('Which?', z.object({ rows: z.array(z.enum(['a', 'b'])) }), { key: 'rows' });
});

const app = Fastify();
await app.register(mcpPlugin, { server });
console.log(`${await app.listen({ host: '127.0.0.1', port: 0 })}/mcp`);
