import pino from 'pino';
import { pinoHttp } from 'pino-http';
import { describe, expect, test } from 'vitest';
import { as, guarded, SETUPS, whoami } from '@mcp-mount/test-support/callers';
import { EXPRESS, FASTIFY } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { MODERN } from '@mcp-mount/test-support/messages';
import { cancelCall, createServer } from './server.js';

const ADA = as({ subject: 'ada', tenant: 'acme', clientId: 'app' });

describe.each(SETUPS)('the request line on $name', ({ host, era }) => {
  async function serve() {
    const logger = recordingLogger();
    const site = await host.start({ server: createServer({ logger }), ...guarded() });
    const client = await site.connect({ era, headers: ADA });
    logger.lines.length = 0;
    return { site, client, lines: logger.lines };
  }

  test('says who asked what, without the arguments or the token', async () => {
    const { client, lines } = await serve();
    await client.call('search', { query: 'private' }, { id: 7 });
    expect(lines).toEqual([
      {
        level: 'debug',
        message: 'MCP request',
        method: 'tools/call',
        target: 'search',
        requestId: 7,
        protocolVersion: era,
        subject: 'ada',
        clientId: 'app',
        tenant: 'acme',
        clientName: 'wire-client',
        outcome: 'ok',
        resultBytes: 59,
        durationMs: expect.any(Number),
      },
    ]);
  });

  test('comes once for each way to end', async () => {
    const { client, lines } = await serve();
    await client.call('refuse');
    await client.request('tools/call', { name: 'fail' });
    const missing = await client.request('resources/read', { uri: 'books://absent' });
    await client.listen({ toolsListChanged: true });
    await cancelCall(client);
    await expect
      .poll(() => lines)
      .toMatchObject([
        { target: 'refuse', outcome: 'tool_error' },
        { target: 'fail', outcome: 'tool_error', code: 4001, error: 'Closed to Bearer [token].' },
        { target: 'books://absent', outcome: 'error', code: missing.error.code },
        ...(era === MODERN ? [{ method: 'subscriptions/listen', outcome: 'ok' }] : []),
        { target: 'hang', outcome: 'cancelled' },
      ]);
  });

  test('comes for a request that is refused', async () => {
    const { site, lines } = await serve();
    await whoami(site.url, { authorization: 'Bearer s3cr3t' });
    await fetchHttp(site.url, { body: '{', headers: ADA });
    expect(lines).toMatchObject([
      { outcome: 'refused', status: 401, error: expect.stringContaining('The token was refused.') },
      { outcome: 'refused', status: 400, code: -32700, subject: 'ada', tenant: 'acme' },
    ]);
    expect(JSON.stringify(lines)).not.toContain('s3cr3t');
  });

  test("cuts a client's text short", async () => {
    const { client, lines } = await serve();
    await client.call('x'.repeat(4000));
    expect(lines[0].target).toBe(`${'x'.repeat(256)}…`);
  });
});

test.each([
  ['Fastify', FASTIFY, (log) => ({ fastify: { loggerInstance: log } }), 'reqId'],
  ['pino-http', EXPRESS, (logger) => ({ before: (app) => app.use(pinoHttp({ logger })) }), 'req'],
])(
  "the line goes to the request's logger of %s, while that is at debug level",
  async (_name, host, use, field) => {
    const lines = [];
    const log = pino({ level: 'info' }, { write: (line) => lines.push(JSON.parse(line)) });
    const { url } = await host.start({ server: createServer(), ...use(log) });
    await whoami(url);
    log.level = 'debug';
    await whoami(url);
    expect(lines.filter(({ msg }) => msg === 'MCP request')).toMatchObject([
      { level: 20, target: 'whoami', [field]: expect.anything() },
    ]);
  },
);

test('no line is built for a logger that would drop it', async () => {
  const logger = { ...recordingLogger(), isLevelEnabled: () => false };
  const { url } = await FASTIFY.start({ server: createServer({ logger }), ...guarded() });
  await whoami(url, ADA);
  await whoami(url);
  expect(logger.lines).toEqual([]);
});

test("Fastify's logLevel turns the line on for the mount alone", async () => {
  const lines = [];
  const logger = { stream: { write: (line) => lines.push(JSON.parse(line)) } };
  const { url } = await FASTIFY.start({ server: createServer(), fastify: { logger }, logLevel: 'debug' });
  await whoami(url);
  expect(lines).toContainEqual(expect.objectContaining({ msg: 'MCP request', outcome: 'ok' }));
});
