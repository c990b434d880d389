import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { prepareForm } from './form.js';
import { prepareInput } from './input.js';
import { prepareOutput } from './output.js';
import { zodValidator } from './zod.js';

const DOWN = new Error('The database is down.');
const rejects = () => Promise.reject(DOWN);
const rejectsLater = () => nextTurn().then(rejects);
const throws = () => {
  throw DOWN;
};

describe.each([
  ['an input', (schema) => prepareInput(schema, 'Tool "t"')],
  ['an output', (schema) => prepareOutput(schema, 'Tool "t"')],
  ['a form', prepareForm],
])('in %s', (_name, prepare) => {
  // Vitest fails the run for an unhandled rejection.
  test.each([
    { a: z.string().refine(rejects) },
    { a: z.string().superRefine(rejects) },
    { a: z.string().transform(rejects).pipe(z.string()) },
    { a: z.string().refine(rejectsLater).refine(rejects) },
    { a: z.string().refine(rejectsLater).refine(throws) },
    { a: z.string().refine(rejectsLater), b: z.string().refine(throws) },
    { a: z.string().refine(rejects).catch('fallback') },
  ])('the failed lookup of case %# rejects the check, and nothing else', async (shape) => {
    await expect(async () => prepare(z.object(shape)).check({ a: 'a', b: 'b' })).rejects.toBe(DOWN);
    await nextTurn();
  });

  test('each refinement and transform runs once', async () => {
    const [exists, isShort, upper] = [vi.fn(async () => true), vi.fn(() => true), vi.fn(async () => 'A')];
    const a = z.string().refine(isShort).refine(exists).transform(upper).pipe(z.string());
    expect(await prepare(z.object({ a })).check({ a: 'a' })).toEqual({ value: { a: 'A' } });
    for (const spy of [exists, isShort, upper]) expect(spy).toHaveBeenCalledOnce();
  });
});

test("the rejection of a union's losing option is handled", async () => {
  const a = z.union([z.string().refine(rejectsLater), z.string()]);
  expect(await prepareInput(z.object({ a }), 'Tool "t"').check({ a: 'a' })).toEqual({ value: { a: 'a' } });
  await nextTurn();
});

describe('the asynchronous checks of large arguments', () => {
  const numbers = Array.from({ length: 60_000 }, (_, n) => n);
  const byKey = Object.fromEntries(numbers.map((n) => [`k${n}`, n]));
  const tree = (depth) => (depth === 0 ? { n: 1 } : { left: tree(depth - 1), right: tree(depth - 1) });
  const treeOf = (n) => {
    const branch = z.lazy(() => node).optional();
    const node = z.object({ n: n.optional(), left: branch, right: branch });
    return node;
  };
  const check = (a, value) =>
    prepareInput(z.object({ a, b: z.any().optional() }), 'Tool "t"').check({ a: value });

  test.each([
    ['an array', (n) => z.array(n), numbers, 60_000],
    ['nested arrays', (n) => z.array(z.array(n)), Array(40).fill(numbers.slice(0, 1500)), 60_000],
    ['a record', (n) => z.record(z.string(), n), byKey, 60_000],
    ['a catchall', (n) => z.object({ k0: n }).catchall(n), byKey, 60_000],
    ['a tree', treeOf, tree(14), 2 ** 14],
  ])('run once each in %s, and few wait at a time', async (_name, schemaOf, value, count) => {
    let [started, ended, mostWaiting] = [0, 0, 0];
    const n = z.int().refine(async () => {
      mostWaiting = Math.max(mostWaiting, ++started - ended);
      await nextTurn();
      return ++ended;
    });
    expect(JSON.stringify(await check(schemaOf(n), value))).toBe(JSON.stringify({ value: { a: value } }));
    expect(started).toBe(count);
    expect(mostWaiting).toBeLessThanOrEqual(1000);
  });

  test('name the place that is wrong, and no refinement of the whole follows', async () => {
    const ofWhole = vi.fn(() => true);
    const n = z.int().refine(async (value) => value !== 59_000, 'is unknown');
    expect((await check(z.array(n).refine(ofWhole), numbers)).problem).toMatch(/^a\[59000\]: is unknown/);
    expect((await check(z.record(z.string(), n), byKey)).problem).toMatch(/^a\.k59000: is unknown/);
    expect(ofWhole).not.toHaveBeenCalled();
  });

  test('do not start for an array that is too long, and come before the checks of the whole', async () => {
    const exists = vi.fn(async () => true);
    const list = z.array(z.int().refine(exists));
    expect((await check(list.max(10), numbers)).problem).toMatch(/^a: Too big/);
    expect(exists).not.toHaveBeenCalled();
    expect((await check(list.min(60_001), numbers)).problem).toMatch(/^a: Too small/);
  });

  test('leave the length to be judged after an overwrite that comes first', async () => {
    const list = z.array(z.int().refine(async () => true));
    const firstThree = list.overwrite((items) => items.slice(0, 3)).max(3);
    expect(await check(firstThree, numbers)).toEqual({ value: { a: [0, 1, 2] } });
  });

  test('of an earlier field do not change which option of a union wins', async () => {
    const first = z.array(z.int().refine(async () => true));
    const second = z.union([z.array(z.object({ n: z.int().default(1) })), z.unknown()]);
    const value = { first: numbers, second: Array.from({ length: 2000 }, () => ({})) };
    expect((await check(z.object({ first, second }), value)).value.a.second[0]).toEqual({ n: 1 });
  });

  test('leave each item of a tuple in its place', async () => {
    const tuple = z.tuple([z.int().transform(async () => 'first')], z.int().max(59_999));
    expect((await check(tuple, numbers)).value.a.join()).toBe(numbers.with(0, 'first').join());
    expect((await check(tuple, [...numbers, 60_000])).problem).toMatch(/^a\[60000\]: Too big/);
  });

  test('go past a key of a record that the other side of an intersection takes', async () => {
    const record = z.record(
      z.string().startsWith('k'),
      z.int().refine(async () => true),
    );
    const schema = z.object({ name: z.string() }).and(record);
    expect(Object.keys((await check(schema, { name: 'a', ...byKey })).value.a)).toHaveLength(60_001);
  });

  test('reject the check if a late one rejects', async () => {
    const n = z.int().refine((value) => (value === 59_000 ? rejects() : Promise.resolve(true)));
    await expect(check(z.array(n), numbers)).rejects.toBe(DOWN);
  });
});

test('a partial record stays partial beside a refinement, also as zod 4.2 builds it', async () => {
  const keys = z.enum(['a', 'b']);
  keys._zod.values = undefined;
  const schema = z.object({ counts: z.record(keys, z.int()) }).refine(() => true);
  expect(await zodValidator(schema).validate({ counts: { a: 1 } })).toEqual({ value: { counts: { a: 1 } } });
});

test('the guarded copy gives the verdict that zod gives', async () => {
  const Tree = z.object({
    get a() {
      return z.array(Tree).optional();
    },
  });
  const leaves = [
    z.string().min(1),
    z.coerce.number(),
    z.any(),
    z.json(),
    z.stringbool(),
    z.literal(1),
    Tree,
  ];
  const { schema } = fc.letrec((tie) => ({
    schema: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(...leaves),
      fc.tuple(tie('schema'), tie('schema')).chain(([a, b]) =>
        fc.constantFrom(
          z.array(a),
          z.tuple([a], b),
          z.object({ a, b: b.optional() }),
          z.object({ a: a.default(() => 1) }).catchall(b),
          z.record(z.string(), a),
          z.union([a, b]),
          z.lazy(() => a).nullable(),
          a.catch(0),
          a.refine(async (value) => value !== 1),
          a.transform((value) => [value]).pipe(z.array(b)),
        ),
      ),
    ),
  }));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom('', 'true', 1, null),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom('a', 'b', 'c'), tie('value'), { noNullPrototype: true }),
    ),
  }));
  await fc.assert(
    fc.asyncProperty(schema, value, fc.boolean(), async (inner, sent, isLarge) => {
      const root = inner.refine(() => true);
      const expected = await root.safeParseAsync(sent);
      const verdict = await zodValidator(root).validate(sent, isLarge);
      if (expected.success) expect(verdict).toEqual({ value: expected.data });
      else if (isLarge) expect(verdict.issues.length).toBeGreaterThan(0);
      else
        expect(verdict.issues.map(({ message }) => message).toSorted()).toEqual(
          expected.error.issues.map(({ message }) => message).toSorted(),
        );
    }),
    { seed: 1, numRuns: 1000 },
  );
});
