import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { type } from 'arktype';
import fc from 'fast-check';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import * as mini from 'zod/mini';
import { z as z3 } from 'zod/v3';
import { prepareInput } from './input.js';

function prepare(schema) {
  const input = prepareInput(schema, 'Tool "t"');
  return { ...input, check: (args) => input.check(args, { lenientArguments: true, ignoreArguments: [] }) };
}
const published = (field) => prepare(z.object({ field })).json.properties.field;
const valibot = (entries) => toStandardJsonSchema(v.object(entries));
const plain = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const string = { type: 'string' };
const number = { type: 'number' };
const DRAFT_07 = 'http://json-schema.org/draft-07/schema#';

const Tree = z.object({
  name: z.string(),
  get children() {
    return z.array(Tree).optional();
  },
});
const byId = z.object({ by: z.literal('id'), id: z.number(), note: z.string() });
const byName = z.object({ by: z.literal('name'), name: z.string(), note: z.string() });

test('without a schema, every call gets fresh, empty arguments', () => {
  const { json, check } = prepare(undefined);
  expect(json).toEqual({ type: 'object', properties: {} });
  expect(check({ ctx: 1 })).toEqual({ value: {} });
  expect(check({}).value).not.toBe(check({}).value);
});

describe('a generated schema', () => {
  test.each([
    ['zod', z.object({ q: z.string(), limit: z.number().default(10) })],
    ['valibot', valibot({ q: v.pipe(v.string(), v.trim()), limit: v.optional(v.number(), 10) })],
    ['arktype', type({ q: 'string', limit: 'number = 10' })],
  ])('from %s has no $schema and does not require a default', (_name, schema) => {
    const { json, check } = prepare(schema);
    expect(json).toEqual(plain({ q: string, limit: { ...number, default: 10 } }, { required: ['q'] }));
    expect(check(Object.freeze({ q: 'a' }))).toEqual({ value: { q: 'a', limit: 10 } });
    expect(check({ q: 1 }).problem).toMatch(/^q: .*string/);
  });

  test.each([
    ['a discriminated union', z.discriminatedUnion('by', [byId, byName])],
    ['nested unions', z.union([z.union([byId.meta({ id: 'ById' }), byId]), byName])],
    [
      'an intersection with a union',
      z.union([byId.omit({ note: true }), byName]).and(z.object({ note: z.string() }).describe('Shared')),
    ],
  ])('merges %s at the root', (_name, schema) => {
    const { json, check } = prepare(schema);
    const by = { type: 'string', enum: ['id', 'name'] };
    expect(json).toEqual(plain({ by, id: number, name: string, note: string }, { required: ['by', 'note'] }));
    expect(check({ by: 'id', name: 'Dune', note: '' }).problem).toMatch(/id: expected number/);
  });

  test('offers both types of a field on which the branches differ', () => {
    const { json } = prepare(z.union([z.object({ a: z.string() }), z.object({ a: z.number() })]));
    expect(json.properties).toEqual({ a: { anyOf: [string, number] } });
  });

  test('inlines named and reused schemas', () => {
    const name = z.string().meta({ id: 'a/Name' });
    const schema = z.object({ a: name, b: name.describe('B') }).meta({ id: 'Root' });
    expect(prepare(schema).json).toEqual(
      plain({ a: string, b: { ...string, description: 'B' } }, { required: ['a', 'b'] }),
    );
  });

  test.each([
    ['the root', Tree],
    ['a named root', Tree.meta({ id: 'Tree' })],
    ['a field', z.object({ name: z.string(), children: z.array(Tree) })],
    ['a branch of the root', z.union([Tree, z.object({ name: z.string() })])],
  ])('refers only into $defs where %s is recursive', (_name, schema) => {
    const { json } = prepare(schema);
    const refs = JSON.stringify(json).match(/(?<="\$ref":")[^"]*/g);
    expect(new Set(refs)).toEqual(new Set(Object.keys(json.$defs).map((name) => `#/$defs/${name}`)));
    expect(json).toMatchObject({ type: 'object', properties: { name: string } });
    const accepts = new Ajv2020().compile(json);
    const tree = (name) => ({ name: 'a', children: [{ name: 'b', children: [{ name }] }] });
    expect([accepts(tree('c')), accepts(tree(1))]).toEqual([true, false]);
  });

  test.each([
    [z.array(z.any()), { type: 'array', items: {} }],
    [z.tuple([z.number(), z.number()]), { items: number, maxItems: 2 }],
    [
      z.tuple([z.string(), z.number()]),
      { prefixItems: [string, number], items: { anyOf: [string, number] } },
    ],
    [z.tuple([z.string()], z.number()), { prefixItems: [string], items: number }],
    [z.tuple([]), { items: {}, maxItems: 0 }],
  ])('gives array %# an items schema', (field, expected) => {
    expect(published(field)).toEqual(expect.objectContaining(expected));
  });

  test.each([
    [z.email(), { ...string, format: 'email' }],
    [z.string().regex(/^(?=.*\d).+$/), string],
    [
      z
        .string()
        .regex(/(?<!a)b/)
        .regex(/c/),
      { ...string, allOf: [{ pattern: 'c' }] },
    ],
    [z.string().regex(/^abc$/i), string],
    [z.string().regex(new RegExp('a\\-b')), string],
    [z.string().regex(/[(?=]\(?=(?<x>a)/), { ...string, pattern: '[(?=]\\(?=(?<x>a)' }],
  ])('keeps pattern %# only if clients can use it', (field, expected) => {
    expect(published(field)).toEqual(expected);
  });

  test('takes neither field names nor values for keywords', () => {
    const data = { $ref: '#', $schema: 'x', type: 'array', pattern: '(?=a)' };
    const names = ['items', 'pattern', '$ref', '$defs', 'id', 'x-mcp-header', '__proto__'];
    const shape = Object.fromEntries(names.map((name) => [name, z.any().default(data)]));
    expect(Object.entries(prepare(z.object(shape)).json.properties)).toEqual(
      names.map((name) => [name, { default: data }]),
    );
  });

  test('accepts whatever the server accepts', () => {
    const leaves = [
      [z.string().regex(/^[a-c]+$/i), fc.constantFrom('a', 'AB')],
      [z.int(), fc.integer()],
      [z.email(), fc.constant('a@example.com')],
      [Tree, fc.constant({ name: 'a', children: [{ name: 'b' }] })],
    ];
    const { field } = fc.letrec((tie) => ({
      field: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom(...leaves),
        fc
          .tuple(tie('field'), tie('field'))
          .chain(([[a, anA], [b, aB]]) =>
            fc.constantFrom(
              [z.array(a), fc.array(anA, { maxLength: 2 })],
              [z.tuple([a, b]), fc.tuple(anA, aB)],
              [z.union([a, b.nullable()]), fc.oneof(anA, aB, fc.constant(null))],
              [z.strictObject({ a }).describe('A').and(z.strictObject({ b })), fc.record({ a: anA, b: aB })],
            ),
          ),
      ),
    }));
    const cases = fc
      .tuple(field, field)
      .chain(([[a, anA], [b, aB]]) =>
        fc.tuple(
          fc.constant(z.union([z.object({ x: a }), z.object({ x: b, y: a })])),
          fc.oneof(fc.record({ x: anA }), fc.record({ x: aB, y: anA })),
        ),
      );
    const ajv = new Ajv2020({ strict: false, validateFormats: false });
    fc.assert(
      fc.property(cases, ([schema, args]) => {
        const { json, check } = prepare(schema);
        expect(check(args).problem).toBeUndefined();
        expect(ajv.validate(json, args)).toBe(true);
      }),
      { seed: 1, numRuns: 60 },
    );
  });
});

describe('registration refuses', () => {
  test.each([
    [z.object({ a: z.array(z.object({ born: z.date().optional() })) }), /"date" at "a\[\]\.born".*z\.iso/],
    [z.object({ a: z.date().meta({ id: 'When' }) }), /"date" at "a"/],
    [z.object({ a: z.bigint().min(1n).default(1n) }), /"bigint" at "a".*z\.int/],
    [z.object({ a: z.literal(1n) }), /"bigint" at "a"/],
    [z.object({ a: z.record(z.string(), z.set(z.string())) }), /"set" at "a\.\*".*z\.array/],
    [z.object({ a: z.map(z.string(), z.string()).nullable() }), /"map" at "a".*z\.record/],
    [z.object({ a: z.instanceof(URL) }), /"custom" at "a"/],
    [z.object({ a: z.file() }), /"file" at "a"/],
    [valibot({ a: v.object({ b: v.optional(v.date()) }) }), /"date" at "a\.b"/],
    [type({ a: { b: 'Date' } }), /"date" at "a\.b"/],
    [type({ a: 'bigint' }), /"bigint" at "a"/],
    [{ query: z.string() }, /z\.object\(\{ query/],
    [plain({ query: v.string() }), /valibot schema at "query"/],
    [z.string(), /must describe an object/],
    [z.union([byId, z.string()]), /must describe an object/],
    [{ type: 'array' }, /must describe an object/],
    [{ query: string }, /must describe an object/],
    ['string', /is not a schema/],
    [z3.object({}), /zod 3/],
    [mini.object({}), /zod\/mini/],
    [v.object({}), /toStandardJsonSchema/],
    [plain({ a: { type: 'text' } }), /not valid JSON Schema.*properties\.a\.type/],
    [plain({ a: string, b: 'string' }), /properties is \{"b":"string"\}, but must be an object of schemas/],
    [plain({ a: { pattern: '(' } }), /not valid JSON Schema.*properties\.a\.pattern is "\("/],
    [
      plain({ a: { items: plain({ b: { nullable: true } }) } }),
      /properties\.a\.items\.properties\.b\.nullable is true, but must be beside a "type"/,
    ],
    [
      plain({ a: { $ref: '#/$defs/b' } }, { $defs: { b: { nullable: true, enum: [1] } } }),
      /\$defs\.b\.nullable is true/,
    ],
    [plain({ a: { enum: [] } }), /properties\.a\.enum/],
    [plain({ a: { $ref: 'https://schemas.example/a.json' } }), /Nothing is fetched/],
    [plain({}, { $schema: 'http://json-schema.org/draft-04/schema#' }), /unsupported dialect/],
  ])('schema %#', (schema, message) => {
    expect(() => prepare(schema)).toThrow(message);
    expect(() => prepare(schema)).toThrow(/^Tool "t": the input schema /);
  });
});

describe('a plain schema', () => {
  test('in 2020-12 is published verbatim and enforced', () => {
    const schema = plain(
      { to: { $ref: '#address' }, email: { ...string, format: 'email' }, by: { enum: ['post', 'email'] } },
      {
        $schema: 'https://json-schema.org/draft/2020-12/schema',
        $defs: { address: { $anchor: 'address', ...plain({ city: string }) } },
        allOf: [{ required: ['by'] }],
        if: { properties: { by: { const: 'post' } } },
        else: { required: ['email'] },
        additionalProperties: false,
        'x-unknown': 1,
      },
    );
    const { json, check } = prepare(schema);
    expect(JSON.stringify(json)).toBe(JSON.stringify(schema));
    expect(check({ by: 'post' })).toEqual({ value: { by: 'post' } });
    expect(check({ by: 'post', to: { city: 1 }, email: 'no', x: 1 }).problem).toBe(
      'x: is not a known field. The fields are "to", "email", "by"; to.city: must be string; email: must match format "email"',
    );
    expect(check({ by: 'air' }).problem).toMatch(/email: is required.*by: must be one of "post", "email"/);
  });

  test('in draft-07 is published as its equivalent', () => {
    const { json, check } = prepare(
      plain(
        {
          definitions: {
            type: 'array',
            items: [{ $ref: '#/definitions/n', maximum: 0 }],
            additionalItems: false,
          },
          first: { $ref: '#/properties/definitions/items/0' },
        },
        { $schema: DRAFT_07, definitions: { n: number }, dependencies: { first: ['definitions'] } },
      ),
    );
    expect(json).toEqual(
      plain(
        {
          definitions: { type: 'array', prefixItems: [{ $ref: '#/$defs/n' }], items: false },
          first: { $ref: '#/properties/definitions/prefixItems/0' },
        },
        { $defs: { n: number }, dependentRequired: { first: ['definitions'] } },
      ),
    );
    const sent = [{ definitions: [1], first: 1 }, { definitions: [1, 2] }, { first: 1 }];
    expect(sent.map((args) => 'value' in check(args))).toEqual([true, false, false]);
  });

  test('fills defaults into a copy, even one that does not fit its field', () => {
    const { check } = prepare(plain({ a: { ...string, default: null }, b: plain({ c: { default: 1 } }) }));
    const args = { b: {} };
    expect(check(args)).toEqual({ value: { a: null, b: { c: 1 } } });
    expect(args).toEqual({ b: {} });
  });

  test('may share its $id, and name a field like a member of every object', () => {
    const withId = (field) => prepare(plain({ constructor: field }, { $id: 'https://shop.example/s' }));
    expect(withId(string).check({})).toEqual({ value: {} });
    expect(withId(number).check({ constructor: 1 }).problem).toBeUndefined();
  });
});

describe('a problem', () => {
  test.each([
    ['zod', z.object({ tags: z.array(z.string()) })],
    ['a plain schema', plain({ tags: { type: 'array', items: string } })],
  ])('from %s stays short', async (_name, schema) => {
    const { problem } = await prepare(schema).check({ tags: Array(900).fill(1) });
    expect(problem).toMatch(/^tags\[0\]: .*string/);
    expect(problem.length).toBeLessThan(1000);
  });

  test('is found deep in a recursive union without trying every branch', () => {
    const branch = (op) => plain({ op: { const: op }, of: { $ref: '#' } });
    let args = { op: 'unknown' };
    for (let level = 0; level < 100; level++) args = { op: 'not', of: args };
    expect(prepare({ anyOf: [branch('not'), branch('all')] }).check(args).problem).toMatch(/^of\.of\./);
  });

  test('says what each option of a union expects', () => {
    const { check } = prepare(z.object({ a: z.union([z.number(), z.literal('all')]) }));
    expect(check({ a: true }).problem).toBe('a: expected number, received boolean, or expected "all"');
  });

  test('comes later from an asynchronous validator', async () => {
    const { check } = prepare(z.object({ a: z.string().refine(async () => false, 'is taken') }));
    await expect(check({ a: '' })).resolves.toEqual({ problem: 'a: is taken' });
  });
});

describe('x-mcp-header', () => {
  const header = (name, schema = string) => ({ ...schema, 'x-mcp-header': name });

  test('is found through nested properties', () => {
    const schema = z.object({ a: z.object({ b: z.int().meta({ 'x-mcp-header': 'Shard' }).optional() }) });
    expect(prepare(schema).mirrors).toEqual([{ header: 'mcp-param-shard', path: ['a', 'b'] }]);
  });

  test.each([
    ...['', 'a b', 'a\n', 'é', 7].map((name) => [plain({ a: header(name) }), /not a header name/]),
    [plain({ a: header('X'), b: header('x') }), /has the same/],
    [plain({ a: header('X', number) }), /string, integer or boolean/],
    [plain({ a: header('X', plain({})) }), /string, integer or boolean/],
    [plain({ a: { items: header('X') } }), /do not look/],
    [plain({ a: { anyOf: [header('X')] } }), /do not look/],
    [plain({ a: { $ref: '#/$defs/a' } }, { $defs: { a: header('X') } }), /do not look/],
    [header('X', plain({})), /do not look/],
  ])('is refused in case %#', (schema, message) => {
    expect(() => prepare(schema)).toThrow(message);
  });
});
