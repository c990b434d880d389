import { toStandardJsonSchema } from '@valibot/to-json-schema';
import Fastify from 'fastify';
import { defineRouteTool, routeTools } from 'mcp-mount/routes';
import Type from 'typebox';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import {
  clientOf,
  clientOfDocument,
  clientOfTools,
  documentOf,
  echo,
  newServer,
  object,
  STRING,
  textOf,
} from './support.js';

// Each way gives a client whose tool `it` calls one route, which answers with the request as it arrived.

async function onFastify(method, { query, body, input }) {
  const server = newServer();
  const app = Fastify();
  whenFinished(() => app.close());
  await app.register(routeTools, { server });
  const schema = { ...(query && { querystring: query }), ...(body && { body }) };
  const onRequest = async ({ raw }, reply) => echo(raw, reply.hijack().raw);
  app.route({ method, url: '/it', schema, config: { mcp: { name: 'it', input } }, onRequest, handler() {} });
  await app.ready();
  return clientOf(server);
}

const byHand = (method, schemas) =>
  clientOfTools([defineRouteTool('it', { app: echo, route: `${method} /it`, ...schemas })]);

function inDocument(
  method,
  { query, body, content = body && { 'application/json': { schema: body } }, input },
) {
  const parameters = Object.entries(query?.properties ?? {}).map(([name, schema]) => ({
    name,
    in: 'query',
    schema,
    required: query.required?.includes(name),
  }));
  const operation = { operationId: 'it', parameters, requestBody: content && { content } };
  const document = documentOf({ '/it': { [method.toLowerCase()]: operation } });
  return clientOfDocument(document, { app: echo, include: () => ({ input }) });
}

const sent = async (client, args) => (await client.callTool('it', args)).structuredContent;
const INTEGER = { type: 'integer' };

describe.each([
  ['a Fastify route', onFastify],
  ['defineRouteTool', byHand],
  ['a document', inDocument],
])('%s', (_name, describeBy) => {
  test.each([
    ['zod', z.object({ dryRun: z.boolean().default(true) })],
    ['JSON Schema', object({ dryRun: { type: 'boolean', default: true } })],
  ])("a default in the tool's own input is sent: %s", async (_library, input) => {
    expect((await sent(await describeBy('DELETE', { input }))).url).toBe('/it?dryRun=true');
    expect((await sent(await describeBy('PATCH', { input }))).body).toBe('{"dryRun":true}');
  });

  test('an empty list in the query of a write is refused, since the route would see no filter', async () => {
    const query = object({ ids: { type: 'array', items: INTEGER } });
    const client = await describeBy('DELETE', { query });
    for (const ids of [[], '[]'])
      expect(textOf(await client.callTool('it', { ids }))).toMatch(/^"ids" has an empty list/);
    expect((await sent(client, { ids: [1] })).url).toBe('/it?ids=1');
    expect((await sent(await describeBy('GET', { query }), { ids: [] })).url).toBe('/it');
  });

  test('a required field with a default is optional, and the route gets that default', async () => {
    const line = Type.Object({ sku: Type.String(), count: Type.Integer({ default: 1 }) });
    const client = await describeBy('POST', {
      query: Type.Object({ page: Type.Integer({ default: 1 }) }),
      body: Type.Object({ unit: Type.String({ default: 'kg' }), lines: Type.Array(line) }),
    });
    expect(JSON.stringify((await client.listed()).it.inputSchema)).not.toMatch(
      /"required":\[[^\]]*(page|unit|count)/,
    );
    expect(await sent(client, { lines: [{ sku: 'a' }, { sku: 'b', count: 2 }] })).toMatchObject({
      url: '/it?page=1',
      body: '{"lines":[{"sku":"a","count":1},{"sku":"b","count":2}],"unit":"kg"}',
    });
  });

  test.each([{ body: object({ note: STRING }) }, { input: z.object({ note: z.string().optional() }) }])(
    'a body whose fields are all optional is {} (%#)',
    async (schemas) => {
      expect(await sent(await describeBy('POST', schemas))).toMatchObject({
        headers: { 'content-type': 'application/json' },
        body: '{}',
      });
    },
  );

  test('a field that the route does not list is refused, at any depth', async () => {
    const user = object({ name: STRING });
    const body = object({
      name: STRING,
      owner: { allOf: [user, object({ id: { ...INTEGER, readOnly: true } })] },
      members: { type: 'array', items: { oneOf: [user, STRING] } },
      byTeam: { type: 'object', additionalProperties: user },
    });
    const client = await describeBy('PATCH', { body });
    const role = { name: 'a', role: 'admin' };
    for (const args of [role, { owner: role }, { members: [role] }, { byTeam: { a: role } }])
      expect(textOf(await client.callTool('it', args))).toMatch(/role: is not a known field.*"name"/);
    expect(textOf(await client.callTool('it', { owner: { id: 1 } }))).toContain(
      'owner.id: is not a known field',
    );
    expect(await sent(client, { name: 'a', toolCallId: '1' })).toMatchObject({
      url: '/it',
      body: '{"name":"a"}',
    });
  });

  test.each([
    [{ additionalProperties: true }],
    [{ patternProperties: { '^ro': STRING } }],
    [{ if: { required: ['owner', 'id'] }, else: { properties: { role: STRING } } }],
    [{ dependencies: { name: { properties: { role: STRING } } } }],
  ])('and is sent with %j', async (keywords) => {
    const user = { ...object({ name: STRING }), ...keywords };
    const client = await describeBy('PATCH', {
      body: { ...user, properties: { name: STRING, owner: user } },
    });
    const args = { name: 'a', role: 'admin', owner: { name: 'b', role: 'admin' } };
    expect(JSON.parse((await sent(client, args)).body)).toEqual(args);
  });

  test('a route that takes no field gets no body', async () => {
    expect((await sent(await describeBy('POST', {}))).body).toBe('');
  });

  test('a PATCH whose changes are its query refuses a null', async () => {
    const client = await describeBy('PATCH', {
      query: object({ due: { type: ['string', 'null'] }, title: STRING }),
    });
    expect(textOf(await client.callTool('it', { due: null, title: 'a' }))).toContain('"due" cannot be null');
  });

  test('a PATCH with a null that its field does not take is refused', async () => {
    const note = { type: ['string', 'null'] };
    const size = object({ width: INTEGER, note });
    const client = await describeBy('PATCH', {
      query: object({ page: INTEGER }),
      body: object({ rating: INTEGER, note, size, sizes: { type: 'array', items: size } }),
    });
    for (const [args, path] of [
      [{ rating: null }, 'rating'],
      [{ rating: 2, size: null }, 'size'],
      [{ size: { note: 'a', width: null } }, 'size.width'],
      [{ size: '{"width":null}' }, 'size.width'],
      [{ sizes: [{ width: 1 }, { width: null }] }, 'sizes[1].width'],
    ] as const) {
      expect(await client.callTool('it', args)).toMatchObject({
        isError: true,
        content: [{ text: expect.stringContaining(`"${path}" cannot be null`) }],
      });
    }
    const args = { note: null, size: { note: null } };
    expect(JSON.parse((await sent(client, { ...args, page: null, _added: null })).body)).toEqual(args);
  });
});

test.each(['application/x-www-form-urlencoded', 'multipart/form-data'])(
  'a PATCH in %s refuses a null, which it cannot write',
  async (type) => {
    const content = { [type]: { schema: object({ note: { type: ['string', 'null'] }, title: STRING }) } };
    const args = { note: null, title: 'a' };
    expect(textOf(await (await inDocument('PATCH', { content })).callTool('it', args))).toContain(
      '"note" cannot be null',
    );
    expect((await sent(await inDocument('POST', { content }), args)).body).not.toContain('note');
  },
);

test("a PATCH takes a null that the tool's own input transforms, and none in place of a default", async () => {
  const due = z.nullish(z.string()).transform((text) => text ?? 'never');
  const client = await byHand('PATCH', { input: z.object({ due, rank: z.int().default(3) }) });
  expect((await sent(client, { due: null, toolCallId: null })).body).toBe('{"due":"never","rank":3}');
  expect(textOf(await client.callTool('it', { due: 'soon', rank: null }))).toContain('"rank" cannot be null');
});

test('an empty list is refused inside a query object too, but not as a default or in a body', async () => {
  const input = z.object({ filter: z.object({ ids: z.array(z.int()).default([]) }) });
  const client = await byHand('DELETE', { input });
  expect(textOf(await client.callTool('it', { filter: { ids: [] } }))).toMatch(/^"filter" has an empty list/);
  expect((await sent(client, { filter: {} })).url).toBe('/it');
  expect((await sent(await byHand('POST', { input }), { filter: { ids: [] } })).body).toBe(
    '{"filter":{"ids":[]}}',
  );
});

test("a field of the tool's own TypeBox input is optional if it has a default", async () => {
  const page = Type.Object({ size: Type.Integer({ default: 20 }) });
  const client = await byHand('POST', {
    input: Type.Object({ q: Type.String(), n: Type.Integer({ default: 0 }), page }),
  });
  const { inputSchema } = (await client.listed()).it;
  expect([inputSchema.required, inputSchema.properties.page.required]).toEqual([['q', 'page'], undefined]);
  expect(JSON.parse((await sent(client, { q: 'a', page: {} })).body)).toEqual({
    q: 'a',
    n: 0,
    page: { size: 20 },
  });
});

test.each([onFastify, inDocument])("a PATCH gets no default of the route's own (%#)", async (describeBy) => {
  const body = Type.Object({ title: Type.String(), archived: Type.Boolean({ default: false }) });
  expect((await sent(await describeBy('PATCH', { body }), { title: 'a' })).body).toBe('{"title":"a"}');
});

test.each(['unevaluatedProperties', 'x-kubernetes-preserve-unknown-fields'])(
  '%s allows other fields',
  async (keyword) => {
    const client = await inDocument('POST', {
      body: object({ spec: { ...object({ name: STRING }), [keyword]: true } }),
    });
    expect((await sent(client, { spec: { size: 1 } })).body).toBe('{"spec":{"size":1}}');
  },
);

test('an open body does not get the bare name of fields that have a prefix', async () => {
  const body = { ...object({ id: STRING }), additionalProperties: true };
  const client = await byHand('POST', { query: object({ id: STRING }), body });
  expect(textOf(await client.callTool('it', { id: 'a' }))).toContain('Use "query_id" or "body_id"');
});

test.each([onFastify, byHand])('a query that allows other names gets them (%#)', async (describeBy) => {
  const client = await describeBy('GET', {
    query: { ...object({ q: STRING }), additionalProperties: STRING },
  });
  expect((await sent(client, { q: 'a', color: 'red' })).url).toBe('/it?q=a&color=red');
});

describe("the defaults in defineRouteTool's params, query and body", () => {
  test('are sent, at any depth and in the branch that was chosen', async () => {
    const step = z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('drop'), cascade: z.boolean().default(false) }),
      z.object({ kind: z.literal('copy'), limit: z.int().default(10) }),
    ]);
    const client = await byHand('POST', {
      route: 'POST /:branch',
      params: z.object({ branch: z.string().default('main') }),
      query: z.object({ dryRun: z.stringbool().default(true) }),
      body: z.object({ steps: z.array(step), mode: z.string().default('safe').nullable() }),
    });
    expect(await sent(client, { steps: [{ kind: 'drop' }, { kind: 'copy' }] })).toMatchObject({
      url: '/main?dryRun=true',
      body: '{"steps":[{"kind":"drop","cascade":false},{"kind":"copy","limit":10}],"mode":"safe"}',
    });
  });

  test.each([
    ['zod', (next) => z.object({ key: z.string().default(next) })],
    ['Valibot', (next) => toStandardJsonSchema(v.object({ key: v.optional(v.string(), next) }))],
  ])('are made for each call where %s has a function', async (_library, schemaOf) => {
    const client = await byHand('POST', { body: schemaOf(() => crypto.randomUUID()) });
    const keys = [await sent(client), await sent(client)].map(({ body }) => JSON.parse(body).key);
    expect(new Set(keys).size).toBe(2);
  });
});

describe('patches', () => {
  const OPERATIONS = [{ op: 'remove', path: '/rating' }];
  const patch = (...types) => inDocument('PATCH', { content: Object.fromEntries(types) });
  const jsonPatch = (schema) => ['application/json-patch+json', { schema }];
  const mergePatch = (schema) => ['application/merge-patch+json', { schema }];

  test.each([
    ['merge-patch', { rating: 1 }, [jsonPatch({ type: 'object' }), mergePatch({ type: 'object' })]],
    ['merge-patch', { rating: 1 }, [jsonPatch({ type: 'array' }), mergePatch(object({ rating: INTEGER }))]],
    ['json-patch', { body: OPERATIONS }, [mergePatch({ type: 'array' }), jsonPatch({ type: 'array' })]],
    ['json-patch', { body: OPERATIONS }, [jsonPatch({ type: 'object' })]],
  ])('%s carries %j (%#)', async (type, args, types) => {
    expect(await sent(await patch(...types), args)).toMatchObject({
      headers: { 'content-type': `application/${type}+json` },
      body: JSON.stringify(args.body ?? args),
    });
  });
});

describe('files', () => {
  const PNG = { type: 'string', contentMediaType: 'image/png' };
  const BINARY = { type: 'string', format: 'binary' };
  const NULL = { type: 'null' };
  const BASE64 = btoa('the bytes');
  const uploading = (file, encoding) =>
    inDocument('POST', { content: { 'multipart/form-data': { schema: object({ file }), encoding } } });

  test.each([
    [{ type: 'string', contentEncoding: 'binary' }, BASE64, 'application/octet-stream'],
    [{ ...BINARY, maxLength: 9 }, BASE64, 'application/octet-stream'],
    [{ anyOf: [BINARY, NULL] }, BASE64, 'application/octet-stream'],
    [{ anyOf: [PNG, NULL] }, BASE64, 'image/png'],
    [{ anyOf: [{ type: 'array', items: PNG }, NULL] }, [BASE64], 'image/png'],
    [{ oneOf: [PNG, STRING] }, BASE64, 'image/png'],
    [{}, BASE64, 'image/gif', { file: { contentType: 'image/gif' } }],
  ])('the part %j has the bytes', async (schema, file, type, encoding) => {
    const client = await uploading(schema, encoding);
    expect(JSON.stringify((await client.listed()).it.inputSchema)).toContain('in base64');
    expect((await sent(client, { file })).body).toContain(
      `filename="file"\r\nContent-Type: ${type}\r\n\r\nthe bytes\r\n`,
    );
  });

  test.each([
    [{ oneOf: [PNG, STRING] }, 'https://a.example/b.png'],
    [{ ...PNG, contentEncoding: 'base64' }, BASE64],
  ])('the part %j may be text', async (schema, file) => {
    expect((await sent(await uploading(schema), { file })).body).toContain(`name="file"\r\n\r\n${file}\r\n`);
  });

  test('null is no part', async () => {
    expect((await sent(await uploading({ anyOf: [PNG, NULL] }), { file: null })).body).not.toContain('file');
  });

  test.each([
    ['image/png', PNG, 'image/png'],
    ['*/*', PNG, 'image/png'],
    ['application/pdf', { anyOf: [BINARY, NULL] }, 'application/pdf'],
    ['application/zip', { type: 'string', contentEncoding: 'binary' }, 'application/zip'],
  ])('a whole body of %s as %j has the bytes', async (mediaType, schema, type) => {
    const client = await inDocument('PUT', { content: { [mediaType]: { schema } } });
    expect(await sent(client, { body: BASE64 })).toMatchObject({
      headers: { 'content-type': type },
      body: 'the bytes',
    });
  });

  test("zod's file is one too", async () => {
    const server = newServer();
    const app = Fastify().setValidatorCompiler(() => (value) => ({ value }));
    await app.register(routeTools, { server });
    const schema = {
      consumes: ['multipart/form-data'],
      body: z.object({ file: z.file().max(9).nullable() }),
    };
    const onRequest = async ({ raw }, reply) => echo(raw, reply.hijack().raw);
    app.post('/it', { schema, config: { mcp: { name: 'it' } }, onRequest }, () => {});
    expect((await sent(await clientOf(server), { file: BASE64 })).body).toContain('\r\n\r\nthe bytes\r\n');
  });
});
