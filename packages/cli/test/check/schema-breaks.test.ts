import fc from 'fast-check';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { schemaBreaks } from '@mcp-mount/cli/dist/check/schema-breaks.js';

const RUNS = { seed: 20_260_728, numRuns: 300 };
const SIDES = ['argument', 'output field'];
const names = fc.constantFrom('id', 'name', 'type', 'required', '__proto__', 'a.b');
const object = (properties, required = []) => ({ type: 'object', properties, required });

const { schema: anySchema } = fc.letrec((tie) => ({
  schema: fc.oneof(
    { maxDepth: 3 },
    fc.record({ type: fc.constantFrom('string', 'integer', 'number', 'boolean', 'null') }),
    fc.record({ enum: fc.uniqueArray(fc.constantFrom('a', 'b', 1, null), { minLength: 1 }) }),
    fc.constantFrom({}, { $ref: '#' }),
    tie('schema').map((items) => ({ type: 'array', items })),
    tie('schema').map((additionalProperties) => ({ type: 'object', additionalProperties })),
    fc
      .dictionary(names, tie('schema'), { maxKeys: 3 })
      .map((fields) => object(fields, Object.keys(fields).slice(1))),
    fc.record({ anyOf: fc.array(tie('schema'), { minLength: 1, maxLength: 3 }) }),
  ),
}));

const hasNoReference = (schema) => !JSON.stringify(schema).includes('$ref');

/** Each puts a schema one level down, and gives what that adds to its path. */
const anyWrapper = fc.oneof(
  fc
    .tuple(names, anySchema.filter(hasNoReference))
    .map(([name, other]) => [(inner) => object({ other, [name]: inner }), `.${name}`]),
  fc.constantFrom(
    [(items) => ({ type: 'array', items }), '[]'],
    [(inner) => ({ type: 'array', prefixItems: [{ type: 'string' }, inner] }), '[1]'],
    [(additionalProperties) => ({ type: 'object', additionalProperties }), '.*'],
    [(inner) => ({ anyOf: [inner, { type: 'null' }] }), ''],
    [(inner) => ({ allOf: [{ description: 'Words.' }, inner] }), ''],
  ),
);

const FIELDS = { status: { type: 'string', enum: ['open', 'done'] }, size: { type: 'integer' } };
const edited = (fields, required) => object({ ...FIELDS, ...fields }, required);

/** An edit of `object(FIELDS)`, the field and the change that it is found as, and on which sides. */
const EDITS = [
  [object({ status: FIELDS.status }), 'size', 'was removed', SIDES],
  [edited({ status: { type: 'string', enum: ['open'] } }), 'status', 'lost the enum value "done"', SIDES],
  [edited({ size: { type: 'string' } }), 'size', 'changed its type from integer to string', SIDES],
  [
    edited({ size: { type: ['integer', 'null'] } }),
    'size',
    'changed its type from integer to integer or null',
    [SIDES[1]],
  ],
  [
    edited({ size: { type: 'integer', enum: [1] } }),
    'size',
    'now takes only the enum values [1]',
    [SIDES[0]],
  ],
  [edited({}, ['size']), 'size', 'is now required', [SIDES[0]]],
  [edited({ more: { type: 'string' } }, ['more']), 'more', 'is now required', [SIDES[0]]],
  [edited({ more: object({ id: {} }, ['id']) }), '', '', []],
  [edited({ status: { type: 'string', enum: ['late', 'done', 'open'] } }), '', '', []],
  [edited({ status: { anyOf: ['open', 'done'].map((value) => ({ const: value })) } }), '', '', []],
  [edited({ status: { type: 'string', description: 'Any.' } }), '', '', []],
];

const copy = (value) => JSON.parse(JSON.stringify(value));

test('no schema breaks itself', () => {
  const holds = (field, side) => {
    const schema = object({ field });
    expect(schemaBreaks(copy(schema), copy(schema), side)).toEqual([]);
  };
  fc.assert(fc.property(anySchema, fc.constantFrom(...SIDES), holds), RUNS);
});

test('an edit at any depth, inline or behind a reference, is found as just what it is', () => {
  const holds = (wrappers, [after, field, change, sides], side, isReferenced) => {
    const rootOf = (inner) => object({ top: wrappers.reduceRight((schema, [wrap]) => wrap(schema), inner) });
    const now = isReferenced
      ? { ...rootOf({ $ref: '#/$defs/card' }), $defs: { card: after } }
      : rootOf(after);
    const path = `top${wrappers.map(([, step]) => step).join('')}.${field}`;
    const expected = sides.includes(side) ? [`the ${side} "${path}" ${change}`] : [];
    expect(schemaBreaks(copy(rootOf(object(FIELDS))), copy(now), side)).toEqual(expected);
  };
  const wrappers = fc.array(anyWrapper, { maxLength: 4 });
  fc.assert(
    fc.property(wrappers, fc.constantFrom(...EDITS), fc.constantFrom(...SIDES), fc.boolean(), holds),
    RUNS,
  );
});

const breaksOf = (before, now) =>
  schemaBreaks(...[before, now].map((pay) => z.toJSONSchema(z.object({ pay }))), 'argument');

test('each object of a tagged union is held against its namesake', () => {
  const card = z.object({ by: z.literal('card'), id: z.string() });
  const cash = z.object({ by: z.literal('cash'), id: z.string().optional() });
  const before = z.union([card, cash]);
  expect(breaksOf(card, before)).toEqual([]);
  expect(breaksOf(before, z.union([card.omit({ id: true }).extend({ pin: z.int() }), cash]))).toEqual([
    'the argument "pay.pin" is now required',
    'the argument "pay.id" was removed',
  ]);
  expect(breaksOf(before, card)).toContain('the argument "pay.by" lost the enum value "cash"');
});

test('a change in a recursive schema is found once', () => {
  const treeOf = (name) => {
    const tree = z.object({
      name,
      get children() {
        return z.array(tree);
      },
    });
    return tree;
  };
  expect(breaksOf(treeOf(z.string()), treeOf(z.number()))).toEqual([
    'the argument "pay.name" changed its type from string to number',
  ]);
});
