import { gzipSync } from 'node:zlib';
import compression from 'compression';
import cors from 'cors';
import { rateLimit } from 'express-rate-limit';
import session from 'express-session';
import helmet from 'helmet';
import { mcpMiddleware } from 'mcp-mount/express';
import pinoHttp from 'pino-http';
import { describe, expect, test } from 'vitest';
import { EXPRESS_HOSTS } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { ERAS, jsonOf, LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { echo, expectNoticeByNotice, expectStepByStep, modern } from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';

const ORIGIN = 'https://app.example';
const APP_HEADERS = {
  'access-control-allow-origin': '*',
  'access-control-expose-headers': expect.stringContaining('Mcp-Session-Id'),
  'x-content-type-options': 'nosniff',
  'x-ratelimit-limit': '100',
  'set-cookie': [expect.stringContaining('connect.sid=')],
};

function addMiddleware(app, express) {
  app.use(cors(), helmet(), rateLimit({ limit: 100 }), compression({ threshold: 0 }), express.json());
  app.use(session({ secret: 'for this test', resave: false, saveUninitialized: true }));
}

describe.each(EXPRESS_HOSTS)('on $name', (host) => {
  const start = (before, options) =>
    host.start({ server: createServer(), allowedOrigins: [ORIGIN], before, ...options });

  test.each(ERAS)("streams of %s have the app's headers, and events come one by one", async (era) => {
    const site = await start(addMiddleware);
    const client = await site.connect({ era, headers: { origin: ORIGIN } });
    client.headers['accept-encoding'] = 'gzip, br';
    expect((await expectStepByStep(client, site.server)).headers).toMatchObject(APP_HEADERS);
    expect((await expectNoticeByNotice(client, site.server)).headers).toMatchObject(APP_HEADERS);
  });

  test('JSON is compressed', async () => {
    const { body, headers } = modern('tools/call', { name: 'echo' }, { 'accept-encoding': 'gzip' });
    const { url } = await start(addMiddleware);
    const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify(body) });
    expect(response.headers.get('content-encoding')).toBe('gzip');
    expect(textOf((await response.json()).result)).toBe('{}');
  });

  test("the rate limit refuses in the app's own words", async () => {
    const { url } = await start((app) => app.use(rateLimit({ limit: 1, message: 'Slow down.' })));
    await echo(url);
    expect(await echo(url)).toMatchObject({ status: 429, text: 'Slow down.' });
  });

  test.each([
    ['json', {}],
    ['json', { strict: false }],
    ['text', { type: '*/*' }],
    ['raw', { type: '*/*' }],
    ['urlencoded', { extended: true }],
  ])('express.%s(%j) may come first', async (parser, options) => {
    const site = await start((app, express) => app.use(express[parser](options)), { prefix: '/api' });
    expect(jsonOf((await echo(site.url, {}, { title: 'Café' })).body.result)).toEqual({ title: 'Café' });
    const { body: list, headers } = modern('tools/list', {}, { 'content-encoding': 'gzip' });
    const { status } = await fetchHttp(site.url, { headers, body: gzipSync(JSON.stringify(list)) });
    expect(status).toBe(parser === 'urlencoded' ? 415 : 200);
    for (const body of ['{', '']) {
      expect(await fetchHttp(site.url, { body })).toMatchObject({ status: 400, body: { jsonrpc: '2.0' } });
    }
    expect((await (await site.connect({ era: LEGACY })).endSession()).status).toBe(204);
  });

  test("in a router too, an earlier parser's error is answered in JSON-RPC", async () => {
    const { url } = await start((app, express) =>
      app.use('/v1', express.Router().use(express.json(), mcpMiddleware({ server: createServer() }))),
    );
    const reply = await fetchHttp(new URL('/v1/mcp', url), { body: '{' });
    expect(reply).toMatchObject({ status: 400, body: { error: { code: -32700 } } });
  });

  test("a body past an earlier parser's limit is refused with that limit", async () => {
    const { url } = await start((app, express) => app.use(express.json()));
    const { status, body } = await echo(url, {}, { text: 'x'.repeat(200_000) });
    expect([status, body.error.message]).toEqual([
      413,
      expect.stringContaining("102400 bytes that the app's own body parser takes"),
    ]);
  });

  test("an earlier parser's 100 kB replace bodyLimit, to the byte", async () => {
    const { url } = await start((app, express) => app.use(express.json()), { bodyLimit: 1000 });
    const { body, headers } = modern('tools/list');
    const statusFor = async (bytes) =>
      (await fetchHttp(url, { headers, body: JSON.stringify(body).padEnd(bytes) })).status;
    expect([await statusFor(102_400), await statusFor(102_401)]).toEqual([200, 413]);
  });

  test("the app's routes keep their bodies, their hosts and their errors", async () => {
    const { app, url } = await start((each, express) => each.use('/parsed', express.json()));
    app.post('/mcp/more', (req, res) => req.pipe(res));
    app.use((error, _req, res, _next) => res.status(418).send(error.type));
    const headers = { host: 'other.example', origin: 'https://other.example' };
    expect(await fetchHttp(`${url}/more`, { body: '{', headers })).toMatchObject({ status: 200, text: '{' });
    expect(await fetchHttp(new URL('/parsed', url), { body: '{' })).toMatchObject({
      status: 418,
      text: 'entity.parse.failed',
    });
  });

  test("a throw goes to pino-http's logger for that request", async () => {
    const lines = [];
    const { url } = await start((app) =>
      app.use(pinoHttp({}, { write: (line) => lines.push(JSON.parse(line)) })),
    );
    const { body } = await fetchHttp(url, modern('tools/call', { name: 'crash' }));
    const { req, err, reference } = lines.find(({ level }) => level === 50);
    expect([req.url, err.stack]).toEqual(['/mcp', expect.stringMatching(/hunter2\n\s+at /)]);
    expect(textOf(body.result)).toContain(reference);
  });

  test("a call ends when the app's own timeout has answered for it", async () => {
    const timeout = (_req, res, next) => {
      void site.server.gates.passed('k started').then(() => res.status(504).end());
      next();
    };
    const site = await start((app) => app.use(timeout));
    const reply = await fetchHttp(site.url, modern('tools/call', { name: 'hold', arguments: { key: 'k' } }));
    expect(reply.status).toBe(504);
    await site.server.gates.passed('k aborted');
  });
});
