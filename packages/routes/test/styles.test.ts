import formBody from '@fastify/formbody';
import multipart from '@fastify/multipart';
import express from 'express';
import fc from 'fast-check';
import Fastify from 'fastify';
import multer from 'multer';
import qs from 'qs';
import { describe, expect, test } from 'vitest';
import { clientOfDocument, documentOf, echo, jsonBody, listen, textOf, WAYS } from './support.js';

const operationOf = (parameter) => ({
  [parameter.in === 'path' ? '/{color}' : '/']: {
    get: { operationId: 'get', parameters: [{ name: 'color', ...parameter }] },
  },
});

// The values of the table of styles in the OpenAPI specification.
const EXAMPLES = ['blue', ['blue', 'black'], { R: 100, G: 200 }];

test.each([
  ['path', undefined, undefined, '/blue', '/blue,black', '/R,100,G,200'],
  ['path', 'simple', true, '/blue', '/blue,black', '/R=100,G=200'],
  ['path', 'label', false, '/.blue', '/.blue,black', '/.R,100,G,200'],
  ['path', 'label', true, '/.blue', '/.blue.black', '/.R=100.G=200'],
  ['path', 'matrix', false, '/;color=blue', '/;color=blue,black', '/;color=R,100,G,200'],
  ['path', 'matrix', true, '/;color=blue', '/;color=blue;color=black', '/;R=100;G=200'],
  ['query', undefined, undefined, '/?color=blue', '/?color=blue&color=black', '/?R=100&G=200'],
  ['query', 'form', false, '/?color=blue', '/?color=blue,black', '/?color=R,100,G,200'],
  ['query', 'spaceDelimited', undefined, '/?color=blue', '/?color=blue%20black', '/?color=R%20100%20G%20200'],
  ['query', 'pipeDelimited', undefined, '/?color=blue', '/?color=blue%7Cblack', '/?color=R%7C100%7CG%7C200'],
  [
    'query',
    'deepObject',
    true,
    '/?color=blue',
    '/?color%5B%5D=blue&color%5B%5D=black',
    '/?color%5BR%5D=100&color%5BG%5D=200',
  ],
])('%s, style %s, explode %s', async (place, style, explode, ...urls) => {
  const client = await clientOfDocument(documentOf(operationOf({ in: place, style, explode, schema: {} })));
  const results = await Promise.all(EXAMPLES.map((color) => client.callTool('get', { color })));
  expect(results.map(({ structuredContent }) => structuredContent.url)).toEqual(urls);
});

test.each([
  [undefined, 'a,b'],
  ['csv', 'a,b'],
  ['ssv', 'a%20b'],
  ['tsv', 'a%09b'],
  ['pipes', 'a%7Cb'],
  ['multi', 'a&color=b'],
])('OpenAPI 2.0, collectionFormat %s', async (collectionFormat, text) => {
  const paths = operationOf({ in: 'query', type: 'array', items: { type: 'string' }, collectionFormat });
  const client = await clientOfDocument({ swagger: '2.0', paths });
  expect((await client.callTool('get', { color: ['a', 'b'] })).structuredContent.url).toBe(`/?color=${text}`);
});

test('allowReserved keeps what cannot end a value, and an item that holds its delimiter is refused', async () => {
  const reserved = await clientOfDocument(
    documentOf(operationOf({ in: 'query', allowReserved: true, schema: {} })),
  );
  expect((await reserved.callTool('get', { color: 'a/b:c&d=e#f' })).structuredContent.url).toBe(
    '/?color=a/b:c%26d%3De%23f',
  );
  const piped = await clientOfDocument(
    documentOf(operationOf({ in: 'query', style: 'pipeDelimited', schema: {} })),
  );
  expect(textOf(await piped.callTool('get', { color: ['a|b'] }))).toContain('cannot hold "|"');
});

const text = fc.string({
  unit: fc.constantFrom(...Array.from('aZ0 &=+?#%,;:"\'[]\r\n-é日😀')),
  minLength: 1,
  maxLength: 8,
});
const key = fc.stringMatching(/^k[a-z &=]{0,4}$/);
const list = fc.array(text, { minLength: 2, maxLength: 4 });
const map = (value) => fc.dictionary(key, value, { minKeys: 1, maxKeys: 3, noNullPrototype: true });
const RUNS = { seed: 7, numRuns: 40 };
const decodeAll = (raw, delimiter) => raw.split(delimiter).map(decodeURIComponent);

describe.each(WAYS)('random values come back, $name', ({ reach }) => {
  async function roundTrip(paths, app, values, read = (seen) => seen) {
    const client = await clientOfDocument(documentOf(paths), await reach(app));
    await fc.assert(
      fc.asyncProperty(values, async (args) => {
        expect(read((await client.callTool('get', args)).structuredContent)).toEqual(args);
      }),
      RUNS,
    );
  }

  test.each([
    ['simple', { in: 'path' }, list, (url) => decodeAll(url.slice(1), ',')],
    ['label', { in: 'path', style: 'label', explode: true }, list, (url) => decodeAll(url.slice(2), '.')],
    [
      'matrix',
      { in: 'path', style: 'matrix', explode: true },
      map(text),
      (url) => qs.parse(url.slice(2), { delimiter: ';' }),
    ],
    ['form', { in: 'query' }, list, (url) => new URLSearchParams(url.slice(2)).getAll('color')],
    [
      'form, not exploded',
      { in: 'query', explode: false },
      list,
      (url) => decodeAll(url.slice('/?color='.length), ','),
    ],
    [
      'allowReserved',
      { in: 'query', allowReserved: true },
      text,
      (url) => new URLSearchParams(url.slice(2)).get('color'),
    ],
    [
      'pipeDelimited',
      { in: 'query', style: 'pipeDelimited' },
      list,
      (url) => qs.parse(url.slice(2)).color.split('|'),
    ],
    [
      'deepObject',
      { in: 'query', style: 'deepObject' },
      map(fc.oneof(text, list, fc.array(map(text), { minLength: 1, maxLength: 2 }))),
      (url) => qs.parse(new URLSearchParams(url.slice(2)).toString()).color,
    ],
    [
      'JSON content',
      { in: 'query', content: { 'application/json': {} } },
      map(list),
      (url) => JSON.parse(qs.parse(url.slice(2)).color),
    ],
  ])('%s', async (_name, parameter, color, read) => {
    await roundTrip(
      operationOf(parameter),
      echo,
      fc.record({ color }, { noNullPrototype: true }),
      ({ url }) => ({ color: read(url) }),
    );
  });

  const posting = (requestBody) => ({ '/': { post: { operationId: 'get', requestBody } } });
  const FIELDS = { title: { type: 'string' }, tags: { type: 'array' }, meta: { type: 'object' } };
  const fields = fc.record({ title: text, tags: list, meta: map(text) }, { noNullPrototype: true });
  const answer = (req, res) => res.json(req.body);

  test('a JSON body', async () => {
    await roundTrip(
      posting(jsonBody({ properties: FIELDS })),
      express().post('/', express.json(), answer),
      fields,
    );
  });

  test('a form, with an object as JSON or in brackets', async () => {
    const app = express().post('/', express.urlencoded({ extended: true }), answer);
    const form = (encoding) =>
      posting({
        content: { 'application/x-www-form-urlencoded': { schema: { properties: FIELDS }, encoding } },
      });
    await roundTrip(form(), app, fields, (body) => ({ ...body, meta: JSON.parse(body.meta) }));
    const plainKeys = fields.map((args) => ({ ...args, meta: { note: args.title } }));
    await roundTrip(form({ meta: { style: 'deepObject', explode: true } }), app, plainKeys);
  });

  test('multipart, with files', async () => {
    const app = express().post('/', multer().array('files'), (req, res) =>
      res.json({
        ...req.body,
        meta: JSON.parse(req.body.meta),
        files: req.files.map(({ buffer }) => buffer.toString('base64')),
      }),
    );
    const schema = {
      properties: { ...FIELDS, files: { type: 'array', items: { type: 'string', format: 'binary' } } },
    };
    const files = fc.array(
      fc.uint8Array({ minLength: 1 }).map((bytes) => Buffer.from(bytes).toString('base64')),
      { maxLength: 2 },
    );
    const values = fc.tuple(fields, files).map(([args, given]) => ({ ...args, files: given }));
    await roundTrip(posting({ content: { 'multipart/form-data': { schema } } }), app, values);
  });
});

test("OpenAPI 2.0's forms and files reach Fastify's parsers", async () => {
  const app = Fastify();
  await app.register(formBody).register(multipart, { attachFieldsToBody: 'keyValues' });
  app
    .post('/form', ({ body }) => body)
    .post('/upload', ({ body }) => ({ ...body, file: body.file.toString() }));
  const name = { name: 'name', in: 'formData', type: 'string', required: true };
  const paths = {
    '/form': {
      post: {
        operationId: 'form',
        parameters: [name, { name: 'ids', in: 'formData', type: 'array', items: { type: 'integer' } }],
      },
    },
    '/upload': {
      post: { operationId: 'upload', parameters: [name, { name: 'file', in: 'formData', type: 'file' }] },
    },
  };
  const client = await clientOfDocument({ swagger: '2.0', paths }, { app });
  expect((await client.callTool('form', { name: 'é', ids: [1, 2] })).structuredContent).toEqual({
    name: 'é',
    ids: '1,2',
  });
  expect((await client.callTool('upload', { name: 'é', file: btoa('hello') })).structuredContent).toEqual({
    name: 'é',
    file: 'hello',
  });
  expect(textOf(await client.callTool('upload', { name: 'é', file: 'not base64!' }))).toContain('in base64');
});

test.each([
  ['text/markdown', { type: 'string' }, '# é', '# é'],
  ['application/octet-stream', { type: 'string', format: 'binary' }, btoa('bytes'), 'bytes'],
  ['image/png', undefined, btoa('bytes'), 'bytes'],
  ['application/merge-patch+json', { type: 'array' }, [null], '[null]'],
  ['application/json', { type: 'string' }, 'text', '"text"'],
])('a body of %s is the field body', async (type, schema, body, sent) => {
  const paths = { '/': { put: { operationId: 'put', requestBody: { content: { [type]: { schema } } } } } };
  const client = await clientOfDocument(documentOf(paths), { baseUrl: await listen(echo) });
  expect((await client.callTool('put', { body })).structuredContent).toMatchObject({
    headers: { 'content-type': type },
    body: sent,
  });
});
