import { Type as Sinclair } from '@sinclair/typebox';
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { type } from 'arktype';
import { Schema } from 'effect';
import Type from 'typebox';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { prepareForm } from './form.js';
import { prepareInput } from './input.js';

const prepare = (schema) => prepareInput(schema, 'Tool "t"');
const check = (schema, args) => prepare(schema).check(args, true);
const plain = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const valibot = (entries) => toStandardJsonSchema(v.object(entries));
const effect = (fields) => Schema.toStandardJSONSchemaV1(Schema.toStandardSchemaV1(Schema.Struct(fields)));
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
    [
      z.discriminatedUnion('kind', [
        z.object({ kind: z.literal('a'), dryRun }),
        z.object({ kind: z.literal('b'), dry_run: dryRun }),
      ]),
      { kind: 'a', dry_run: true },
      'dry_run',
    ],
    [effect({ dryRun: Schema.optionalKey(Schema.Boolean) }), { dry_run: true }, 'dry_run'],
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

test('uniqueItems judges long items by value too', () => {
  const long = (last) => ({ list: [...Array(100).keys(), last], text: 'x'.repeat(200) });
  const schema = plain({ a: { uniqueItems: true } });
  expect(check(schema, { a: [long(1), long('1')] })).toHaveProperty('value');
  expect(check(schema, { a: [long(1), long(1)] }).problem).toBe('a: must NOT have duplicate items');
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

test.each([
  ['a zod refinement', (spy) => z.object({ a: z.array(z.int().refine(spy)) })],
  ['a Valibot check', (spy) => valibot({ a: v.array(v.pipe(v.number(), v.check(spy))) })],
  ['a Valibot transform', (spy) => valibot({ a: v.array(v.pipe(v.number(), v.transform(spy))) })],
  ['an ArkType narrow', (spy) => type({ a: type('number').narrow(spy).array() })],
])('%s runs once for each item of large arguments', async (_name, schemaOf) => {
  let calls = 0;
  await check(
    schemaOf(() => ++calls > 0),
    { a: Array(110_000).fill(1) },
  );
  expect(calls).toBe(110_000);
});

test.each([
  [100_000, 1],
  [100_001, 2],
])('in arguments of %i values, an ArkType morph runs %i times for each item', async (size, times) => {
  let calls = 0;
  const schema = type({
    a: type('number')
      .pipe(() => ++calls)
      .array(),
  });
  await check(schema, { a: Array(size - 2).fill(1) });
  expect(calls).toBe((size - 2) * times);
});

test('Valibot stops at the first problem of large arguments only', () => {
  const schema = toStandardJsonSchema(
    v.pipe(
      v.object({ a: v.array(v.string()) }),
      v.check(() => true),
    ),
  );
  expect(check(schema, { a: Array(70_000).fill(1) }).problem).toMatch(/^a\[0\]: [^;]*$/);
  expect(check(schema, { a: [1, 1] }).problem).toMatch(/^a\[0\]: .*; a\[1\]: /);
});

test('Valibot stops at the first problem in the last schema of a pipe at the root', () => {
  const unchanged = v.transform((args) => args);
  const schema = toStandardJsonSchema(
    v.pipe(v.object({ a: v.array(v.any()) }), unchanged, v.object({ a: v.array(v.string()) })),
  );
  expect(check(schema, { a: Array(70_000).fill(1) }).problem).toMatch(/^a\[0\]: [^;]*$/);
});

test('an asynchronous Valibot pipe at the root checks large arguments in parts', async () => {
  const unchanged = v.transformAsync(async (args) => args);
  const schema = toStandardJsonSchema(
    v.pipeAsync(v.object({ a: v.array(v.any()) }), unchanged, v.object({ a: v.array(v.string()) })),
  );
  expect((await check(schema, { a: Array(100_000).fill(1) })).problem).toMatch(/^more than 50000 values/);
});

test('a Valibot schema may have a lazy part that reads its input, after a transform', () => {
  const byKind = v.lazy((input) => v.object({ kind: v.literal(input.kind) }));
  const schema = valibot({ a: v.pipe(v.string(), v.parseJson(), byKind) });
  expect(check(schema, { a: '{"kind":1}' })).toEqual({ value: { a: { kind: 1 } } });
});

test('a frozen Valibot schema takes large arguments', async () => {
  const schema = toStandardJsonSchema(Object.freeze(v.object({ a: v.array(v.number()) })));
  expect((await check(schema, { a: Array(70_000).fill(1) })).value.a).toHaveLength(70_000);
});

test('every problem is looked for up to 200,000 values times fields', () => {
  // The four fields are the root, `a`, its items and `b`. The root and `a` are values too.
  const schema = z.object({ a: z.array(z.string()), b: z.string().optional() });
  expect(check(schema, { a: Array(49_998).fill(1) }).problem).toMatch(/; and 49990 more$/);
  expect(check(schema, { a: Array(49_999).fill(1) }).problem).toMatch(
    /^a\[0\]: [^;]*; a: the rest was not checked$/,
  );
});

describe('a long text', () => {
  const text = 'a,'.repeat(100_000);
  const split = (list) => list.split(',');

  test.each([
    z.object({ text: z.string().transform(split).pipe(z.array(z.int())) }),
    z.object({ text: z.preprocess(split, z.array(z.int())) }),
    valibot({ text: v.pipe(v.string(), v.transform(split), v.array(v.number())) }),
  ])('is large where its pieces are checked, in case %#', (schema) => {
    expect(check(schema, { text }).problem).toMatch(/^text\[0\]: (?!.*and \d{4,} more)/);
  });

  test('beside another transform does not widen the repair', () => {
    const limit = z.preprocess((sent) => sent ?? 0, z.number().optional());
    const schema = z.object({ text: z.string(), page: z.number(), limit });
    expect(check(schema, { text, page: '1', limit: null }).value).toEqual({ text, page: 1, limit: 0 });
  });

  test('beside another transform does not hide a problem', () => {
    const id = v.pipe(v.string(), v.transform(Number), v.number());
    expect(check(valibot({ text: v.string(), id, page: v.number() }), { text }).problem).toMatch(
      /^id: .*; page: /,
    );
  });
});

test('an Effect filter that throws is a failure of the server, and one that says no is a problem', () => {
  const isKnown = Schema.makeFilter((text) => JSON.parse(text) > 0);
  const schema = effect({ a: Schema.String.check(isKnown) });
  expect(() => check(schema, { a: '{' })).toThrow(/SyntaxError/);
  expect(check(schema, { a: '0' }).problem).toMatch(/^a: /);
});

test('a refinement that would throw for a part of large arguments does not fail them', async () => {
  const schema = type({
    a: type({ n: 'number = 1' })
      .array()
      .narrow((rows) => rows[100_000].n !== 0),
  });
  expect(await check(schema, { a: Array.from({ length: 100_001 }, () => ({})) })).toHaveProperty('value');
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

  test('tries 250,000 alternatives', () => {
    // One for the root, one for `a`, one for each item, and one more for the item that is decoded.
    const schema = plain({ a: { items: { type: 'number' } } });
    const argsOf = (length) => ({ a: Array(length).fill(1).with(0, '7') });
    expect(check(schema, argsOf(249_997)).value.a[0]).toBe(7);
    expect(check(schema, argsOf(249_998)).problem).toBe('a[0]: must be number');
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
