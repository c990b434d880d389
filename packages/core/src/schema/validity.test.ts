import { setImmediate as nextTurn } from 'node:timers/promises';
import addFormats from 'ajv-formats';
import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { compileSchema } from './compile.js';
import { prepareInput } from './input.js';
import { prepareOutput } from './output.js';
import { assertFinite, findMistake, isSureToCompile } from './validity.js';

const plain = (properties, rest = {}) => ({ type: 'object', properties, ...rest });

function isOrdinary(schema) {
  try {
    assertFinite(schema, 'It');
  } catch {
    return false;
  }
  return findMistake(schema) === undefined && isSureToCompile(schema, JSON.stringify(schema));
}

test.each([
  plain({ id: { type: 'integer', minimum: 1, example: 7 } }, { required: ['id'], $id: 'project' }),
  plain({ tags: { type: ['array', 'null'], items: { enum: ['a'] }, uniqueItems: true } }),
  plain({ name: { type: 'string', nullable: true, pattern: '^\\p{L}+$', format: 'slug' } }),
  plain(
    { a: { $ref: '#/$defs/a' } },
    { $defs: { a: { $ref: '#/$defs/b' }, b: plain({ up: { $ref: '#' } }) } },
  ),
])('schema %# can wait for its first use', (schema) => {
  expect(isOrdinary(schema)).toBe(true);
  expect(
    prepareInput(schema, 'Tool "t"').check({ id: 1 }, { lenientArguments: true, ignoreArguments: ['id'] }),
  ).toHaveProperty('value');
});

test.each([
  { enum: [] },
  { nullable: true },
  { type: 'string', formatMinimum: 'a' },
  { $ref: '#/$defs/missing' },
  { $ref: '#/properties/a' },
  { $anchor: '1' },
  { patternProperties: { '(': {} } },
  { items: 7 },
])('the mistake in %j is found at registration', (a) => {
  expect(() => prepareInput(plain({ a }), 'Tool "t"')).toThrow(/^Tool "t": the input schema /);
});

describe('unions that refer to each other with no property between', () => {
  const ref = (n) => ({ $ref: `#/$defs/m${n}` });
  const models = (count, optionsOf) =>
    Object.fromEntries(Array.from({ length: count }, (_, n) => [`m${n}`, { oneOf: optionsOf(n) }]));
  const cycle = models(100, (n) => [ref((n + 1) % 100), ref((n + 2) % 100), { const: n }]);
  const doubling = models(100, (n) => (n < 98 ? [ref(n + 1), ref(n + 2)] : [{ const: n }]));
  const Looping = z.lazy(() => z.union([Looping, z.string()]));

  test.each([
    [plain({ a: ref(0) }, { $defs: cycle }), /applies itself to one value at "#\/\$defs\/m\d+"/],
    [plain({ a: ref(0) }, { $defs: doubling }), /applies over 10000 subschemas to one value/],
    [z.object({ a: Looping }), /applies itself to one value/],
  ])('are refused at registration (%#)', (schema, message) => {
    expect(() => prepareInput(schema, 'Tool "t"')).toThrow(message);
    expect(() => prepareOutput(schema, 'Tool "t"')).toThrow(message);
  });

  test('do no harm where nothing uses them', () => {
    const { check } = prepareInput(plain({ a: {} }, { $defs: cycle }), 'Tool "t"');
    expect(check({ a: 1 }, { lenientArguments: true, ignoreArguments: [] })).toEqual({ value: { a: 1 } });
  });
});

test.each([
  [plain({ a: { maximum: 1n } }), 'maximum'],
  [((schema) => Object.assign(schema, { items: schema }))({}), 'items'],
])('schema %# is not JSON, and the error names the place', (schema, key) => {
  expect(() => prepareInput(schema, 'Tool "t"')).toThrow(`is not JSON at "${key}"`);
});

test('Ajv accepts and compiles every schema that is said to be ordinary', () => {
  const meta = new Ajv2020({ strict: false, logger: false });
  const vocabularies = Object.values(meta.schemas).map(({ schema }) => Object.keys(schema.properties ?? {}));
  const keywords = [...new Set([...vocabularies.flat(), ...Object.keys(meta.RULES.keywords)])];
  const keyword = fc.constantFrom(...keywords.filter((name) => !['id', '$schema'].includes(name)));
  const texts = ['string', 'null', '(', 'a', '#', '#/not', '#/$defs/a', '#/default'];
  const data = fc.constantFrom(...texts, 0, -1, 1.5, true, false, null, [], ['a'], ['a', 'a'], { a: ['b'] });
  const { schema } = fc.letrec((tie) => ({
    schema: fc.dictionary(keyword, tie('value'), { minKeys: 1, maxKeys: 2, noNullPrototype: true }),
    value: fc.oneof(
      { maxDepth: 2 },
      data,
      tie('schema').chain((child) => fc.constantFrom(child, [child], { a: child })),
    ),
  }));
  const ordinary = fc.sample(schema, { seed: 1, numRuns: 10_000 }).filter(isOrdinary);
  expect(ordinary.length).toBeGreaterThan(300);
  const ajv = addFormats(new Ajv2020({ strict: false, logger: false, addUsedSchema: false }));
  for (const each of ordinary) expect(() => ajv.compile(each), JSON.stringify(each)).not.toThrow();
});

test('equal schemas share a validator, which goes when its last tool does', async () => {
  const validatorOf = (name) => compileSchema(plain({ [name]: {} }), 'input', 'Tool "t"').validator();
  const kept = validatorOf('kept');
  const dropped = new WeakRef(validatorOf('dropped'));
  await nextTurn();
  globalThis.gc();
  expect(dropped.deref()).toBeUndefined();
  expect(validatorOf('kept')).toBe(kept);
});
