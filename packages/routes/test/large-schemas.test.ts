import fc from 'fast-check';
import Fastify from 'fastify';
import { defineRouteTool } from 'mcp-mount/routes';
import { expect, test } from 'vitest';
import {
  clientOfDocument,
  clientOfTools,
  documentOf,
  jsonBody,
  object,
  posting,
  ref,
  STRING,
  textOf,
} from './support.js';

const namesOf = (count) => Array.from({ length: count }, (_, index) => `M${index}`);

/** Models that each refer to three others, so that all of them can be reached from any. */
function modelsOf(count, { to = ref, fields = 1 } = {}) {
  const next = (index) => to(`M${index % count}`);
  const own = Object.fromEntries(
    namesOf(fields).map((name) => [name, { ...STRING, description: 'A text. '.repeat(5) }]),
  );
  return namesOf(count).map((name, index) => [
    name,
    object({
      ...own,
      a: next(index + 1),
      b: next(index * 7 + 3),
      c: { type: 'array', items: next(index * 13 + 5) },
    }),
  ]);
}

const nested = (depth) => (depth === 0 ? { M0: 'end' } : { a: nested(depth - 1) });
const lengthOf = ({ inputSchema }) => JSON.stringify(inputSchema).length;

/** Counts how often any of the models is read. */
function counting(models) {
  const counter = { reads: 0 };
  const get = (target, key) => ((counter.reads += key === 'properties' ? 1 : 0), target[key]);
  return Object.assign(counter, { models: models.map(([name, model]) => [name, new Proxy(model, { get })]) });
}

test.each([
  [300, 10],
  [5000, 1],
])(
  '%i models of %i fields make tools of a bounded size, which take a value of any depth',
  async (count, fields) => {
    const counter = counting(modelsOf(count, { fields }));
    const paths = namesOf(20).map((name) => [
      `/${name}`,
      { post: { operationId: name, requestBody: jsonBody(ref(name)) } },
    ]);
    const client = await clientOfDocument(
      documentOf(Object.fromEntries(paths), { components: { schemas: Object.fromEntries(counter.models) } }),
    );
    const tools = Object.values(await client.listed());
    expect(tools).toHaveLength(20);
    expect(Math.max(...tools.map(lengthOf))).toBeLessThan(42_000);
    expect(counter.reads).toBeLessThan(count * 5);
    expect((await client.callTool('M0', nested(30))).structuredContent.body).toBe(JSON.stringify(nested(30)));
    expect(textOf(await client.callTool('M0', { a: { M0: {} } }))).toContain('a.M0');
  },
);

test('a field that the route does not list is refused below where the schema is cut', async () => {
  const end = object({
    name: STRING,
    rows: { type: 'array', items: { oneOf: [object({ a: STRING }), object({ b: STRING })] } },
    free: { oneOf: [object({ a: STRING }), { type: 'object' }] },
  });
  const chain = namesOf(150).map((name, index) => [name, object({ next: ref(`M${index + 1}`), end })]);
  const client = await clientOfDocument(posting(ref('M0'), { ...Object.fromEntries(chain), M150: end }));
  const below = (value, depth = 100) => (depth === 0 ? { end: value } : { next: below(value, depth - 1) });
  for (const value of [{ role: 'admin' }, { rows: [{ b: 'x' }, { role: 'admin' }] }])
    expect(textOf(await client.callTool('post', below(value)))).toMatch(/is not a known field.*"(name|b)"/);
  const args = below({ name: 'a', rows: [{ a: 'x' }, { b: 'y' }], free: { role: 'admin' } });
  expect((await client.callTool('post', args)).structuredContent.body).toBe(JSON.stringify(args));
});

test("Fastify's shared schemas are read once for all routes", async () => {
  const counter = counting(
    modelsOf(300, { to: (name) => ({ $ref: `${name}#` }) }).map(([name, model]) => [
      name,
      { $id: name, ...model },
    ]),
  );
  const app = Fastify().post('/it', ({ body }) => body);
  for (const [, model] of counter.models) app.addSchema(model);
  const tools = namesOf(20).map((name) =>
    defineRouteTool(name, { app, route: 'POST /it', body: { $ref: name } }),
  );
  expect(counter.reads).toBeLessThan(300 * 5);
  const client = await clientOfTools(tools);
  expect(lengthOf((await client.listed()).M0)).toBeLessThan(42_000);
  expect((await client.callTool('M0', nested(30))).structuredContent).toEqual(nested(30));
});

test('300 subtypes of one parent are tools of a bounded size', async () => {
  const Base = { ...object({ kind: STRING }), discriminator: { propertyName: 'kind' } };
  const subtypes = modelsOf(300).map(([name, model]) => [name, { allOf: [ref('Base'), model] }]);
  const client = await clientOfDocument(posting(ref('M0'), { Base, ...Object.fromEntries(subtypes) }));
  expect(lengthOf((await client.listed()).post)).toBeLessThan(42_000);
  expect((await client.callTool('post', nested(9))).structuredContent.body).toBe(JSON.stringify(nested(9)));
});

test('a reference to nothing fails each operation that leads to it, and no other', async () => {
  const schemas = {
    A: object({ b: ref('B') }),
    B: object({ a: ref('A'), c: ref('C'), d: ref('None') }),
    C: STRING,
  };
  const paths = ['A', 'B', 'C'].map((name) => [
    `/${name}`,
    { post: { operationId: name, requestBody: jsonBody(ref(name)) } },
  ]);
  const client = await clientOfDocument(documentOf(Object.fromEntries(paths), { components: { schemas } }));
  expect([Object.keys(await client.listed()), client.warnings.length]).toEqual([['C'], 2]);
});

test('a pointer finds a schema of any name, percent-encoded or not', async () => {
  const names = fc.string({ unit: fc.constantFrom(...Array.from('a01~/% é')), minLength: 1, maxLength: 6 });
  await fc.assert(
    fc.asyncProperty(names, fc.constantFrom(String, encodeURIComponent), async (name, encode) => {
      const segment = encode(name.replaceAll('~', '~0').replaceAll('/', '~1'));
      const client = await clientOfDocument(posting(object({ it: ref(segment) }), { [name]: STRING }));
      expect((await client.listed()).post.inputSchema.properties.it).toEqual(STRING);
    }),
    { seed: 7, numRuns: 40 },
  );
});
