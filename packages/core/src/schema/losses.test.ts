import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { type } from 'arktype';
import { Schema } from 'effect';
import fc from 'fast-check';
import Type from 'typebox';
import * as v from 'valibot';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { prepareInput } from './input.js';

const check = async (schema, args, ignoreArguments = []) =>
  prepareInput(schema, 'Tool "t"').check(args, { lenientArguments: true, ignoreArguments });
const problemOf = async (...given) => (await check(...given)).problem;

const plain = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const effect = (schema) => Schema.toStandardJSONSchemaV1(Schema.toStandardSchemaV1(schema));
const string = { type: 'string' };
const flag = z.boolean().optional();

const zodRow = z.object({ id: z.number(), dryRun: flag });
const valibotRow = v.object({ id: v.number(), dryRun: v.optional(v.boolean()) });
const arkRow = type({ id: 'number', 'dryRun?': 'boolean' });
const effectRow = Schema.Struct({ id: Schema.Finite, dryRun: Schema.optionalKey(Schema.Boolean) });
const boxRow = Type.Object({ id: Type.Number(), dryRun: Type.Optional(Type.Boolean()) });

describe.each([
  ['zod', z.object({ rows: z.array(zodRow.nullable()) })],
  ['strict zod', z.strictObject({ rows: z.array(zodRow.strict()) })],
  ['transformed zod', z.object({ rows: z.array(zodRow.transform((row) => row)) })],
  ['Valibot', toStandardJsonSchema(v.object({ rows: v.array(valibotRow) }))],
  ['ArkType', type({ rows: arkRow.array() })],
  ['Effect', effect(Schema.Struct({ rows: Schema.Array(effectRow) }))],
  ['TypeBox', Type.Object({ rows: Type.Array(boxRow) })],
  [
    '$ref and allOf',
    plain(
      { rows: { type: 'array', items: { allOf: [{ $ref: '#/$defs/id' }, plain({ dryRun: {} })] } } },
      { $defs: { id: plain({ id: { type: 'number' } }) } },
    ),
  ],
])('with %s', (_name, schema) => {
  test.each([
    [{ rows: [], state: 1 }, 'state: is not a known field. The fields are "rows"'],
    [{ rows: [], state: null }, 'state: is not a known field. The fields are "rows"'],
    [{ rows: [{ id: 1, role: 1 }] }, 'rows[0].role: is not a known field. The fields are "id", "dryRun"'],
    [{ rows: [{ id: 1, dry_run: true }] }, 'rows[0].dry_run: is not a known field. Did you mean "dryRun"?'],
    [{ rows: '[{"id":1,"Dry-Run":true}]' }, 'rows[0].Dry-Run: is not a known field. Did you mean "dryRun"?'],
    [{ rows: [{ id: 1, toolCallId: 'a' }] }, expect.stringMatching(/^rows\[0\]\.toolCallId: is not a known/)],
    [{ rows: [], _rows: [] }, '_rows: is not a known field. Did you mean "rows"?'],
    [{ rows: [], action: 'delete' }, expect.stringMatching(/^action: is not a known/)],
    [{ rows: [], constructor: 1 }, expect.stringMatching(/^constructor: is not a known/)],
  ])('%j is refused', async (args, problem) => {
    expect(await problemOf(schema, args)).toEqual(problem);
  });

  test.each([
    { toolCallId: 'a', sessionId: 'b', action: 'sendMessage', chatInput: 'Hello' },
    { wait_for_previous: true, task_progress: '- [ ] Order', _trace: { id: 1 } },
    { traceId: 'a' },
  ])('%j is dropped', async (added) => {
    const rows = [{ id: 1, dryRun: true }];
    expect(await check(schema, { rows, ...added }, ['traceId'])).toEqual({ value: { rows } });
  });
});

const camelCase = ({ dry_run }) => ({ id: 1, dryRun: dry_run });

test.each([
  z.looseObject({ id: z.number() }),
  z.object({ id: z.number() }).catchall(z.boolean()),
  z.object({ id: z.number() }).and(z.looseObject({})),
  z.record(z.string(), z.any()),
  toStandardJsonSchema(v.looseObject({ id: v.number() })),
  toStandardJsonSchema(v.objectWithRest({ id: v.number() }, v.boolean())),
  type({ id: 'number', '[string]': 'unknown' }),
  effect(Schema.StructWithRest(effectRow, [Schema.Record(Schema.String, Schema.Unknown)])),
  { type: 'object' },
  plain({ id: {} }, { additionalProperties: true }),
  plain({ id: {} }, { unevaluatedProperties: { type: 'boolean' } }),
  plain({ id: {} }, { patternProperties: { '^dry': {} } }),
  plain({ id: {} }, { required: ['dry_run'] }),
  plain({ id: {} }, { dependentSchemas: { id: plain({ dry_run: {} }) } }),
])('schema %# allows another key in so many words', async (schema) => {
  expect(await check(schema, { id: 1, dry_run: true })).toEqual({ value: { id: 1, dry_run: true } });
});

test('a preprocessor may read any key', async () => {
  const schema = z.preprocess(camelCase, zodRow);
  expect(await check(schema, { dry_run: true })).toEqual({ value: { id: 1, dryRun: true } });
  expect(JSON.stringify(prepareInput(schema, 'Tool "t"').json)).not.toContain('x-');
});

test('a key that a preprocessor leaves undeclared is refused', async () => {
  const decode = vi.fn(async (value) => (typeof value === 'string' ? JSON.parse(value) : value));
  const schema = z.preprocess((args) => args, z.object({ rows: z.preprocess(decode, z.array(zodRow)) }));
  expect(await check(schema, { rows: '[{"id":1}]', toolCallId: 'a' })).toEqual({
    value: { rows: [{ id: 1 }] },
  });
  expect(decode).toHaveBeenCalledOnce();
  expect(await problemOf(schema, { rows: [], all: true })).toMatch(/^all: is not a known field. The fields/);
  for (const rows of [[{ id: 1, dry_run: true }], '[{"id":1,"dry_run":true}]']) {
    expect(await problemOf(schema, { rows })).toBe(
      'rows[0].dry_run: is not a known field. Did you mean "dryRun"?',
    );
  }
});

test.each([
  [z.object({}), { a: 1 }, 'a: is not a known field. Leave it out'],
  [z.record(z.string(), zodRow), { a: { id: 1, b: 1 } }, /^a\.b: is not a known/],
  [z.object({ a: z.tuple([z.any(), zodRow]) }), { a: [{ b: 1 }, { id: 1, b: 1 }] }, /^a\[1\]\.b: [^;]*$/],
  [plain({ a: { $ref: '#' } }), { a: { a: { b: 1 } } }, /^a\.a\.b: is not a known/],
  [plain({ a: {} }), { b: 1, c: 1 }, 'b: is not a known field. The fields are "a"; c: is not a known field'],
  [zodRow, { ident: 1 }, /^ident: is not a known field.*; id: expected number/],
])('the keys of case %# are refused', async (schema, args, problem) => {
  expect(await problemOf(schema, args)).toMatch(problem);
});

test('a declared key that a client also adds is an argument', async () => {
  const args = { toolCallId: 'a', action: 'delete', _id: 1 };
  expect(await check(plain({ action: string, _id: {} }), args)).toEqual({
    value: { action: 'delete', _id: 1 },
  });
});

test('an ignored key is refused only in the place of a field that it resembles', async () => {
  const schema = plain({ session_id: string });
  expect(await problemOf(schema, { sessionId: 'a' }, ['sessionId'])).toContain('Did you mean "session_id"?');
  expect(await check(schema, { sessionId: 'a', session_id: 'b' }, ['sessionId'])).toEqual({
    value: { session_id: 'b' },
  });
});

describe('in a union', () => {
  const tagged = z.discriminatedUnion('kind', [
    z.object({ kind: z.literal('purge'), dryRun: flag }),
    z.object({ kind: z.literal('delete'), id: z.number() }),
  ]);

  test.each([tagged, { ...z.toJSONSchema(tagged, { io: 'input' }) }])(
    'a key of another branch is refused, unless it is null (%#)',
    async (schema) => {
      for (const id of [1, '1']) {
        expect(await problemOf(schema, { kind: 'delete', id, dryRun: true })).toBe(
          'dryRun: does not go with the other values as they are. The fields are "kind", "id"',
        );
      }
      const value = { kind: 'delete', id: 1 };
      expect(await check(schema, { ...value, dryRun: null })).toEqual({ value });
      expect(await problemOf(schema, { kind: 'other', id: 1 })).toMatch(/^kind: /);
    },
  );

  test('a library takes the keys of one option, and JSON Schema those of all that fit', async () => {
    const either = z.union([z.object({ email: z.string() }), z.object({ phone: z.string() })]);
    const args = { email: 'a', phone: 'b' };
    expect(await problemOf(either, args)).toMatch(/^phone: does not go with/);
    expect(await check({ ...z.toJSONSchema(either, { io: 'input' }) }, args)).toEqual({ value: args });
  });

  test('a field is declared by the condition that holds', async () => {
    const schema = plain(
      { by: string },
      JSON.parse(`{
      "if": { "properties": { "by": { "const": "post" } } },
      "then": { "properties": { "street": { "type": "string" } } },
      "else": { "properties": { "email": { "type": "string" } } }
    }`),
    );
    expect(await check(schema, { by: 'post', street: 'a' })).toHaveProperty('value');
    expect(await problemOf(schema, { by: 'post', street: 1 })).toMatch(/^street: must be string/);
    expect(await problemOf(schema, { by: 'post', email: 'a' })).toMatch(/^email: is not a known/);
  });

  test('fields stay declared where many unions are intersected', async () => {
    const allOf = Array.from({ length: 10 }, (_, n) => ({
      anyOf: [plain({ [`a${n}`]: {} }), plain({ [`b${n}`]: {} })],
    }));
    expect(await check({ allOf }, { a0: 1, b9: 1 })).toHaveProperty('value');
    expect(await problemOf({ allOf }, { a0: 1, c: 1 })).toMatch(/^c: is not a known/);
  });
});

test('valid arguments arrive whole, and a key added to any of their objects is named', async () => {
  const { pair } = fc.letrec((tie) => ({
    pair: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom([z.string(), 'a'], [z.int().nullable(), null]),
      fc
        .tuple(tie('pair'), tie('pair'))
        .chain(([[a, x], [b, y]]) =>
          fc.constantFrom(
            [z.array(a), [x, x]],
            [z.tuple([a, b]), [x, y]],
            [z.object({ a, b: b.optional() }), { a: x }],
            [z.object({ a }).describe('A').and(z.object({ b })), { a: x, b: y }],
            [z.union([z.object({ c: a }), z.object({ d: b })]), { d: y }],
            [
              z.union([z.object({ k: z.literal(1), a }), z.object({ k: z.literal(2), a: b })]),
              { k: 2, a: y },
            ],
          ),
        ),
    ),
  }));
  const objectsIn = (value) =>
    typeof value === 'object' && value !== null
      ? [...(Array.isArray(value) ? [] : [value]), ...Object.values(value).flatMap(objectsIn)]
      : [];
  await fc.assert(
    fc.asyncProperty(pair, fc.nat(), fc.boolean(), async ([field, value], at, isPlain) => {
      const own = z.object({ field });
      const schema = isPlain ? { ...z.toJSONSchema(own, { io: 'input' }) } : own;
      const args = JSON.parse(JSON.stringify({ field: value }));
      expect(await check(schema, args)).toEqual({ value: args });
      const objects = objectsIn(args);
      objects[at % objects.length].stray = 1;
      expect(await problemOf(schema, args)).toContain('stray: is not a known field');
    }),
    { seed: 1, numRuns: 150 },
  );
});
