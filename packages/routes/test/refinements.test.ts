import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { defineRouteTool } from 'mcp-mount/routes';
import Type from 'typebox';
import * as v from 'valibot';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { deferred } from '@mcp-mount/test-support/tenants';
import { clientOf, echo, newServer, textOf } from './support.js';

const isEven = (n) => n % 2 === 0;

/** Gives a function that calls the tool, and what reached the route and `onCall`. */
async function start(schemas) {
  const urls = [];
  const outcomes = [];
  const server = newServer({ onCall: ({ outcome }) => void outcomes.push(outcome) });
  const app = (req, res) => (urls.push(req.url), echo(req, res));
  server.addTool(defineRouteTool('pay', { app, route: 'POST /accounts/:id', ...schemas }));
  const client = await clientOf(server);
  return { pay: (args, options) => client.callTool('pay', args, options), urls, outcomes };
}

const LIBRARIES = {
  zod: (name) => z.object({ [name]: z.int().refine(isEven, 'is odd') }),
  'zod, asynchronously': (name) => z.object({ [name]: z.int().refine(async (n) => isEven(n), 'is odd') }),
  Valibot: (name) =>
    toStandardJsonSchema(v.object({ [name]: v.pipe(v.number(), v.check(isEven, 'is odd')) })),
  TypeBox: (name) => Type.Object({ [name]: Type.Refine(Type.Integer(), isEven, () => 'is odd') }),
};

test.each(Object.entries(LIBRARIES))('params, query and body are refined by %s', async (_name, even) => {
  const { pay, urls, outcomes } = await start({ params: even('id'), query: even('day'), body: even('sum') });
  const good = { id: 2, day: 4, sum: 6 };
  for (const name of Object.keys(good)) {
    const result = await pay({ ...good, [name]: 1 });
    expect([result.isError, textOf(result)]).toEqual([true, `Invalid arguments for pay. ${name}: is odd`]);
  }
  expect((await pay(good)).structuredContent.body).toBe('{"sum":6}');
  expect(urls).toEqual(['/accounts/2?day=4']);
  expect(outcomes).toEqual([...Array(3).fill('invalid_arguments'), 'ok']);
});

test.each([
  ['across fields', z.object({ a: z.int(), b: z.int() }).refine(({ a, b }) => a < b), { a: 2, b: 1 }],
  ['beside a default', z.object({ a: z.int(), b: z.int().default(0) }).refine(({ a, b }) => a < b), { a: 2 }],
  ['of a body that is a list', z.array(z.int().refine(isEven)), { body: [2, 3] }],
  ['that is a pattern with a flag', z.object({ code: z.string().regex(/^[a-z]+$/i) }), { code: '1' }],
  ['that is a format', z.object({ site: z.url() }), { site: 'nowhere' }],
])('a check %s keeps the call from the route', async (_name, body, args) => {
  const { pay, urls, outcomes } = await start({ body });
  await pay({ id: '1', ...args });
  expect([urls, outcomes]).toEqual([[], ['invalid_arguments']]);
});

test('a refinement that rejects keeps the call from the route, and is masked', async () => {
  const sum = z.int().refine(() => Promise.reject(new Error('hunter2')));
  const { pay, urls, outcomes } = await start({ body: z.object({ sum }) });
  expect(textOf(await pay({ id: '1', sum: 1 }))).not.toContain('hunter2');
  expect([urls, outcomes]).toEqual([[], ['internal_error']]);
});

test('the route gets what the model sent, also for a transform or a type that JSON lacks', async () => {
  const body = z.object({ cents: z.number().transform((euros) => euros * 100), on: z.date() });
  const { pay } = await start({ body });
  const sent = { cents: 2, on: '2030-01-01' };
  expect(JSON.parse((await pay({ id: '1', ...sent })).structuredContent.body)).toEqual(sent);
});

test("a wildcard is refined under the router's name for it", async () => {
  const params = z.object({ '*': z.string().refine((path) => !path.startsWith('private/')) });
  const { pay, urls } = await start({ route: 'POST /accounts/*', params });
  for (const wildcard of ['private/1', 'public/1']) await pay({ wildcard });
  expect(urls).toEqual(['/accounts/public/1']);
});

test('a call that is cancelled during a refinement does not reach the route', async () => {
  const [controller, begun, verdict] = [new AbortController(), deferred(), deferred()];
  const body = z.object({ sum: z.int().refine((sum) => sum > 1 || (begun.resolve(), verdict)) });
  const { pay, urls, outcomes } = await start({ body });
  const late = pay({ id: 'late', sum: 1 }, { signal: controller.signal });
  await begun;
  controller.abort();
  await expect(late).rejects.toThrow('abort');
  verdict.resolve(true);
  await pay({ id: 'next', sum: 2 });
  expect([urls, outcomes]).toEqual([['/accounts/next'], ['cancelled', 'ok']]);
});

test('a schema that can only describe is refused at once, as it is for an input', async () => {
  const { validate: _validate, ...standard } = z.object({ sum: z.int() })['~standard'];
  await expect(start({ body: { '~standard': standard } })).rejects.toThrow(
    'Tool "pay": the body schema has no validate function',
  );
});
