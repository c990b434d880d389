import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { type } from 'arktype';
import fc from 'fast-check';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { prepareInput } from './input.js';

function checker(schema, isLenient = true) {
  const { check } = prepareInput(schema, 'Tool "t"');
  return (args) => check(args, { lenientArguments: isLenient, ignoreArguments: [] });
}
const asPlain = (schema) => ({ ...z.toJSONSchema(schema, { io: 'input' }) });

const Tree = z.object({
  n: z.number(),
  get more() {
    return z.array(Tree).optional();
  },
});
const Versioned = z.discriminatedUnion('v', [
  z.object({ v: z.literal(1), x: z.string() }),
  z.object({ v: z.literal(2), x: z.number() }),
]);

const Strict = z.discriminatedUnion('by', [
  z.strictObject({ by: z.literal('isbn'), isbn: z.string() }),
  z.strictObject({ by: z.literal('title'), title: z.string() }),
]);

test.each([Strict, asPlain(Strict)])(
  'null stands for a field of another branch, and for no unknown one (%#)',
  (schema) => {
    const check = checker(schema);
    expect(check({ by: 'title', title: 'Dune', isbn: null })).toEqual({
      value: { by: 'title', title: 'Dune' },
    });
    expect(check({ by: 'title', title: 'Dune', year: null }).problem).toContain('year');
  },
);

describe.each([
  ['zod', (schema) => schema],
  ['plain JSON Schema', asPlain],
])('with %s', (_name, convert) => {
  // The sibling always needs repair, so a field that is right as sent is put to the test too.
  const check = (field, sent) =>
    checker(convert(z.object({ field, n: z.number() })))({ field: sent, n: '1' });

  test.each([
    [z.number(), '-7.5', -7.5],
    [z.int(), '7', 7],
    [z.boolean(), 'false', false],
    [z.literal([1, 2]), '2', 2],
    [z.number().nullable(), '7', 7],
    [z.number().nullish(), null, null],
    [z.number().optional(), null, undefined],
    [z.number().default(10), null, 10],
    [z.string(), '7', '7'],
    [z.any(), '[1]', '[1]'],
    [z.union([z.number(), z.string()]), '7', '7'],
    [z.union([z.number(), z.literal('all')]), '7', 7],
    [z.array(z.string()), '["a"]', ['a']],
    [z.array(z.number()), '["1",2]', [1, 2]],
    [z.tuple([z.string(), z.number()]), ['1', '1'], ['1', 1]],
    [z.record(z.string(), z.boolean()), { a: 'true' }, { a: true }],
    [z.object({ a: z.number(), b: z.string().optional() }).nullable(), '{"a":"1","b":null}', { a: 1 }],
    [Tree, { n: 1, more: [{ n: '2', more: '[{"n":"3"}]' }] }, { n: 1, more: [{ n: 2, more: [{ n: 3 }] }] }],
    [Versioned, { v: '1', x: '7' }, { v: 1, x: '7' }],
    [Versioned, { v: '2', x: '7' }, { v: 2, x: 7 }],
    [z.union([z.object({ a: z.number() }), z.object({ b: z.number() })]), { b: '1' }, { b: 1 }],
    [z.union([z.array(z.number()), z.array(z.string())]), ['1'], ['1']],
  ])('case %# has one reading', (field, sent, expected) => {
    const before = structuredClone(sent);
    expect(check(field, sent)).toEqual({ value: { field: expected, n: 1 } });
    expect(sent).toEqual(before);
  });

  test.each([
    ...['many', '', ' ', '0x10', '007', 'NaN', '1e999', '9007199254740993', null].map((sent) => [
      z.number(),
      sent,
    ]),
    [z.int(), '1.5'],
    [z.boolean(), '1'],
    [z.string(), 7],
    [z.array(z.string()), 'a'],
    [z.array(z.number()), '[9007199254740993]'],
    [z.array(z.any()), '['.repeat(128) + ']'.repeat(128)],
    [
      z.union([z.object({ a: z.number(), b: z.string() }), z.object({ a: z.string(), b: z.number() })]),
      { a: '1', b: '2' },
    ],
  ])('case %# stays wrong, and alone is reported', (field, sent) => {
    const { problem } = check(field, sent);
    expect(problem).toMatch(/^field/);
    expect(problem).not.toMatch(/\bn: /);
  });

  test('a decoded text may nest up to the limit, and loses __proto__', () => {
    expect(check(z.array(z.any()), '['.repeat(127) + ']'.repeat(127)).problem).toBeUndefined();
    const { value } = check(z.array(z.any()), '[{"__proto__":{"admin":true},"a":1}]');
    expect(Object.keys(value.field[0])).toEqual(['a']);
  });

  test('any arguments get a verdict, stay as sent, and are not repaired when valid', () => {
    const fields = {
      a: z.union([z.string(), z.array(z.int())]),
      b: Tree.nullable(),
      c: Versioned,
      d: z.boolean(),
    };
    const schema = convert(z.object(fields).partial());
    const [lenient, strict] = [checker(schema), checker(schema, false)];
    const likely = fc.constantFrom('7', true, null, [1], ['1'], { n: 1 }, { n: '1' }, { v: 1, x: '1' });
    const member = fc.oneof(likely, likely.map(JSON.stringify), fc.jsonValue());
    fc.assert(
      fc.property(fc.dictionary(fc.constantFrom('a', 'b', 'c', 'd'), member, { maxKeys: 2 }), (args) => {
        const before = JSON.stringify(args);
        const [verdict, asSent] = [lenient(args), strict(args)];
        expect('value' in verdict).not.toBe('problem' in verdict);
        if ('value' in asSent) expect(verdict).toEqual(asSent);
        expect(JSON.stringify(args)).toBe(before);
      }),
      { seed: 1, numRuns: 1000 },
    );
  });
});

test.each([
  ['valibot', toStandardJsonSchema(v.object({ n: v.number(), tags: v.array(v.boolean()) }))],
  ['arktype', type({ n: 'number', tags: 'boolean[]' })],
])('repairs for %s', (_name, schema) => {
  expect(checker(schema)({ n: '7', tags: ['true'] })).toEqual({ value: { n: 7, tags: [true] } });
});

test('leaves alone what a library accepts beyond its JSON Schema', async () => {
  const words = z.preprocess((text) => text.split(' '), z.array(z.string()));
  const check = checker(z.object({ words, n: z.number() }));
  expect(await check({ words: '["a"]', n: '1' })).toEqual({ value: { words: ['["a"]'], n: 1 } });
});

test('repairs nothing when it is switched off', () => {
  expect(checker(z.object({ n: z.number() }), false)({ n: '7' })).toEqual({
    problem: 'n: expected number, received string',
  });
});
