import { AjvJsonSchemaValidator as ModernAjv } from '@modelcontextprotocol/client/validators/ajv';
import { CfWorkerJsonSchemaValidator } from '@modelcontextprotocol/client/validators/cf-worker';
import { AjvJsonSchemaValidator as LegacyAjv } from '@modelcontextprotocol/sdk/validation/ajv';
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { type } from 'arktype';
import fc from 'fast-check';
import { McpServer } from 'mcp-mount';
import { createTestClient } from 'mcp-mount/testing';
import * as v from 'valibot';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { recordingLogger } from '@mcp-mount/test-support/logger';

// Each case is a schema with a value that the server accepts for it.

const ZOD = [
  [z.number().multipleOf(0.01), 19.99],
  [z.number().multipleOf(3).positive(), 9],
  [z.int().gt(0).multipleOf(5), 5],
  [z.iso.duration(), 'PT1.5S'],
  [z.iso.time(), '10:15'],
  [z.iso.date(), '2024-02-29'],
  [z.iso.datetime(), '2024-02-29T10:15:00.123Z'],
  [z.iso.datetime({ local: true }), '2024-02-29T10:15:00'],
  [z.iso.datetime({ precision: -1 }), '2024-02-29T10:15Z'],
  [z.email(), 'ada@shop-.example'],
  [z.url(), 'https://shop.example/Köln'],
  [z.hostname(), 'shop.example'],
  [z.uuid(), '00000000-0000-0000-0000-000000000000'],
  [z.ipv6(), '::1'],
  [z.ipv6(), '::ffff:1.2.3.4'],
  [z.cidrv6(), '::ffff:1.2.3.4/128'],
  [z.emoji(), '😀'],
  [z.base64(), ''],
  [z.string().min(3).trim(), ' a '],
  [z.string().describe('A').min(3).trim().describe('B'), ' a '],
  [z.string().min(3).meta({ id: 'Code' }).trim(), ' a '],
  [z.string().min(3).pipe(z.string().trim()), ' a '],
  [z.string().length(2).normalize('NFC'), 'e\u0301'],
  [z.templateLiteral([z.string().max(2), '!']), 'a\n!'],
  [z.int().multipleOf(0.1), 3],
  [z.string().max(1).toUpperCase(), 'ß'],
  [
    z
      .string()
      .regex(/^[A-Z]+$/)
      .toLowerCase(),
    'AB',
  ],
  [z.string().regex(/^.{2}$/), '😀'],
  [z.string().regex(/^abc$/i), 'ABC'],
  [z.string().min(2), 'a😀'],
  [z.string().min(3).default(''), undefined],
  [z.email().catch('unknown'), 7],
  [
    z
      .int()
      .min(1)
      .catch(() => 0),
    'many',
  ],
  [z.array(z.int()).min(1).default([]), undefined],
  [z.object({ n: z.int().min(1) }).default({ n: 0 }), undefined],
  [
    z
      .number()
      .max(1)
      .overwrite((n) => n * 100),
    0.5,
  ],
  [z.string().transform(Number).pipe(z.number()), '7'],
  [z.string().optional(), undefined],
  [z.unknown().meta({ examples: [1] }), undefined],
  [z.xor([z.string().regex(/^a$/i), z.string().regex(/^b$/i)]), 'A'],
];

const ZOD_WRAPPERS = [
  ([a, x]) => [z.array(a), [x, x]],
  ([a, x], [b, y]) => [z.tuple([a, b]), [x, y]],
  ([a, x], [b, y]) => [z.tuple([a], b), [x, y]],
  ([a, x], [b, y]) => [z.object({ a, b }), { a: x, b: y, secret: 1 }],
  ([a, x], [b, y]) => [z.object({ a }).and(z.object({ b })), { a: x, b: y }],
  ([a, x]) => [z.record(z.string(), a), { a: x }],
  ([a, x]) => [z.record(z.enum(['a']), a), { a: x }],
  ([a, x], [b]) => [z.union([a, b]), x],
  ([a, x]) => [a.nullable().describe('A'), x],
];

const PLAIN = [
  [{ type: 'number', multipleOf: 0.01 }, 19.99],
  [{ type: 'integer', multipleOf: 5, exclusiveMinimum: 0 }, 5],
  [{ type: 'number', not: { multipleOf: 0.5 } }, 0.3],
  [
    {
      oneOf: [
        { type: 'number', multipleOf: 0.3 },
        { type: 'number', multipleOf: 0.07 },
      ],
    },
    0.07,
  ],
  [{ type: 'string', format: 'date-time' }, new Date(0)],
  [{ type: 'string', minLength: 2 }, '😀😀'],
  [{ type: 'object', properties: { a: { type: 'string', default: null } } }, {}],
  [{ enum: [1, 'a', null] }, null],
];

const PLAIN_WRAPPERS = [
  ([a, x]) => [{ type: 'array', items: a, uniqueItems: true }, [x]],
  ([a, x], [b, y]) => [{ type: 'array', prefixItems: [a, b], items: false }, [x, y]],
  ([a, x], [b, y]) => [{ type: 'array', prefixItems: [a], items: b }, [x, y]],
  ([a, x], [b, y]) => [
    { type: 'object', properties: { a, b }, additionalProperties: false },
    { a: x, b: y, secret: 1 },
  ],
  ([a, x]) => [{ type: 'object', additionalProperties: a }, { a: x }],
  ([a, x]) => [{ anyOf: [a, { type: 'boolean' }] }, x],
];

function cases(leaves, wrappers) {
  const { tree } = fc.letrec((tie) => ({
    tree: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(...leaves),
      fc.tuple(fc.constantFrom(...wrappers), tie('tree'), tie('tree')).map(([wrap, a, b]) => wrap(a, b)),
    ),
  }));
  return [...leaves, ...fc.sample(tree, { seed: 1, numRuns: 120 })];
}

/** Serves each case as a tool, and gives what was published and what was sent. */
async function serve(outputs) {
  const mcp = new McpServer({
    name: 'outputs',
    exposeErrors: true,
    logger: recordingLogger(),
    pageSize: 10_000,
  });
  outputs.forEach(([output, value], index) => mcp.tool(`t${index}`, { output }, () => value));
  const client = await createTestClient(mcp);
  const served = [];
  for (const { name, outputSchema } of (await client.listTools()).tools) {
    served.push({ outputSchema, result: await client.callTool(name) });
  }
  await client.close();
  return served;
}

const valibot = (a) => toStandardJsonSchema(v.object({ a }));

test.each([
  ['zod', cases(ZOD, ZOD_WRAPPERS).map(([a, value]) => [z.object({ a }), { a: value }])],
  [
    'plain',
    cases(PLAIN, PLAIN_WRAPPERS).map(([a, value]) => [{ type: 'object', properties: { a } }, { a: value }]),
  ],
  [
    'Valibot and ArkType',
    [
      [valibot(v.pipe(v.string(), v.transform(Number))), { a: '7' }],
      [valibot(v.pipe(v.string(), v.toNumber(), v.minValue(1))), { a: '7' }],
      [valibot(v.pipe(v.string(), v.minLength(3), v.trim())), { a: ' a ' }],
      [valibot(v.pipe(v.string(), v.minLength(2))), { a: '😀' }],
      [valibot(v.pipe(v.string(), v.isoDate())), { a: '2023-02-31' }],
      [valibot(v.pipe(v.array(v.string()), v.mapItems(Number))), { a: ['7'] }],
      [
        toStandardJsonSchema(
          v.pipe(
            v.object({}),
            v.transform(() => ({ b: 1 })),
          ),
        ),
        {},
      ],
      [type({ a: 'string.numeric.parse' }), { a: '7' }],
      [type({ a: 'string >= 2' }), { a: '😀' }],
    ],
  ],
])(
  "%s results fit their published schemas, by the official clients' validators",
  async (_name, outputs) => {
    const validators = [new LegacyAjv(), new ModernAjv(), new CfWorkerJsonSchemaValidator()];
    const served = await serve(outputs);
    expect(served).toHaveLength(outputs.length);
    for (const { outputSchema, result } of served) {
      const about = JSON.stringify([outputSchema, result.content]);
      expect(result.isError, about).toBeUndefined();
      for (const validator of validators) {
        expect(
          validator.getValidator(outputSchema)(result.structuredContent).errorMessage,
          about,
        ).toBeUndefined();
      }
    }
  },
  60_000,
);

test("a library's schema publishes shape, enums and descriptions, and the server checks its bounds", async () => {
  const a = z.object({
    n: z.int().min(1).max(9).describe('Copies'),
    tags: z.array(z.string().min(3).regex(/^a/)).max(2),
    at: z.iso.datetime(),
    state: z.enum(['open', 'done']),
  });
  const [{ outputSchema, result }] = await serve([
    [a, { n: 10, tags: [], at: '2024-02-29T10:15:00Z', state: 'open' }],
  ]);
  expect(outputSchema.properties).toEqual({
    n: { type: 'integer', description: 'Copies' },
    tags: { type: 'array', items: { type: 'string' } },
    at: { type: 'string' },
    state: { type: 'string', enum: ['open', 'done'] },
  });
  expect(result.content[0].text).toMatch(/output schema refuses\. n: Too big/);
});

test('a value that only its library accepts is an error on the server', async () => {
  const [{ result }] = await serve([[valibot(v.number()), { a: Infinity }]]);
  expect(result.content[0].text).toMatch(/output schema refuses\. a: must be number/);
});
