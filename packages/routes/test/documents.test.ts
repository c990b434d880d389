import { openApiTools } from 'mcp-mount/routes';
import { describe, expect, test } from 'vitest';
import {
  clientOfDocument,
  documentOf,
  echo,
  jsonBody,
  listen,
  object,
  posting,
  ref,
  STRING,
  textOf,
} from './support.js';

const INT64 = { type: 'integer', format: 'int64' };
const BIG = '9007199254740993';
const namesOf = async (document, options) =>
  (await openApiTools({ document, app: echo, include: () => true, ...options })).map(({ name }) => name);

describe('choosing and naming', () => {
  const document = documentOf({
    '/a/{id}': { get: { operationId: 'a/get', tags: ['a'], summary: 'Get' }, delete: { deprecated: true } },
  });

  test('include sees each operation, and may give options', async () => {
    const seen = [];
    const include = (operation) =>
      seen.push(operation) === 1 && { name: 'read', title: 'Read', maxResultChars: 5 };
    const client = await clientOfDocument(document, { app: echo, include });
    expect(seen).toEqual([
      { id: 'a/get', method: 'GET', path: '/a/{id}', tags: ['a'], deprecated: false },
      { id: 'delete_a_id', method: 'DELETE', path: '/a/{id}', tags: [], deprecated: true },
    ]);
    expect((await client.listTools()).tools).toMatchObject([
      { name: 'read', title: 'Read', description: 'Get' },
    ]);
    expect(textOf(await client.callTool('read', { id: '1' }))).toContain('after 5 characters');
  });

  test.each([
    [{ include: undefined }, 'give include'],
    [{ include: async () => false }, 'not with a promise'],
    [{ include: () => ({ name: 'same' }) }, 'two operations the name "same"'],
    [{ include: () => ({ scope: [] }) }, 'no option "scope"'],
    [{ app: undefined }, 'either app'],
    [{ baseUrl: 'http://127.0.0.1' }, 'either app'],
    [{ app: undefined, baseUrl: 'localhost:3000' }, 'http or https URL'],
    [{ document: { openapi: '4.0.0' } }, 'has the version "4.0.0"'],
    [{ document: {} }, 'has no "openapi" or "swagger" field'],
    [{ document: 'http://127.0.0.1/openapi.json' }, 'nothing is fetched'],
  ])('refuses %o', async (options, message) => {
    await expect(namesOf(document, options)).rejects.toThrow(message);
  });

  test('a name of more than 64 characters ends in a fingerprint', async () => {
    const entries = [64, 65].map((length) => [`/${length}`, { get: { operationId: 'x'.repeat(length) } }]);
    expect(await namesOf(documentOf(Object.fromEntries(entries)))).toEqual([
      'x'.repeat(64),
      expect.stringMatching(/^x{57}_[\w-]{6}$/),
    ]);
  });

  test('names are valid and unique, and depend neither on the order nor on what is included', async () => {
    const ids = [
      'a.b',
      'a/b',
      'a_b',
      'same',
      'same',
      `${'x'.repeat(70)}1`,
      `${'x'.repeat(70)}2`,
      'x'.repeat(64),
      'créer',
      '一覧',
    ];
    const entries = ids.map((operationId, index) => [`/p${index}`, { get: { operationId } }]);
    const names = await namesOf(documentOf(Object.fromEntries(entries)));
    expect(new Set(names).size).toBe(ids.length);
    for (const name of names) expect(name).toMatch(/^[\w-]{1,64}$/);
    expect([names[2], ...names.slice(7)]).toEqual(['a_b', 'x'.repeat(64), 'creer', 'get_p9']);
    expect(await namesOf(documentOf(Object.fromEntries(entries.toReversed())))).toEqual(names.toReversed());
    expect(
      await namesOf(documentOf(Object.fromEntries(entries)), { include: ({ id }) => id === 'a/b' }),
    ).toEqual([names[1]]);
  });
});

test('servers and external references are never used, and an operation that needs one fails alone', async () => {
  let requests = 0;
  const url = await listen((_req, res) => res.end(String(++requests)));
  const post = (schema) => ({ post: { requestBody: jsonBody(schema) } });
  const paths = {
    '/url': post({ $ref: `${url}/schema.json` }),
    '/file': post({ $ref: './schema.json#/a' }),
    '/dangling': post(ref('None')),
    '/loop': post(ref('Loop')),
    '/item': { $ref: `${url}/item.json` },
    '/style': { get: { parameters: [{ name: 'a', in: 'query', style: 'label' }] } },
    fine: { get: { servers: [{ url }], responses: { 200: { $ref: `${url}/reply.json` } } } },
  };
  const document = documentOf(paths, { servers: [{ url }], components: { schemas: { Loop: ref('Loop') } } });
  const client = await clientOfDocument(document, { baseUrl: `${await listen(echo)}/v1/`, prefix: '/api' });
  expect(client.warnings).toEqual([
    expect.stringMatching(/^\/item is not a tool: .*Nothing is fetched/),
    expect.stringMatching(/^POST \/url \(post_url\) is not a tool: .*Nothing is fetched/),
    expect.stringMatching(/^POST \/file .*Nothing is fetched/),
    expect.stringMatching(/^POST \/dangling .*points to nothing/),
    expect.stringMatching(/^POST \/loop .*refers to itself/),
    expect.stringMatching(/^GET \/style .*"label" cannot be used in a query/),
  ]);
  expect(Object.keys(await client.listed())).toEqual(['get_fine']);
  expect((await client.callTool('get_fine')).structuredContent.url).toBe('/v1/api/fine');
  expect(requests).toBe(0);
});

test('a header or a cookie is no argument, and a required one is named', async () => {
  const parameters = [
    { name: 'X-Tenant', in: 'header', required: true, schema: STRING },
    { name: 'sid', in: 'cookie', schema: STRING },
  ];
  const client = await clientOfDocument(documentOf({ '/it': { parameters, get: {} } }));
  expect(client.warnings).toEqual([expect.stringMatching(/X-Tenant.*headers option/)]);
  expect((await client.listed()).get_it.inputSchema.properties).toEqual({});
  expect(await client.callTool('get_it', { 'X-Tenant': 'a', sid: 'b' })).toMatchObject({ isError: true });
  const { url, headers } = (await client.callTool('get_it')).structuredContent;
  expect([url, ...Object.keys(headers).sort()]).toEqual(['/it', 'accept', 'host', 'user-agent']);
});

test('over HTTP, an operation whose required header nothing sets is no tool', async () => {
  const parameters = [{ name: 'X-Tenant', in: 'header', required: true, schema: STRING }];
  const [document, baseUrl] = [documentOf({ '/it': { parameters, get: {} } }), await listen(echo)];
  const lacking = await clientOfDocument(document, { baseUrl });
  expect(lacking.warnings).toEqual([expect.stringMatching(/is not a tool: .*X-Tenant.*headers option/)]);
  expect(await lacking.listed()).toEqual({});
  const mended = await clientOfDocument(document, { baseUrl, headers: () => ({ 'x-tenant': 'acme' }) });
  expect((await mended.callTool('get_it')).structuredContent.headers['x-tenant']).toBe('acme');
});

describe('schemas', () => {
  const inputOf = async (...args) =>
    (await (await clientOfDocument(posting(...args))).listed()).post.inputSchema;

  test('a default is described, and not sent, at any depth', async () => {
    const archived = { type: 'boolean', default: true, description: 'Hides it' };
    const document = posting(object({ archived, lines: { type: 'array', items: object({ archived }) } }));
    document.paths['/it'].parameters = [
      { name: 'page', in: 'query', schema: { type: 'integer', default: 1 } },
    ];
    const client = await clientOfDocument(document);
    expect((await client.listed()).post.inputSchema.properties.archived).toEqual({
      type: 'boolean',
      description: 'Hides it. Default: true.',
    });
    expect((await client.callTool('post', { lines: [{}] })).structuredContent).toMatchObject({
      url: '/it',
      body: '{"lines":[{}]}',
    });
  });

  test('readOnly fields are not asked for, at any depth or in any part', async () => {
    const schemas = {
      Id: { type: 'integer', readOnly: true },
      Base: object({ id: ref('Id'), name: STRING }),
      Named: { allOf: [ref('Base'), { required: ['id', 'name'] }] },
    };
    const client = await clientOfDocument(
      posting({ allOf: [ref('Named'), object({ owner: ref('Named') })] }, schemas),
    );
    expect(JSON.stringify((await client.listed()).post.inputSchema)).not.toContain('"id"');
    const { body } = (await client.callTool('post', { name: 'a', owner: { name: 'b' } })).structuredContent;
    expect(JSON.parse(body)).toEqual({ name: 'a', owner: { name: 'b' } });
  });

  test('a parameter is asked for even if it shares the schema of a readOnly field', async () => {
    const id = { type: 'integer', readOnly: true };
    const put = {
      parameters: [{ name: 'id', in: 'path', schema: id }],
      requestBody: jsonBody(object({ id })),
    };
    const client = await clientOfDocument(documentOf({ '/{id}': { put } }));
    expect((await client.listed()).put_id.inputSchema).toEqual(object({ id: { type: 'integer' } }, ['id']));
  });

  test("OpenAPI 3.0's own keywords become JSON Schema, and what is malformed is left out", async () => {
    const properties = {
      a: { type: 'string', nullable: true, enum: ['x', 1], xml: {}, 'x-mcp-header': 'A' },
      b: {
        type: 'integer',
        minimum: 0,
        exclusiveMinimum: true,
        required: true,
        maximum: '9',
        multipleOf: 'n/a',
      },
      c: { allOf: [ref('Word')], nullable: true },
      d: { type: 'string', pattern: '\\p{Nope}', example: 'hi' },
      e: { type: 'array' },
      default: { ...ref('Word'), description: 'Own' },
    };
    expect(
      (await inputOf(object(properties), { Word: { type: 'string', description: 'Shared' } })).properties,
    ).toEqual({
      a: { type: ['string', 'null'], enum: ['x', '1', null] },
      b: { type: 'integer', minimum: 1, maximum: 9 },
      c: { anyOf: [{ type: 'string', description: 'Shared' }, { type: 'null' }] },
      d: { type: 'string', examples: ['hi'] },
      e: { type: 'array', items: {} },
      default: { type: 'string', description: 'Own' },
    });
  });

  test('a union of objects gives the fields of all its branches', async () => {
    const schemas = {
      Pet: { ...object({ kind: STRING }, ['kind']), oneOf: [ref('Cat'), ref('Dog')] },
      Cat: { allOf: [ref('Pet'), object({ lives: { type: 'integer' } }, ['lives'])] },
      Dog: { allOf: [ref('Pet'), object({ barks: { type: 'boolean' } })] },
    };
    const input = await inputOf(ref('Pet'), schemas);
    expect([Object.keys(input.properties), input.required]).toEqual([['kind', 'lives', 'barks'], ['kind']]);
    expect(Object.keys((await inputOf(ref('Cat'), schemas)).properties)).toEqual(['lives', 'kind']);
    const nested = await clientOfDocument(posting(object({ pet: ref('Pet') }), schemas));
    const args = { pet: { kind: 'cat', lives: 9 } };
    expect((await nested.callTool('post', args)).structuredContent.body).toBe(JSON.stringify(args));
  });

  test('a union that is a branch of itself can be validated', async () => {
    const client = await clientOfDocument(
      posting(object({ it: ref('It') }), { It: { anyOf: [ref('It'), STRING] } }),
    );
    expect((await client.callTool('post', { it: 'a' })).structuredContent.body).toBe('{"it":"a"}');
  });

  test.each([2, 99])(
    '100 models that are each one of the next %i, in a cycle, can be called',
    async (next) => {
      const optionsOf = (n) => [
        ...Array.from({ length: next }, (_, step) => ref(`M${(n + step + 1) % 100}`)),
        object({ [`field${n}`]: STRING }),
      ];
      const schemas = Object.fromEntries(
        Array.from({ length: 100 }, (_, n) => [`M${n}`, { oneOf: optionsOf(n) }]),
      );
      const client = await clientOfDocument(posting(object({ it: ref('M0') }), schemas));
      for (const it of [{ field0: 'a' }, { field70: 'a' }]) {
        expect((await client.callTool('post', { it })).structuredContent.body).toBe(JSON.stringify({ it }));
      }
    },
  );

  test('an optional body is not sent unless a field of it is given', async () => {
    const document = posting(object({ name: STRING }, ['name']));
    delete document.paths['/it'].post.requestBody.required;
    expect((await (await clientOfDocument(document)).callTool('post')).structuredContent.body).toBe('');
  });

  test.each(['references', 'shared objects', 'unions'])(
    '40 levels that each use the next twice stay small: %s',
    async (kind) => {
      const schemas = { L40: object({ end: STRING }) };
      for (let level = 39; level >= 0; level--) {
        const next = () => (kind === 'shared objects' ? schemas[`L${level + 1}`] : ref(`L${level + 1}`));
        schemas[`L${level}`] =
          kind === 'unions' ? { oneOf: [next(), next()] } : object({ left: next(), right: next() });
      }
      const client = await clientOfDocument(posting(ref('L0'), schemas));
      expect(JSON.stringify((await client.listed()).post).length).toBeLessThan(20_000);
      const args = kind === 'unions' ? { end: 'x' } : { left: { right: {} } };
      expect((await client.callTool('post', args)).structuredContent.body).toBe(JSON.stringify(args));
    },
  );

  test('a document whose references were already resolved into cycles works, and is not changed', async () => {
    const node = Object.freeze({
      type: 'object',
      properties: { name: Object.freeze({ type: 'string', default: 'x' }) },
    });
    node.properties.parent = node;
    const client = await clientOfDocument(posting(node));
    expect((await client.callTool('post', { parent: { parent: {} } })).structuredContent.body).toBe(
      '{"parent":{"parent":{}}}',
    );
    expect(textOf(await client.callTool('post', { parent: { parent: { name: {} } } }))).toContain(
      'parent.parent.name',
    );
  });

  test.each([
    ['a pattern between slashes', { type: 'string', pattern: '/^a+$/' }, 'aa', '"aa"'],
    ['a pattern with flags', { type: 'string', pattern: '/^a+$/i' }, 'AA', '"AA"'],
    ['int-or-string', { type: 'string', format: 'int-or-string' }, 8080, '8080'],
    ['int-or-string', { type: 'string', format: 'int-or-string' }, '80', '"80"'],
    ['x-kubernetes-int-or-string', { type: 'string', 'x-kubernetes-int-or-string': true }, 1, '1'],
    ['an int64', INT64, BIG, BIG],
    ['a small int64', INT64, '-7', '-7'],
    [
      'a list of int64',
      { type: 'array', items: { anyOf: [INT64, { type: 'null' }] } },
      [BIG, 1],
      `[${BIG},1]`,
    ],
    ['a tuple of int64', { type: 'array', prefixItems: [INT64] }, [BIG], `[${BIG}]`],
    ['a map of int64', { additionalProperties: INT64 }, { a: BIG }, `{"a":${BIG}}`],
    ['an int64 that the API takes as text', { type: 'string', format: 'int64' }, BIG, `"${BIG}"`],
    ['an int64 or text', { oneOf: [INT64, STRING] }, BIG, `"${BIG}"`],
  ])('%s is sent', async (_name, it, value, json) => {
    const client = await clientOfDocument(posting(object({ it })));
    expect((await client.callTool('post', { it: value })).structuredContent.body).toBe(`{"it":${json}}`);
  });

  test('an int64 in a URL keeps its digits, and one that JSON has rounded is refused', async () => {
    const parameters = ['path', 'query'].map((place) => ({ name: place, in: place, schema: INT64 }));
    const client = await clientOfDocument(
      documentOf({ '/{path}': { get: { operationId: 'get', parameters } } }),
    );
    expect((await client.callTool('get', { path: BIG, query: BIG })).structuredContent.url).toBe(
      `/${BIG}?query=${BIG}`,
    );
    for (const path of [Number(BIG), '1e3'])
      expect((await client.callTool('get', { path })).isError).toBe(true);
  });
});

describe('a discriminator whose subtypes name their parent', () => {
  const subtypes = (to) => ({
    Cat: { allOf: [to('Pet'), object({ lives: { type: 'integer' } }, ['lives'])] },
    Lion: { allOf: [to('Cat'), object({ pride: STRING })] },
    Dog: { allOf: [to('Pet')], ...object({ chip: INT64 }) },
  });
  const pet = (discriminator) => ({ ...object({ kind: STRING }, ['kind']), discriminator });
  const inOpenApi2 = (schema) => ({
    swagger: '2.0',
    paths: { '/it': { post: { operationId: 'post', parameters: [{ in: 'body', required: true, schema }] } } },
    definitions: { Pet: pet('kind'), ...subtypes((name) => ({ $ref: `#/definitions/${name}` })) },
  });
  const mapping = { cat: '#/components/schemas/Cat', dog: 'Dog' };
  const schemas = { Pet: pet({ propertyName: 'kind', mapping }), ...subtypes(ref) };

  test.each([
    ['OpenAPI 3', posting(ref('Pet'), schemas), '"cat", "dog", "Lion"'],
    ['OpenAPI 2', inOpenApi2({ $ref: '#/definitions/Pet' }), '"Cat", "Lion", "Dog"'],
  ])('their fields are listed and sent in %s', async (_name, document, tags) => {
    const client = await clientOfDocument(document);
    const { properties, required } = (await client.listed()).post.inputSchema;
    expect([Object.keys(properties).toSorted(), required]).toEqual([
      ['chip', 'kind', 'lives', 'pride'],
      ['kind'],
    ]);
    expect(properties.kind).toEqual({ type: 'string', description: `Names the subtype: ${tags}.` });
    const args = { kind: 'Lion', lives: 9, pride: 'a' };
    expect((await client.callTool('post', args)).structuredContent.body).toBe(JSON.stringify(args));
  });

  test('so they are in a list', async () => {
    const client = await clientOfDocument(
      posting(object({ pets: { type: 'array', items: ref('Pet') } }), schemas),
    );
    const pets = [{ kind: 'cat', lives: 9 }, { kind: 'Pet' }, { kind: 'dog', chip: BIG }];
    expect((await client.callTool('post', { pets })).structuredContent.body).toBe(
      JSON.stringify({ pets }).replace(`"${BIG}"`, BIG),
    );
  });

  test('a subtype has no field of its siblings', async () => {
    const client = await clientOfDocument(posting(ref('Dog'), schemas));
    expect(Object.keys((await client.listed()).post.inputSchema.properties)).toEqual(['chip', 'kind']);
  });
});

test('OpenAPI 3.2 has further methods, shared media types and a whole query', async () => {
  const schema = object({ tags: { type: 'array', items: STRING }, near: object({ x: STRING }) }, ['tags']);
  const parameters = [
    { name: 'all', in: 'querystring', content: { 'application/x-www-form-urlencoded': { schema } } },
  ];
  const requestBody = { content: { 'application/json': { $ref: '#/components/mediaTypes/Search' } } };
  const client = await clientOfDocument({
    openapi: '3.2.0',
    paths: { '/it': { query: { requestBody }, additionalOperations: { PURGE: { parameters } } } },
    components: { mediaTypes: { Search: { schema: object({ text: STRING }) } } },
  });
  expect((await client.callTool('query_it', { text: 'a' })).structuredContent).toMatchObject({
    method: 'QUERY',
    body: '{"text":"a"}',
  });
  expect(
    (await client.callTool('purge_it', { tags: ['a', 'b'], near: { x: '1' } })).structuredContent,
  ).toMatchObject({
    method: 'PURGE',
    url: `/it?tags=a&tags=b&near=${encodeURIComponent('{"x":"1"}')}`,
  });
});
