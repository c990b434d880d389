import { Type as Sinclair } from '@sinclair/typebox';
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { type } from 'arktype';
import Type from 'typebox';
import * as v from 'valibot';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { prepareForm } from './form.js';
import { prepareInput } from './input.js';

const prepare = (schema) => prepareInput(schema, 'Tool "t"');
const check = (schema, args) => prepare(schema).check(args, true);
const plain = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const dryRun = z.boolean().default(false);

describe('a key that is nearly a field', () => {
  test.each([
    [z.object({ dryRun }), { dry_run: true }, 'dry_run'],
    [z.object({ dryRun }), { 'Dry-Run': true }, 'Dry-Run'],
    [z.strictObject({ dryRun }), { dryrun: true }, 'dryrun'],
    [z.object({ dryRun }).transform((args) => ({ dry_run: args.dryRun })), { dry_run: true }, 'dry_run'],
    [
      z.object({ a: z.array(z.object({ dryRun }).nullable()) }),
      { a: [null, { dry_run: 1 }] },
      'a[1].dry_run',
    ],
    [z.object({ a: z.object({ dryRun }) }), { a: '{"dry_run":true}' }, 'a.dry_run'],
    [z.object({ dryRun, a: z.object({ dry_run: dryRun }).optional() }), { dry_run: true }, 'dry_run'],
    [toStandardJsonSchema(v.object({ dryRun: v.optional(v.boolean()) })), { dry_run: true }, 'dry_run'],
    [type({ '+': 'delete', 'dryRun?': 'boolean' }), { dry_run: true }, 'dry_run'],
    [plain({ dryRun: {} }, { additionalProperties: false }), { dry_run: true }, 'dry_run'],
  ])('is refused in case %#, and the field is named', (schema, args, path) => {
    expect(check(schema, args).problem).toContain(`${path}: is not a known field. Did you mean "dryRun"?`);
  });

  const camelCase = ({ dry_run }) => ({ dryRun: dry_run });
  test.each([
    [z.object({ dryRun }), { dryRun: true, dry_run: false }, { dryRun: true }],
    [z.object({ dryRun }), { dry: true }, { dryRun: false }],
    [z.looseObject({ dryRun }), { dry_run: true }, { dryRun: false, dry_run: true }],
    [z.preprocess(camelCase, z.object({ dryRun })), { dry_run: true }, { dryRun: true }],
    [plain({ dryRun: {} }), { dry_run: true }, { dry_run: true }],
  ])('passes in case %#, where nothing is lost', (schema, args, value) => {
    expect(check(schema, args)).toEqual({ value });
    expect(JSON.stringify(prepare(schema).json)).not.toContain('x-');
  });
});

describe('an integer that JSON may have rounded', () => {
  const id = JSON.parse('1234567890123456789');
  test.each([
    [plain({ a: { type: 'integer' } }), id],
    [plain({ a: { type: ['integer', 'string'] } }), -(2 ** 53)],
    [plain({ a: { items: { $ref: '#/$defs/id' } } }, { $defs: { id: { type: 'integer' } } }), [1, id]],
    [z.object({ a: z.int() }), id],
    [type({ a: 'number.integer' }), id],
  ])('is refused in case %#, advising a string', (schema, a) => {
    expect(check(schema, { a }).problem).toMatch(/^a(\[1\])?: is beyond 2\^53.*string/);
  });

  test('is none below 2^53, or where any number is asked for', () => {
    const args = { a: Number.MAX_SAFE_INTEGER, b: 6.02e23, c: id };
    expect(check(plain({ a: { type: 'integer' }, b: { type: 'number' } }), args)).toEqual({ value: args });
  });
});

test.each([
  [
    [
      { a: 1, b: [2] },
      { b: [2], a: 1 },
    ],
    false,
  ],
  [[0, -0], false],
  [[1, '1', [1], ['1'], { 1: 1 }, null, 'null', [], {}], true],
  [[['a', 'b'], ['a","b']], true],
])('uniqueItems judges %j by value', (a, isUnique) => {
  expect('value' in check(plain({ a: { uniqueItems: true } }), { a })).toBe(isUnique);
});

test('contains still counts its matches', () => {
  const schema = plain({ a: { contains: { type: 'string' }, minContains: 2, maxContains: 2 } });
  const lists = [
    [1, 'a'],
    [1, 'a', 2, 'b'],
    ['a', 'b', 'c'],
  ];
  expect(lists.map((a) => 'value' in check(schema, { a }))).toEqual([false, true, false]);
});

describe.each([
  ['zod', z.object({ rows: z.array(z.object({ n: z.number(), extra: z.any().optional() })) })],
  ['valibot', toStandardJsonSchema(v.object({ rows: v.array(v.looseObject({ n: v.number() })) }))],
  ['a plain schema', plain({ rows: { items: plain({ n: { type: 'number' } }) } })],
])('large arguments for %s', (_name, schema) => {
  const rows = (row) => Array.from({ length: 30_000 }, () => structuredClone(row));

  test('stay as they were sent when the handler changes its own', async () => {
    const args = { rows: rows({ n: 1, extra: {} }) };
    const { value } = await check(schema, args);
    value.rows.pop().extra.changed = true;
    expect(JSON.stringify(args)).toBe(JSON.stringify({ rows: rows({ n: 1, extra: {} }) }));
  });

  test('are repaired', async () => {
    expect((await check(schema, { rows: rows({ n: '1' }) })).value.rows.at(-1)).toEqual({ n: 1 });
  });

  test('name their one wrong place', async () => {
    const args = { rows: rows({ n: 1 }).with(29_000, { n: 'x' }) };
    expect((await check(schema, args)).problem).toMatch(/^rows\[29000\]\.n: /);
  });
});

test('a zod refinement runs once for each item of large arguments', () => {
  const isKnown = vi.fn(() => true);
  void check(z.object({ a: z.array(z.int().refine(isKnown)) }), { a: Array(100_000).fill(1) });
  expect(isKnown).toHaveBeenCalledTimes(100_000);
});

describe('TypeBox', () => {
  const even = Type.Refine(
    Type.Integer(),
    (n) => n.toFixed(0) % 2 === 0,
    (n) => `${n} is odd`,
  );

  test('has its refinements enforced, and not published', () => {
    const schema = Type.Object({ a: Type.Optional(even), b: Type.Array(even) });
    expect(prepare(schema).json).toEqual(JSON.parse(JSON.stringify(schema)));
    expect(check(schema, { a: '2', b: [4] })).toEqual({ value: { a: 2, b: [4] } });
    expect(check(schema, { b: [2, 3] }).problem).toBe('b[1]: 3 is odd');
    expect(check(schema, { b: ['x'] }).problem).toBe('b[0]: must be integer');
  });

  test('in a form is not taken for a schema with the same JSON', () => {
    expect(prepareForm(Type.Object({ a: Type.Integer() })).check({ a: 1 })).toEqual({ value: { a: 1 } });
    expect(prepareForm(Type.Object({ a: even })).check({ a: 1 }).problem).toBe('a: 1 is odd');
  });

  test.each([Type, Sinclair])('takes tuples (package %#)', (T) => {
    const schema = T.Object({ a: T.Tuple([T.String(), T.Number()]), b: T.Optional(T.Tuple([])) });
    const sent = [['x', 1], [1, 'x'], ['x'], ['x', 1, 2]];
    expect(sent.map((a) => 'value' in check(schema, { a, b: [] }))).toEqual([true, false, false, false]);
  });
});

test('a schema that can only give its JSON Schema is refused at registration', () => {
  const jsonSchema = { input: () => plain({}), output: () => plain({}) };
  expect(() => prepare({ '~standard': { version: 1, vendor: 'effect', jsonSchema } })).toThrow(
    /toStandardSchemaV1/,
  );
});

test.each([
  [z.int().positive().lt(10), { type: 'integer', minimum: 1, maximum: 9 }],
  [z.number().positive(), { type: 'number', minimum: 0 }],
])('exclusive bound %# is published as an inclusive one, and still enforced', (a, expected) => {
  expect(prepare(z.object({ a })).json.properties.a).toEqual(expected);
  expect(check(z.object({ a }), { a: 0 }).problem).toMatch(/^a: Too small/);
});

test('a plain input always lists its properties', () => {
  expect(prepare({ type: 'object' }).json).toEqual({ type: 'object', properties: {} });
});
