import { once } from 'node:events';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { clientOfDocument, documentOf, echo, jsonBody, listen, textOf, WAYS } from './support.js';

const DOCUMENT = documentOf({
  '/it': {
    get: { operationId: 'get' },
    delete: { operationId: 'delete' },
    post: { operationId: 'post', requestBody: jsonBody({ type: 'object' }) },
  },
});
const JSON_TYPE = { 'content-type': 'application/json' };
const MIB = 1024 * 1024;

describe.each(WAYS)('$name', ({ reach }) => {
  const connect = async (listener, options) =>
    clientOfDocument(DOCUMENT, { ...(await reach(listener)), ...options });
  const resultOf = async (status, headers, body, options) =>
    (await connect((_req, res) => res.writeHead(status, headers).end(body), options)).callTool('get');

  test('JSON is the text, as the route wrote it, and the structured content', async () => {
    expect(await resultOf(201, { 'content-type': 'application/vnd.api+json' }, '{ "a": "é" }')).toMatchObject(
      {
        content: [{ type: 'text', text: '{ "a": "é" }' }],
        structuredContent: { a: 'é' },
      },
    );
    expect((await resultOf(200, JSON_TYPE, '[1]')).structuredContent).toEqual([1]);
  });

  test.each([
    ['an empty reply', 204, {}, undefined, '204 No Content'],
    ['broken JSON', 200, JSON_TYPE, '{"a":', '{"a":'],
    [
      'an id that a number would round',
      200,
      JSON_TYPE,
      '{"id":1234567890123456789}',
      '{"id":1234567890123456789}',
    ],
    ['text without a type', 200, {}, 'héllo', 'héllo'],
    [
      'text in another charset',
      200,
      { 'content-type': 'text/plain; charset=iso-8859-1' },
      Buffer.from('héllo', 'latin1'),
      'héllo',
    ],
    ['a chunked reply', 200, { 'transfer-encoding': 'chunked' }, 'hello', 'hello'],
    ['gzip', 200, { 'content-encoding': 'gzip' }, gzipSync('hello'), 'hello'],
    ['brotli', 200, { 'content-encoding': 'br' }, brotliCompressSync('hello'), 'hello'],
  ])('%s is text alone', async (_name, status, headers, body, text) => {
    const { content, structuredContent, isError } = await resultOf(status, headers, body);
    expect({ content, structuredContent, isError }).toEqual({ content: [{ type: 'text', text }] });
  });

  test('early hints are passed over', async () => {
    const client = await connect((_req, res) => {
      res.writeEarlyHints({ link: '</a.css>; rel=preload' });
      res.end('late');
    });
    expect(textOf(await client.callTool('get'))).toBe('late');
  });

  test('an image of up to 5 MiB is an image', async () => {
    const png = { 'content-type': 'image/png' };
    const [block] = (await resultOf(200, png, Buffer.alloc(5 * MIB, 1))).content;
    expect(block).toMatchObject({ type: 'image', mimeType: 'image/png' });
    expect(Buffer.from(block.data, 'base64').equals(Buffer.alloc(5 * MIB, 1))).toBe(true);
    expect(textOf(await resultOf(200, png, Buffer.alloc(5 * MIB + 1)))).toContain('more than 5242880 bytes');
  });

  test('a sound of up to 5 MiB is audio', async () => {
    const contentOf = async (bytes) =>
      (await resultOf(200, { 'content-type': 'audio/wav' }, Buffer.alloc(bytes))).content[0];
    expect((await contentOf(5 * MIB)).type).toBe('audio');
    expect((await contentOf(5 * MIB + 1)).text).toContain('more than 5242880 bytes');
  });

  test.each(['x', '書'])('by default, text is cut past 100,000 characters such as %s', async (letter) => {
    const restOf = async (length) =>
      textOf(await resultOf(200, {}, letter.repeat(length))).replace(letter.repeat(100_000), '');
    expect(await restOf(100_000)).toBe('');
    expect(await restOf(100_001)).toMatch(/^\n\n\[The reply was cut here, after 100000 characters/);
  });

  test('text is cut just past maxResultChars, between characters, and then is not structured', async () => {
    const body = JSON.stringify(['日本語😀']);
    expect((await resultOf(200, JSON_TYPE, body, { maxResultChars: 9 })).structuredContent).toEqual([
      '日本語😀',
    ]);
    const result = await resultOf(200, JSON_TYPE, body, { maxResultChars: 8 });
    expect(result).not.toHaveProperty('structuredContent');
    expect(textOf(result)).toMatch(/^\["日本語😀"\n\n\[The reply was cut/);
    expect(textOf(await resultOf(200, JSON_TYPE, body, { maxResultChars: 6 }))).toMatch(/^\["日本語\n\n/);
  });

  test('what unpacks to much is cut too', async () => {
    const result = await resultOf(
      200,
      { 'content-encoding': 'gzip' },
      gzipSync(Buffer.alloc(20 * MIB, 'x')),
      { maxResultChars: 50_000 },
    );
    expect(textOf(result)).toMatch(/^x{50000}\n\n\[The reply was cut/);
  });

  test('the rest of a long reply is discarded, and its route finishes', async () => {
    let piped: Promise<void>;
    const client = await connect((_req, res) => {
      piped = pipeline(Readable.from(Array(64).fill(Buffer.alloc(MIB, 'x'))), res);
    });
    expect(textOf(await client.callTool('get'))).toMatch(/^x{100000}\n\n\[The reply was cut/);
    await piped;
  });

  test('an endless reply is stopped', async () => {
    let closed: Promise<unknown>;
    const client = await connect((_req, res) => {
      closed = once(res, 'close');
      const write = () => {
        while (res.write('x'.repeat(40_960)));
      };
      res.on('drain', write);
      write();
    });
    expect(textOf(await client.callTool('get'))).toMatch(/x{1000}\n\n\[The reply was cut/);
    await closed;
  });

  test('the model sees where the next page, or a new resource, is', async () => {
    const link = ['</it?page=3>; rel="next"', '</it?page=9>; rel=last'];
    expect(await resultOf(200, { ...JSON_TYPE, link }, '[1]')).toMatchObject({
      content: [{ text: '[1]' }, { text: `Link: ${link.join(', ')}` }],
      structuredContent: [1],
    });
    expect((await resultOf(200, { link: '</next.css>; rel=preload' }, 'a')).content).toHaveLength(1);
    expect(textOf(await resultOf(201, { location: '/it/7' }))).toBe('201 Created\nLocation: /it/7');
    expect(
      (await resultOf(202, { location: '/jobs/1', 'retry-after': '5' }, 'Queued')).content,
    ).toMatchObject([{ text: 'Queued' }, { text: 'Location: /jobs/1\nRetry-After: 5' }]);
  });

  describe('with output', () => {
    const checked = (value, { output = z.object({ name: z.string() }), headers = JSON_TYPE, ...more } = {}) =>
      resultOf(200, headers, typeof value === 'string' ? value : JSON.stringify(value), {
        include: () => ({ output, ...more }),
      });

    test.each([
      ['zod', {}],
      ['JSON Schema', { output: { type: 'object', properties: { name: { type: 'string' } } } }],
      ['no media type', { headers: {} }],
    ])('text and structure hold only what it declares (%s)', async (_name, options) => {
      for (const token of ['secret', 'secret'.repeat(200_000)]) {
        const { content, structuredContent } = await checked({ token, name: 'Ada' }, options);
        expect(content).toEqual([{ type: 'text', text: '{"name":"Ada"}' }]);
        expect(structuredContent).toEqual({ name: 'Ada' });
      }
    });

    test('the text of a long value is cut after the check', async () => {
      const result = await checked({ token: 'secret', name: 'x'.repeat(50) }, { maxResultChars: 20 });
      expect(textOf(result)).toMatch(/^\{"name":"x{11}\n\n\[The reply was cut/);
      expect(result.structuredContent).toEqual({ name: 'x'.repeat(50) });
    });

    test('an empty reply says that the request has succeeded, and where its result is', async () => {
      const include = () => ({ output: z.object({ id: z.int() }) });
      expect(textOf(await resultOf(201, { location: '/it/7' }, '', { include }))).toMatch(
        /^201 Created. The request has succeeded, but its reply is empty.*\nLocation: \/it\/7$/,
      );
    });

    test.each([
      ['{"message":"Taken","current":{"name":"Ada","token":"secret"}}', '\n{"message":"Taken"}'],
      ['{"error":{"code":7,"token":"secret"}}', '\n{"error":{"code":7}}'],
      [
        '{"errors":[{"path":["a"],"msg":"Bad","value":"secret"}]}',
        '\n{"errors":[{"path":["a"],"msg":"Bad"}]}',
      ],
      ['{"errors":{"email":["is taken"]},"token":"secret"}', '\n{"errors":{"email":["is taken"]}}'],
      ['{"token":"secret', ''],
      ['That name is taken.', '\nThat name is taken.'],
    ])('the error %s shows only its messages', async (body, shown) => {
      const include = () => ({ output: z.object({ name: z.string() }) });
      expect(textOf(await resultOf(409, {}, body, { include }))).toBe(`409 Conflict${shown}`);
    });

    test('an integer that a number would round is checked as text', async () => {
      const body = '{"name":1234567890123456789,"id":9876543210987654321}';
      expect(textOf(await checked(body))).toBe('{"name":"1234567890123456789"}');
    });

    test.each([
      ['does not fit', '{"token":"secret"}', /^Internal error/],
      ['is no JSON', 'secret', /^Internal error/],
      [
        'is past 16 MiB',
        `{"token":"${'secret'.repeat(3 * MIB)}"}`,
        /^200 OK. The request has succeeded, .* more than 16777216 bytes/,
      ],
    ])('a reply that %s shows nothing', async (_name, body, text) => {
      const result = await checked(body);
      expect(result).toMatchObject({ isError: true, content: [{ text: expect.stringMatching(text) }] });
      expect(JSON.stringify(result)).not.toContain('secret');
    });
  });

  test("the client's own length is never passed on as that of the body", async () => {
    const headers = () => ({ 'content-length': '99', 'transfer-encoding': 'chunked' });
    const client = await connect(echo, { headers });
    expect((await client.callTool('get')).structuredContent.body).toBe('');
    expect((await client.callTool('post', { a: 1 })).structuredContent.body).toBe('{"a":1}');
  });

  test('a 4xx shows its body, and a 5xx or a broken reply shows nothing', async () => {
    expect(await resultOf(422, JSON_TYPE, '{"field":"title"}')).toMatchObject({
      isError: true,
      content: [{ text: expect.stringMatching(/^422 .*\n\{"field":"title"\}$/) }],
    });
    expect(textOf(await resultOf(503, {}, 'db at 10.0.0.1 is down'))).toMatch(
      /^Internal error \(reference \w+\)\. [^.]+\.$/,
    );
    for (const breakOff of [(res) => res.destroy(), (res) => res.socket.end()]) {
      const client = await connect((_req, res) => res.write('half', () => breakOff(res)));
      expect(textOf(await client.callTool('get'))).toMatch(/^Internal error/);
    }
  });

  test('cancelling closes the request', async () => {
    const controller = new AbortController();
    let closed: Promise<unknown>;
    const client = await connect((_req, res) => {
      closed = once(res, 'close');
      setImmediate(() => controller.abort());
    });
    await expect(client.callTool('get', {}, { signal: controller.signal })).rejects.toThrow('abort');
    await closed;
  });

  test("without an SDK, the client's trace goes on", async () => {
    const client = await connect(echo);
    const _meta = { traceparent: `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`, tracestate: 'vendor=1' };
    const headersFor = async (meta) =>
      (await client.request('tools/call', { name: 'get', _meta: meta })).structuredContent.headers;
    expect(await headersFor(_meta)).toMatchObject(_meta);
    expect(await headersFor({ traceparent: 'nonsense\r\nx: y' })).not.toHaveProperty('traceparent');
  });
});

describe('redirects', () => {
  const redirecting = (status, location) => (req, res) =>
    req.url === '/it' ? res.writeHead(status, { location }).end() : echo(req, res);

  test('one to another origin is reported, and not followed', async () => {
    let requests = 0;
    const other = await listen((_req, res) => res.end(String(++requests)));
    const client = await clientOfDocument(DOCUMENT, {
      baseUrl: await listen(redirecting(302, `${other}/x`)),
    });
    expect(await client.callTool('get')).toMatchObject({
      isError: true,
      content: [{ text: `302 Found\nThe redirect to ${other}/x was not followed.` }],
    });
    expect(requests).toBe(0);
  });

  test.each([
    [303, { method: 'GET', body: '' }],
    [308, { method: 'POST', body: '{"a":1}' }],
  ])('a %i on the same origin is followed', async (status, expected) => {
    const client = await clientOfDocument(DOCUMENT, {
      baseUrl: await listen(redirecting(status, '/new?x=1')),
    });
    expect((await client.callTool('post', { a: 1 })).structuredContent).toMatchObject({
      url: '/new?x=1',
      ...expected,
    });
  });

  test.each([
    ['post', 302],
    ['post', 301],
    ['delete', 302],
    ['post', 303],
    ['post', 307],
    ['delete', 308],
  ])('a %s that a %i takes to a page is an error that names it', async (name, status) => {
    const baseUrl = await listen((req, res) =>
      req.url === '/it'
        ? res.writeHead(status, { location: '/login' }).end()
        : res.setHeader('content-type', 'text/html').end('<h1>Log in</h1>'),
    );
    const client = await clientOfDocument(DOCUMENT, { baseUrl });
    expect(await client.callTool(name)).toMatchObject({
      isError: true,
      content: [{ text: expect.stringMatching(`^${status} .*\nThe redirect to /login was not followed`) }],
    });
    expect(textOf(await client.callTool('get'))).toBe('<h1>Log in</h1>');
  });

  test('a loop ends after five', async () => {
    let requests = 0;
    const baseUrl = await listen((_req, res) => res.writeHead(302, { location: `/it?${++requests}` }).end());
    expect(textOf(await (await clientOfDocument(DOCUMENT, { baseUrl })).callTool('get'))).toContain(
      '/it?6 was not followed',
    );
  });

  test('none is followed in process, where it would run another route as the caller', async () => {
    const client = await clientOfDocument(DOCUMENT, { app: redirecting(302, '/admin') });
    expect(textOf(await client.callTool('get'))).toContain('/admin was not followed');
  });
});

describe('a kept connection that the API has closed', () => {
  /** An API that resets each connection at its second request, with three connections kept. */
  async function start() {
    const [used, methods] = [new WeakSet(), []];
    const waiting = [];
    const baseUrl = await listen((req, res) => {
      methods.push(req.method);
      if (used.has(req.socket)) return req.socket.destroy();
      used.add(req.socket);
      if (waiting.push(res) >= 3) for (const each of waiting) each.end(each.writableEnded ? undefined : 'ok');
    });
    const client = await clientOfDocument(DOCUMENT, { baseUrl });
    await Promise.all([1, 2, 3].map(() => client.callTool('get')));
    methods.length = 0;
    return { client, methods };
  }

  test('a read is sent once more, on a new connection', async () => {
    const { client, methods } = await start();
    expect(textOf(await client.callTool('get'))).toBe('ok');
    expect(methods).toEqual(['GET', 'GET']);
  });

  test.each(['post', 'delete'])('a %s is not, since it may have run', async (name) => {
    const { client, methods } = await start();
    expect((await client.callTool(name)).isError).toBe(true);
    expect(methods).toHaveLength(1);
  });

  test('a new connection that breaks is not tried again', async () => {
    let requests = 0;
    const baseUrl = await listen((req) => {
      requests++;
      req.socket.destroy();
    });
    expect((await (await clientOfDocument(DOCUMENT, { baseUrl })).callTool('get')).isError).toBe(true);
    expect(requests).toBe(1);
  });
});
