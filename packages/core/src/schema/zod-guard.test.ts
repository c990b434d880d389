import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { prepareForm } from './form.js';
import { prepareInput } from './input.js';
import { prepareOutput } from './output.js';
import { zodValidator } from './zod-guard.js';

const RULES = { lenientArguments: true, ignoreArguments: [] };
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
    await expect(async () =>
      prepare(z.object(shape)).check({ a: 'a', ...(shape.b && { b: 'b' }) }, RULES),
    ).rejects.toBe(DOWN);
    await nextTurn();
  });

  test('each refinement and transform runs once', async () => {
    const [exists, isShort, upper] = [vi.fn(async () => true), vi.fn(() => true), vi.fn(async () => 'A')];
    const a = z.string().refine(isShort).refine(exists).transform(upper).pipe(z.string());
    expect(await prepare(z.object({ a })).check({ a: 'a' }, RULES)).toEqual({ value: { a: 'A' } });
    for (const spy of [exists, isShort, upper]) expect(spy).toHaveBeenCalledOnce();
  });
});

test("the rejection of a union's losing option is handled", async () => {
  const a = z.union([z.string().refine(rejectsLater), z.string()]);
  expect(await prepareInput(z.object({ a }), 'Tool "t"').check({ a: 'a' }, RULES)).toEqual({
    value: { a: 'a' },
  });
  await nextTurn();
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
    fc.asyncProperty(schema, value, async (inner, sent) => {
      const root = inner.refine(() => true);
      const expected = await root.safeParseAsync(sent);
      const verdict = await zodValidator(root)(sent);
      if (expected.success) expect(verdict).toEqual({ value: expected.data });
      else
        expect(verdict.issues.map(({ message }) => message).toSorted()).toEqual(
          expected.error.issues.map(({ message }) => message).toSorted(),
        );
    }),
    { seed: 1, numRuns: 1000 },
  );
});
