import { once } from 'node:events';
import { PassThrough, Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { McpServer, resourceContents } from 'mcp-mount';
import { downloadLink, files } from 'mcp-mount/files';
import { defineRouteTool, openApiTools } from 'mcp-mount/routes';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { FETCH } from '@mcp-mount/test-support/hosts';
import { ERAS } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { startSite, statusOf } from './support/site.js';

const config = (options) => ({ config: { mcp: { name: 'export', download: true, ...options } } });

function invoices(_app, mcp) {
  mcp.resource('invoice://{id}', { mimeType: 'application/pdf' }, ({ id }) =>
    id === 'gone' ? null : Buffer.from([0x25, 0xff, 0, Number(id)]),
  );
  mcp.resource('notes://today', {}, () => 'Grüße');
  mcp.resource('notes://all', {}, () => resourceContents([{ content: 'a' }, { content: 'b' }]));
  const input = z.object({ uri: z.string(), name: z.string().optional() });
  mcp.tool('get', { input }, ({ uri, name }, ctx) => downloadLink(ctx, uri, { name }));
}

describe('downloadLink', () => {
  test.each(ERAS)(
    'gives the official client of %s a link and its text, which give the resource',
    async (era) => {
      const site = await startSite(invoices);
      const client = await connectOfficial(site.url, { era });
      const { content } = await client.callTool({
        name: 'get',
        arguments: { uri: 'invoice://7', name: '7.pdf' },
      });
      const { uri } = content[0];
      expect(uri).toMatch(new RegExp(`^${site.url}/files/[\\w-]{22}$`));
      expect(content).toEqual([
        { type: 'resource_link', uri, name: '7.pdf', mimeType: 'application/pdf' },
        { type: 'text', text: expect.stringContaining(uri) },
      ]);
      const response = await fetch(uri);
      expect(Buffer.from(await response.arrayBuffer())).toEqual(Buffer.from([0x25, 0xff, 0, 7]));
      expect(Object.fromEntries(response.headers)).toMatchObject({
        'content-type': 'application/pdf',
        'content-length': '4',
        'content-disposition': 'attachment; filename="7.pdf"',
      });
      expect(await statusOf(uri)).toBe(200);
    },
  );

  test('gives text as UTF-8, named after its URI, also on a fetch host', async () => {
    const site = await startSite(invoices, { host: FETCH });
    const response = await fetch(await site.link('get', { uri: 'notes://today' }));
    expect(response.headers.get('content-type')).toBe('text/plain; charset=utf-8');
    expect(response.headers.get('content-disposition')).toBe('attachment; filename="today"');
    expect(await response.text()).toBe('Grüße');
  });

  test.each([
    ['Q3%20Gr%C3%BC%C3%9Fe.pdf', 'Q3 Grüße.pdf'],
    ['a+b.pdf', 'a+b.pdf'],
  ])('decodes the name %s that it takes from the URI', async (segment, name) => {
    const site = await startSite(invoices);
    const { content } = await site.call('get', { uri: `invoice://${segment}` });
    expect(content[0]).toMatchObject({ type: 'resource_link', name });
  });

  test.each([
    [
      '請求書 😀.pdf',
      `filename="___ _.pdf"; filename*=UTF-8''%E8%AB%8B%E6%B1%82%E6%9B%B8%20%F0%9F%98%80.pdf`,
    ],
    ['a"; b\r\nX: (1)', `filename="a_; b__X: (1)"; filename*=UTF-8''a%22%3B%20b%0D%0AX%3A%20%281%29`],
    ['cut \ud83d', `filename="cut _"; filename*=UTF-8''cut%20%EF%BF%BD`],
  ])('keeps the name %j as text in the header', async (name, parameters) => {
    const site = await startSite(invoices);
    const { headers } = await fetch(await site.link('get', { uri: 'invoice://1', name }));
    expect(headers.get('content-disposition')).toBe(`attachment; ${parameters}`);
  });

  test('fails at once for an unknown URI, and at its use for a resource that is missing or is several', async () => {
    const site = await startSite(invoices);
    const client = await site.connect();
    const { error } = await client.request('tools/call', { name: 'get', arguments: { uri: 'other://1' } });
    expect(error.message).toContain('other://1');
    expect(await statusOf(await site.link('get', { uri: 'invoice://gone' }))).toBe(404);
    expect(await statusOf(await site.link('get', { uri: 'notes://all' }))).toBe(500);
    expect(site.logger.lines.at(-1).err.message).toContain('has 2 blocks');
  });

  test.each([
    ['publicUrl', { mount: { publicUrl: undefined } }, "needs the mount's publicUrl"],
    ['files()', { server: { extensions: [] } }, "needs files() from 'mcp-mount/files'"],
  ])('says so if %s is missing', async (_name, options, message) => {
    const site = await startSite(invoices, options);
    const result = await site.call('get', { uri: 'invoice://1' });
    expect(result).toMatchObject({ isError: true, content: [{ text: expect.stringContaining(message) }] });
  });
});

describe('download: true', () => {
  test('runs the route at each use of the link, with the arguments, and never for the tool or a HEAD', async () => {
    let runs = 0;
    const querystring = { type: 'object', properties: { since: { type: 'integer' } } };
    const site = await startSite((app) =>
      app.get('/boards/:id/cards.csv', { ...config(), schema: { querystring } }, ({ params, query }, reply) =>
        reply.type('text/csv').send(`${params.id},${query.since},${++runs}`),
      ),
    );
    const url = await site.link('export', { id: 'a b', since: 3 });
    expect(await statusOf(url, { method: 'HEAD' })).toBe(200);
    expect(await statusOf(url, { method: 'POST' })).toBe(405);
    expect(runs).toBe(0);
    const response = await fetch(url);
    expect(response.headers.get('content-disposition')).toBe('attachment; filename="cards.csv"');
    expect([await response.text(), await (await fetch(`${url}?since=0&id=c`)).text()]).toEqual([
      'a b,3,1',
      'a b,3,2',
    ]);
  });

  test("is an attachment whatever the route says, with the route's file name and none of its cookies", async () => {
    const headers = {
      'content-type': 'text/html',
      'content-encoding': 'gzip',
      'content-disposition': `inline; filename*=UTF-8''%C3%A9.html`,
      'cache-control': 'public, max-age=600',
      'set-cookie': 'session=1',
    };
    const site = await startSite((app) =>
      app.get('/page', config(), (_request, reply) => reply.headers(headers).send(gzipSync('<p>Hi'))),
    );
    const response = await fetch(await site.link('export'));
    expect(await response.text()).toBe('<p>Hi');
    expect(response.headers.has('set-cookie')).toBe(false);
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'content-disposition': `attachment; filename*=UTF-8''%C3%A9.html`,
      'content-security-policy': "sandbox; default-src 'none'",
      'x-content-type-options': 'nosniff',
      'cache-control': 'no-store, no-transform',
    });
  });

  test("passes a route's refusal on as text, and masks its failure", async () => {
    const site = await startSite((app) =>
      app.get('/status/:code', config(), ({ params }, reply) =>
        reply.code(Number(params.code)).send('Private'),
      ),
    );
    const refused = await fetch(await site.link('export', { code: '404' }));
    expect([refused.status, await refused.text()]).toEqual([404, expect.stringContaining('Private')]);
    expect(await statusOf(await site.link('export', { code: '302' }))).toBe(502);
    expect(await statusOf(await site.link('export', { code: '204' }))).toBe(200);
    const failed = await fetch(await site.link('export', { code: '503' }));
    expect([failed.status, await failed.text()]).toEqual([500, expect.not.stringContaining('Private')]);
    expect(site.logger.lines.at(-1).err.message).toContain('503');
  });

  test('runs the declared route or none', async () => {
    const site = await startSite((app) => {
      app.get('/boards/:id', config(), () => 'A board');
      app.get('/boards/all', () => 'Every board');
    });
    const response = await fetch(await site.link('export', { id: 'all' }));
    expect([response.status, await response.text()]).toEqual([
      400,
      expect.stringContaining('would not reach'),
    ]);
  });

  test.each([
    ['POST /export', {}, 'download is for a GET route'],
    ['GET /export', { output: z.object({}) }, 'leave output and result out'],
    ['GET /export', { result: (body) => body }, 'leave output and result out'],
    ['GET /export', { download: 'yes' }, 'true or false'],
  ])('is refused on %s with %o', (route, options, message) => {
    expect(() => defineRouteTool('export', { app() {}, route, download: true, ...options })).toThrow(message);
  });
});

describe.each(['in process', 'over HTTP'])('a download from a route %s', (way) => {
  async function startStream() {
    const source = new PassThrough();
    source.write('The first part');
    const site = await startSite((app) => app.get('/stream', config(), () => source));
    if (way === 'in process') return { site, source, url: await site.link('export') };
    const document = { openapi: '3.1.0', paths: { '/stream': { get: { operationId: 'remote' } } } };
    const baseUrl = new URL(site.url).origin;
    const [tool] = await openApiTools({ document, baseUrl, include: () => ({ download: true }) });
    site.server.addTool(tool);
    return { site, source, url: await site.link('remote') };
  }

  test('arrives whole', async () => {
    const { source, url } = await startStream();
    Readable.from([Buffer.alloc(3 << 20)]).pipe(source);
    expect(await (await fetch(url)).text()).toHaveLength(14 + (3 << 20));
  });

  test('ends the route at a hang-up, which is no error', async () => {
    const { site, source, url } = await startStream();
    await (await fetch(url)).body.cancel();
    await once(source, 'close').catch(() => {});
    expect(source.destroyed).toBe(true);
    expect(site.logger.lines.filter(({ level }) => level === 'error')).toEqual([]);
  });

  test('is cut off, and logged, if the route breaks off', async () => {
    const { site, source, url } = await startStream();
    const response = await fetch(url);
    source.destroy(new Error('The database has gone.'));
    await expect(response.text()).rejects.toThrow('terminated');
    expect(site.logger.lines.at(-1).message).toBe('The transfer of a file failed.');
  });
});

test('a hang-up before the first byte ends the route too', async () => {
  const hangUp = new AbortController();
  let closed;
  const site = await startSite((app) =>
    app.get('/slow', config(), (_request, reply) => {
      reply.raw.on('close', () => (closed = true));
      hangUp.abort();
    }),
  );
  await expect(fetch(await site.link('export'), hangUp)).rejects.toThrow('aborted');
  await expect.poll(() => closed).toBe(true);
});

test('files refuses an unknown or invalid option', () => {
  expect(() => files({ ttl: 1 })).toThrow('ttl');
  expect(() => new McpServer({ name: 'Tracker', extensions: [files({ ttlMs: 0 })] })).toThrow('ttlMs');
});
