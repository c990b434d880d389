import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { Ajv } from 'ajv';
import addFormats from 'ajv-formats';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { type } from 'arktype';
import { Schema } from 'effect';
import Type from 'typebox';
import * as v from 'valibot';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { prepareOutput } from './output.js';

const prepare = (schema) => prepareOutput(schema, 'Tool "t"');
const plain = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const n = { type: 'number' };
const Nested = z.array(z.union([z.number(), z.lazy(() => Nested)]));

test.each([
  [z.object({ n: z.number().default(1) }), {}, true],
  [z.union([z.object({ a: z.string() }), z.object({ b: z.number() })]), { b: 1 }, true],
  [
    z
      .object({ a: z.string() })
      .describe('A')
      .and(z.object({ b: z.number() })),
    { a: '', b: 1 },
    true,
  ],
  [z.object({ url: z.url(), extra: z.unknown() }), { url: 'https://a.example/Köln', extra: undefined }, true],
  [z.object({ a: z.string() }).nullable(), null, false],
  [z.string().transform(Number).pipe(z.number()), '1', false],
  [z.tuple([z.string()], z.number()), ['a', 1], false],
  [Nested, [1, [[2]]], false],
  [
    { type: 'array', items: { anyOf: [{ $ref: '#/$defs/n' }, { $ref: '#' }] }, $defs: { n } },
    [1, [2]],
    false,
  ],
  [{ $id: 'https://shop.example/s', type: 'array', items: { $ref: '#/$defs/n' }, $defs: { n } }, [1], false],
])('clients accept the parsed value of schema %#', async (schema, returned, expectsObject) => {
  const { json, wrappedJson, isObject, check } = prepare(schema);
  const sent = JSON.parse(JSON.stringify((await check(returned)).value));
  expect([isObject, json.type === 'object', wrappedJson.type]).toEqual([
    expectsObject,
    expectsObject,
    'object',
  ]);
  for (const Validator of [Ajv, Ajv2020]) {
    const accepts = (described, value) =>
      addFormats(new Validator({ strict: false })).validate(described, value);
    expect(accepts(json, sent)).toBe(true);
    expect(accepts(wrappedJson, isObject ? sent : { result: sent })).toBe(true);
    expect(accepts(wrappedJson, { result: [true] })).toBe(false);
  }
});

test.each([
  [z.object({ n: z.number() }).optional(), { problem: 'expected a value, received nothing' }],
  [z.string().optional(), { problem: 'expected a value, received nothing' }],
  [z.string().nullish(), { value: null }],
  [z.unknown(), { value: null }],
])('nothing goes out as null only if published schema %# allows null', (schema, expected) => {
  expect(prepare(schema).check(undefined)).toEqual(expected);
});

const tagged = (kind, more) => plain({ kind: { const: kind }, ...more }, { required: ['kind'] });
// oxlint-disable-next-line unicorn/no-thenable
const conditional = (test, yes, no) => ({ if: test, then: yes, else: no });

test.each([
  [z.object({ n: z.number() }), { n: 1, secret: 2 }, { n: 1 }],
  [type({ n: 'number' }), { n: 1, secret: 2 }, { n: 1 }],
  [toStandardJsonSchema(v.object({ n: v.number() })), { n: 1, secret: 2 }, { n: 1 }],
  [toStandardJsonSchema(v.looseObject({ n: v.number() })), { n: 1, other: 2 }, { n: 1, other: 2 }],
  [
    Schema.toStandardJSONSchemaV1(
      Schema.toStandardSchemaV1(Schema.Struct({ n: Schema.Finite }), {
        parseOptions: { onExcessProperty: 'preserve' },
      }),
    ),
    { n: 1, secret: 2 },
    { n: 1 },
  ],
  [
    type({ a: type({ n: 'number' }).or('null').array() }),
    { a: [null, { n: 1, secret: 2 }] },
    { a: [null, { n: 1 }] },
  ],
  [
    Type.Record(Type.String(), Type.Object({ n: Type.Number() })),
    { a: { n: 1, secret: 2 } },
    { a: { n: 1 } },
  ],
  [{ anyOf: [plain({ n: { type: 'string' }, secret: n }), plain({ n })] }, { n: 1, secret: 2 }, { n: 1 }],
  [
    { anyOf: [plain({ by: tagged('admin'), secret: n }), plain({ by: tagged('user') })] },
    { by: { kind: 'user' }, secret: 2 },
    { by: { kind: 'user' } },
  ],
  [
    plain({ kind: {} }, conditional(tagged('admin'), plain({ secret: n }), {})),
    { kind: 'user', secret: 2 },
    { kind: 'user' },
  ],
  [
    plain({ kind: {} }, conditional(tagged('user'), {}, plain({ secret: n }))),
    { kind: 'user', secret: 2 },
    { kind: 'user' },
  ],
  [plain({ n }), { n: 1, secret: 2 }, { n: 1 }],
  [plain({ n }, { additionalProperties: false }), { n: 1, secret: 2 }, { n: 1 }],
  [{ items: { $ref: '#/$defs/a' }, $defs: { a: plain({ n }) } }, [{ n: 1, secret: 2 }], [{ n: 1 }]],
  [{ allOf: [plain({ n }), plain({ m: n })] }, { n: 1, m: 1, secret: 2 }, { n: 1, m: 1 }],
  [
    { oneOf: [tagged('user'), tagged('admin', { secret: n })] },
    { kind: 'user', secret: 2 },
    { kind: 'user' },
  ],
  [plain({ n }, { patternProperties: { '^x': n } }), { x1: 1, secret: 2 }, { x1: 1 }],
  [plain({ n }, { dependentSchemas: { n: plain({ m: n }) } }), { n: 1, m: 1, secret: 2 }, { n: 1, m: 1 }],
  [plain({ n }, { additionalProperties: true }), { other: { a: 1 } }, { other: { a: 1 } }],
  [{ type: 'object' }, { other: 2 }, { other: 2 }],
  [
    plain({ at: { type: 'string' }, n }),
    { at: new Date(0), n: undefined },
    { at: '1970-01-01T00:00:00.000Z' },
  ],
])('schema %# gives only what it declares', (schema, returned, expected) => {
  const before = structuredClone(returned);
  expect(prepare(schema).check(returned)).toStrictEqual({ value: expected });
  expect(returned).toEqual(before);
});

test.each([
  [z.object({ n: z.number() }), { n: '1' }, /^n: expected number/],
  [plain({ n }), { n: '1' }, /^n: must be number/],
  [plain({ n }), undefined, /received nothing/],
  [plain({ n }), { n: 1n }, /cannot be written as JSON/],
  [{ properties: { n } }, 'text', /must be object/],
])('wrong value %# is a problem', (schema, returned, problem) => {
  expect(prepare(schema).check(returned).problem).toMatch(problem);
});

test('registration names a field whose result is unknown', () => {
  expect(() => prepare(z.object({ a: z.string().transform(Number) }))).toThrow(
    /^Tool "t": the output schema .* at "a".*\.pipe\(\)/,
  );
});

test('a nullable field whose default is null is published as it is', () => {
  const a = z.object({ n: z.number() }).nullable().default(null);
  expect(prepare(z.object({ a })).json.properties.a).toEqual({
    anyOf: [expect.objectContaining({ type: 'object' }), { type: 'null' }],
    default: null,
  });
});

test.each([
  ['zod', z.object({ n: z.number().optional() })],
  ['TypeBox', Type.Object({ n: Type.Optional(Type.Number()) })],
  ['Valibot', toStandardJsonSchema(v.object({ n: v.optional(v.number()) }))],
  ['a plain record', { type: 'object', additionalProperties: n }],
])('an object that JSON would empty is no success for %s', async (_name, schema) => {
  const { check } = prepare(schema);
  for (const value of [
    new Map([['n', 1]]),
    new Set([1]),
    Response.json({ n: 1 }),
    new URLSearchParams('n=1'),
  ])
    expect((await check(value)).problem).toBe(`expected a plain object, received ${value.constructor.name}`);
  class Row {
    n = 1;
  }
  expect([await check({}), await check(new Row())]).toEqual([{ value: {} }, { value: { n: 1 } }]);
});
