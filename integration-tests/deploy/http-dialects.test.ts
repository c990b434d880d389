import { text as readAll } from 'node:stream/consumers';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { HTTP_HOSTS } from '@mcp-mount/test-support/hosts';
import { fetchHttp, sendHttp } from '@mcp-mount/test-support/http';
import { CLIENT_INFO, jsonOf, LEGACY, textOf } from '@mcp-mount/test-support/messages';
import {
  echo,
  modern,
  onTheWire,
  openSocket,
  PROGRESS,
  withProgress,
} from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';

describe.each(HTTP_HOSTS)('on $name', (host) => {
  let site;
  beforeSuite(async () => {
    site = await host.start({ server: createServer(), heartbeatMs: 600_000 });
  });

  test.each([
    [undefined, 'text/event-stream'],
    ['*/*', 'text/event-stream'],
    ['text/*', 'text/event-stream'],
    ['TEXT/EVENT-STREAM;q=0.5,application/json', 'text/event-stream'],
    ['application/json', 'application/json'],
    ['application/json; charset=UTF-8', 'application/json'],
    ['*/*, text/event-stream;q=0', 'application/json'],
  ])('with Accept %s, a call that reports progress comes as %s', async (accept, type) => {
    const request = modern('tools/call', withProgress('progress'), { accept });
    const { headers, messages, body } = await fetchHttp(site.url, request);
    expect(headers['content-type']).toContain(type);
    expect(messages.some(({ method }) => method === PROGRESS)).toBe(type === 'text/event-stream');
    expect(textOf(body.result)).toBe('done');
  });

  test('a plain reply is JSON, unless the client takes only streams', async () => {
    expect((await echo(site.url)).headers['content-type']).toBe('application/json; charset=utf-8');
    const { headers, body } = await echo(site.url, { accept: 'text/event-stream' });
    expect([headers['content-type'], textOf(body.result)]).toEqual(['text/event-stream', '{}']);
  });

  test.each([
    [{ 'content-type': 'application/json; charset=utf-8' }, 200],
    [{ 'content-type': 'Application/JSON;charset="UTF-8"' }, 200],
    [{ 'transfer-encoding': 'chunked' }, 200],
    [{ expect: '100-continue' }, 200],
    [{ 'content-type': undefined }, 415],
    [{ 'content-type': 'text/plain' }, 415],
    [{ 'content-type': 'application/x-www-form-urlencoded' }, 415],
    [{ 'content-type': 'json' }, 415],
    [{ accept: 'text/html' }, 406],
  ])('%j gets %i, in JSON-RPC', async (headers, expected) => {
    const { status, body } = await echo(site.url, headers);
    expect([status, body.jsonrpc]).toEqual([expected, '2.0']);
  });

  test.each(['/', '?tenant=a', '/?tenant=a'])('/mcp%s is served, not redirected', async (tail) => {
    expect((await echo(site.url + tail)).status).toBe(200);
  });

  test.each([200_000, 3_000_000])('an argument of %i bytes is served', async (bytes) => {
    const text = 'é'.repeat(bytes / 2);
    expect(jsonOf((await echo(site.url, {}, { text })).body.result).text === text).toBe(true);
  });

  const { body: message, headers } = modern('tools/call', { name: 'echo', arguments: { title: 'Café' } });
  const json = JSON.stringify(message);

  test.each([
    ['a byte order mark', `\ufeff${json}`],
    ['indentation and CRLF', `${JSON.stringify(message, null, '\t').replaceAll('\n', '\r\n')}\r\n`],
  ])('a body with %s is read', async (_name, body) => {
    expect(jsonOf((await fetchHttp(site.url, { headers, body })).body.result)).toEqual({ title: 'Café' });
  });

  test.each([
    ['Latin-1', Buffer.from(json, 'latin1'), 'another encoding'],
    ['UTF-16', Buffer.from(`\ufeff${json}`, 'utf16le'), 'another encoding'],
    ['gzip that no header declares', gzipSync(json), 'compressed'],
    ['nothing', '', 'empty'],
    ['two messages', `${json}\n${json}`, `position ${json.length + 1}`],
  ])('a body of %s is refused with the cause', async (_name, body, cause) => {
    const reply = await fetchHttp(site.url, { headers, body });
    expect([reply.status, reply.body.error.code]).toEqual([400, -32700]);
    expect(reply.body.error.message).toContain(cause);
  });

  test.each([
    ['gzip', gzipSync(json)],
    ['br', brotliCompressSync(json)],
    ['zstd', Buffer.from([0x28, 0xb5, 0x2f, 0xfd])],
  ])('a body in %s gets 415', async (encoding, body) => {
    const reply = await fetchHttp(site.url, { headers: { ...headers, 'content-encoding': encoding }, body });
    expect([reply.status, reply.headers['accept-encoding']]).toEqual([415, 'identity']);
    expect(reply.body.error.message).toContain('Send it uncompressed');
  });

  test('a notification gets 202 and no body', async () => {
    const client = await site.connect({ era: LEGACY });
    expect(await client.notify('notifications/roots/list_changed')).toMatchObject({ status: 202, text: '' });
  });

  test.each([
    ['2024-10-07', undefined],
    ['2099-01-01', '2099-01-01'],
    [LEGACY, 'latest'],
  ])('initialize for %s with the header %s is answered with a known version', async (version, header) => {
    const params = { protocolVersion: version, capabilities: {}, clientInfo: CLIENT_INFO };
    const body = { jsonrpc: '2.0', id: 0, method: 'initialize', params };
    const reply = await fetchHttp(site.url, { body, headers: { 'mcp-protocol-version': header } });
    expect(reply.body.result.protocolVersion).toBe(LEGACY);
  });

  test.each([
    { 'content-type': 'application/json' },
    { 'content-type': 'application/json', 'content-length': '0' },
    { 'content-type': 'text/plain', accept: undefined },
    { 'content-type': undefined },
  ])('DELETE with %j and no body ends the session', async (extra) => {
    const client = await site.connect({ era: LEGACY });
    const ended = await fetchHttp(site.url, { method: 'DELETE', headers: client.headersFor({}, extra) });
    expect(ended.status).toBe(204);
    expect((await client.sendRaw({ jsonrpc: '2.0', id: 1, method: 'ping' })).status).toBe(404);
  });

  test.each([
    ['2025-03-26', 200],
    ['2025-06-18', 400],
    [LEGACY, 400],
  ])('a batch on a %s session gets %i', async (era, status) => {
    const client = await site.connect({ era });
    expect((await client.sendRaw([{ jsonrpc: '2.0', id: 1, method: 'ping' }])).status).toBe(status);
  });

  test.each(['GET', 'HEAD', 'PUT', 'PATCH'])('%s gets 405 and the methods to use', async (method) => {
    const { status, headers: got } = await fetchHttp(site.url, { method });
    expect([status, got.allow]).toEqual([405, 'GET, POST, DELETE, OPTIONS']);
  });

  test('a stream with nothing to say sends its headers and a first byte at once', async () => {
    const stream = await (await site.connect({ era: LEGACY })).listen();
    expect((await stream.response).headers).toMatchObject({
      'content-type': 'text/event-stream',
      'cache-control': 'no-cache, no-store, no-transform',
      'x-accel-buffering': 'no',
    });
    await expect.poll(() => stream.text).toBe(':\n\n');
  });

  test.each(['HTTP/1.1', 'HTTP/1.0'])('in %s, Connection: close holds for a stream', async (version) => {
    const socket = await openSocket(site.port);
    const request = modern('tools/call', withProgress('progress'), { connection: 'close' });
    socket.write(onTheWire(request).replace('HTTP/1.1', version));
    expect(await readAll(socket)).toMatch(/connection: close[^]*progress[^]*done/i);
  });

  test('the heartbeats of many streams share one timer', async () => {
    const { url } = await host.start({ server: createServer(), heartbeatMs: 4 * 37 });
    const startedAt = performance.now();
    const timers = vi.spyOn(globalThis, 'setTimeout');
    const request = modern('subscriptions/listen', { notifications: {} });
    const streams = Array.from({ length: 50 }, () => sendHttp(url, request));
    const beats = ({ text }) => text.split(':\n\n').length - 2;
    await expect.poll(() => Math.min(...streams.map(beats))).toBeGreaterThan(0);

    const ticks = timers.mock.calls.filter(([, ms]) => ms === 37).length;
    timers.mockRestore();
    expect(ticks).toBeGreaterThanOrEqual(4);
    expect(ticks).toBeLessThan((performance.now() - startedAt) / 18 + 2);
  });
});
