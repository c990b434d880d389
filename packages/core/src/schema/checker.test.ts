import { Type as Sinclair } from '@sinclair/typebox';
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { type } from 'arktype';
import { Schema } from 'effect';
import Type from 'typebox';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { budget } from '../protocol/budget.js';
import { prepareForm } from './form.js';
import { prepareInput } from './input.js';

const prepare = (schema) => prepareInput(schema, 'Tool "t"');
const RULES = { lenientArguments: true, ignoreArguments: [] };
const check = (schema, args, sender) => prepare(schema).check(args, RULES, sender);
const plain = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const valibot = (entries) => toStandardJsonSchema(v.object(entries));
const effect = (fields) => Schema.toStandardJSONSchemaV1(Schema.toStandardSchemaV1(Schema.Struct(fields)));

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
    expect(check(plain({ a: { type: 'integer' }, b: { type: 'number' }, c: {} }), args)).toEqual({
      value: args,
    });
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

test('uniqueItems judges long items by value too', () => {
  const long = (last) => ({ list: [...Array(100).keys(), last], text: 'x'.repeat(200) });
  const schema = plain({ a: { uniqueItems: true } });
  expect(check(schema, { a: [long(1), long('1')] })).toHaveProperty('value');
  expect(check(schema, { a: [long(1), long(1)] }).problem).toBe('a: must NOT have duplicate items');
});

describe.each([
  ['zod', z.object({ rows: z.array(z.object({ n: z.number(), extra: z.any().optional() })) })],
  ['valibot', toStandardJsonSchema(v.object({ rows: v.array(v.looseObject({ n: v.number() })) }))],
  ['a plain schema', plain({ rows: { items: plain({ n: { type: 'number' }, extra: {} }) } })],
])('large arguments for %s', (_name, schema) => {
  const rows = (row) => Array.from({ length: 3000 }, () => structuredClone(row));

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
    const args = { rows: rows({ n: 1 }).with(2900, { n: 'x' }) };
    expect((await check(schema, args)).problem).toMatch(/^rows\[2900\]\.n: /);
  });
});

test.each([
  ['a zod refinement', (spy) => z.object({ a: z.array(z.int().refine(spy)) })],
  ['a Valibot check', (spy) => valibot({ a: v.array(v.pipe(v.number(), v.check(spy))) })],
  ['a Valibot transform', (spy) => valibot({ a: v.array(v.pipe(v.number(), v.transform(spy))) })],
  ['an ArkType narrow', (spy) => type({ a: type('number').narrow(spy).array() })],
])('%s runs once for each item of large arguments', async (_name, schemaOf) => {
  let calls = 0;
  await check(
    schemaOf(() => ++calls > 0),
    { a: Array(2000).fill(1) },
  );
  expect(calls).toBe(2000);
});

describe('the gate', () => {
  // The root and `a` are values too.
  const argsOf = (values, item) => ({ a: Array(values - 2).fill(item) });

  test.each([
    ['zod', z.object({ a: z.array(z.string()) })],
    ['Valibot', valibot({ a: v.array(v.string()) })],
    ['ArkType', type({ a: 'string[]' })],
    ['Effect', effect({ a: Schema.Array(Schema.String) })],
    ['TypeBox', Type.Object({ a: Type.Array(Type.String()) })],
  ])(
    'gives the first problem of more than 1,000 values, and %s lists those of fewer',
    async (_name, schema) => {
      expect((await check(schema, argsOf(1000, 1))).problem).toMatch(/; and 990 more$/);
      expect((await check(schema, argsOf(1001, 1))).problem).toBe('a[0]: must be string');
    },
  );

  test('keeps the branches of a union at the root apart', async () => {
    const schema = z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('text'), a: z.array(z.string()) }),
      z.object({ kind: z.literal('number'), a: z.array(z.number()) }),
    ]);
    expect((await check(schema, { kind: 'text', ...argsOf(2000, 1) })).problem).toMatch(
      /^a\[0\]: must be string/,
    );
  });

  test('leaves formats, flags and refinements to the library', async () => {
    const item = z.union([z.url(), z.string().regex(/^abc$/i)]).refine((text) => text !== 'abc', 'is taken');
    const schema = z.object({ a: z.array(item) });
    for (const text of ['https://shop.example/Köln', 'ABC'])
      expect(await check(schema, argsOf(1001, text))).toHaveProperty('value');
    expect((await check(schema, argsOf(1001, 'abc'))).problem).toMatch(/^a\[0\]: is taken/);
  });
});

test('large arguments pay into the budget while they are validated, and are refused without room', async () => {
  const used = [];
  const schema = z.object({ a: z.array(z.int()).refine(async () => used.push(budget.used)) });
  const args = { a: Array(1998).fill(1) };
  await check(schema, args);
  expect([...used, budget.used]).toEqual([2000 * 1024, 0]);

  const others = budget.charge('others', budget.capacity);
  await expect(check(schema, args)).rejects.toThrow(/no room/);
  others.release();
});

test('a Valibot schema may have a lazy part that reads its input, after a transform', () => {
  const byKind = v.lazy((input) => v.object({ kind: v.literal(input.kind) }));
  const schema = valibot({ a: v.pipe(v.string(), v.parseJson(), byKind) });
  expect(check(schema, { a: '{"kind":1}' })).toEqual({ value: { a: { kind: 1 } } });
});

test('an Effect filter that throws is a failure of the server, and one that says no is a problem', () => {
  const isKnown = Schema.makeFilter((text) => JSON.parse(text) > 0);
  const schema = effect({ a: Schema.String.check(isKnown) });
  expect(() => check(schema, { a: '{' })).toThrow(/SyntaxError/);
  expect(check(schema, { a: '0' }).problem).toMatch(/^a: /);
});

describe('repair', () => {
  test('makes 4 passes', () => {
    // zod looks below a discriminator only once that is right, so each level takes a pass.
    const schemaOf = (depth) =>
      z.discriminatedUnion('kind', [
        z.object({ kind: z.literal(1), ...(depth > 1 && { below: schemaOf(depth - 1) }) }),
        z.object({ kind: z.literal(2) }),
      ]);
    const argsOf = (depth, kind) => ({ kind, ...(depth > 1 && { below: argsOf(depth - 1, kind) }) });
    expect(check(schemaOf(4), argsOf(4, '1'))).toEqual({ value: argsOf(4, 1) });
    expect(check(schemaOf(5), argsOf(5, '1')).problem).toMatch(/^(below\.){4}kind: Invalid discriminator/);
  });

  test('tries 250,000 branches', async () => {
    // One for the root, one for `a`, one for each item, and one more for the item that is decoded.
    const schema = plain({ a: { items: { type: 'number' } } });
    const argsOf = (length) => ({ a: Array(length).fill(1).with(0, '7') });
    expect((await check(schema, argsOf(249_997))).value.a[0]).toBe(7);
    expect((await check(schema, argsOf(249_998))).problem).toBe('a[0]: must be number');
  });

  test('decodes no more values than a message may have', () => {
    const schema = z.object({ a: z.array(z.int()), b: z.array(z.int()) });
    const args = { a: '[1,2,3]', b: '[4,5,6]' };
    expect(check(schema, args, { auth: null, mount: { maxValues: 9 } })).toEqual({
      value: { a: [1, 2, 3], b: [4, 5, 6] },
    });
    expect(check(schema, args, { auth: null, mount: { maxValues: 8 } }).problem).toBe(
      'b: expected array, received string',
    );
  });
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

  test.each(['callback', 'refine'])('has a refinement enforced that an earlier version calls %s', (name) => {
    const a = { type: 'integer', '~refine': [{ [name]: (n) => n > 0, message: 'is too small' }] };
    expect([1, 0].map((n) => check(plain({ a }), { a: n }).problem)).toEqual([undefined, 'a: is too small']);
  });

  test('does not take the promise of a refinement for a pass', () => {
    const a = Type.Refine(Type.String(), () => Promise.reject(new Error('Down.')));
    expect(() => check(Type.Object({ a }), { a: 'a' })).toThrow(/returned a promise/);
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

test('a plain input keeps the exclusive bound that its author wrote', () => {
  const schema = plain({ a: { type: 'integer', exclusiveMinimum: 0 } });
  expect(prepare(schema).json).toEqual(schema);
});

test('a plain input always lists its properties', () => {
  expect(prepare({ type: 'object' }).json).toEqual({ type: 'object', properties: {} });
});

test('a union of constants lists them as an enum does, and any other union keeps each problem', () => {
  const status = Type.Union([Type.Literal('new'), Type.Literal('done')]);
  const schema = Type.Object({
    a: status,
    b: Type.Array(status),
    c: Type.Union([Type.Literal('all'), Type.Integer()]),
  });
  expect(check(schema, { a: 'old', b: ['new', {}], c: 1 }).problem).toBe(
    'a: must be one of "new", "done"; b[1]: must be one of "new", "done"',
  );
  expect(check(schema, { a: 'new', b: [], c: 'x' }).problem).toMatch(/must be "all".*must be integer/);
});
