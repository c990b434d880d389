import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { McpServer } from 'mcp-mount';
import * as v from 'valibot';
import { z } from 'zod';

const address = z.object({ city: z.string() }).meta({ id: 'Address' });
const shelf = z.object({
  name: z.string(),
  get shelves() {
    return z.array(shelf).optional();
  },
});

/** The same arguments in each kind of schema. */
const SEARCHES = {
  zod_search: z.object({
    limit: z.number().optional(),
    exact: z.boolean().optional(),
    tags: z.array(z.string()).optional(),
    title: z.string().optional(),
    after: z.number().nullable().optional(),
    filter: z.object({ year: z.int().optional() }).optional(),
  }),
  valibot_search: toStandardJsonSchema(
    v.object({
      limit: v.optional(v.number()),
      exact: v.optional(v.boolean()),
      tags: v.optional(v.array(v.string())),
      title: v.optional(v.string()),
      after: v.nullish(v.number()),
      filter: v.optional(v.object({ year: v.optional(v.pipe(v.number(), v.integer())) })),
    }),
  ),
  plain_search: {
    type: 'object',
    properties: {
      limit: { type: 'number' },
      exact: { type: 'boolean' },
      tags: { type: 'array', items: { type: 'string' } },
      title: { type: 'string' },
      after: { type: ['number', 'null'] },
      filter: { type: 'object', properties: { year: { type: 'integer' } } },
    },
  },
};

const INPUTS = {
  ...SEARCHES,
  union: z.discriminatedUnion('by', [
    z.object({ by: z.literal('title'), title: z.string() }),
    z.object({ by: z.literal('year'), year: z.int() }),
  ]),
  intersection: z.object({ a: z.string() }).and(z.object({ b: z.string() })),
  defaulted: z.object({ query: z.string(), limit: z.number().default(10) }),
  reused: z.object({ from: address, to: address }),
  record: z.record(z.string(), z.number()),
  recursive: shelf,
  arrays: z.object({ any: z.array(z.any()), pair: z.tuple([z.string(), z.number()]) }),
  email: z.object({ email: z.email() }),
  transformed: z.object({ words: z.string().transform((text) => text.split(' ')) }),
  refined: z.object({ isbn: z.string().refine(async (isbn) => isbn.length === 13, 'must have 13 digits') }),
  draft_07: {
    $schema: 'http://json-schema.org/draft-07/schema#',
    type: 'object',
    definitions: { year: { type: 'integer' } },
    properties: { year: { $ref: '#/definitions/year' } },
  },
  boolean_fields: { type: 'object', properties: { anything: true, never: false } },
};

/** Each tool gives back the arguments that it got. */
export function createServer(options) {
  const mcp = new McpServer({ name: 'schemas', ...options });
  for (const [name, input] of Object.entries(INPUTS))
    mcp.tool(name, { input }, (args) => JSON.stringify(args));
  return mcp;
}
