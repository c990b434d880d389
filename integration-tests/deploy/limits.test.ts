import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { EXPRESS, HTTP_HOSTS } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { jsonOf, LEGACY, modernRequest, textOf } from '@mcp-mount/test-support/messages';
import { describeAllTargets } from '@mcp-mount/test-support/shared-client';
import {
  echo,
  modern,
  onTheWire,
  openSocket,
  SERVER,
  withProgress,
} from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';

const MIB = 1024 * 1024;
const nested = (levels) => JSON.parse('['.repeat(levels) + ']'.repeat(levels));
const shelves = (count) => Array.from({ length: count }, (_, index) => `depot://shelf/${index}`);
const uriOfLength = (length) => 'depot://shelf/'.padEnd(length, 'x');

describeAllTargets(SERVER, ({ era, name }) => {
  test('a message may nest 128 levels', async ({ client }) => {
    expect(jsonOf(await client.call('echo', { list: nested(125) }))).toEqual({ list: nested(125) });
    await expect(client.call('echo', { list: nested(126) })).rejects.toMatchObject({
      code: -32600,
      message: expect.stringContaining('128 levels'),
    });
    const params = `{"list":${'['.repeat(40_000)}${']'.repeat(40_000)}}`;
    const { body } = await client.sendRaw(`{"jsonrpc":"2.0","id":"deep","method":"ping","params":${params}}`);
    expect(body).toMatchObject({ id: 'deep', error: { code: -32600 } });
  });

  test('a message may have 50,000 values', async ({ client }) => {
    // Beside the items there are the message, its three texts, its params and the list.
    const ping = (values) => ({
      jsonrpc: '2.0',
      method: 'ping',
      params: { list: Array(values - 6).fill(0) },
      id: 'many',
    });
    expect((await client.sendRaw(JSON.stringify(ping(50_000)))).body.error?.message ?? '').not.toMatch(
      /maxValues/,
    );
    expect((await client.sendRaw(JSON.stringify(ping(50_001)))).body).toMatchObject({
      id: 'many',
      error: { code: -32600, message: expect.stringMatching(/50000 JSON values.*maxValues/) },
    });
  });

  test('a message may have 4 MiB', async ({ client }) => {
    expect(textOf(await client.call('pollution', { text: 'x'.repeat(4 * MIB - 1000) }))).toBe('null');
    const { body } = await client.sendRaw(`"${'x'.repeat(4 * MIB - 1)}"`);
    expect(body.error).toEqual({ code: -32600, message: expect.stringMatching(/4194304 bytes.*bodyLimit/) });
  });

  test('a message of exactly 4 MiB is served', async ({ client }) => {
    const empty = { jsonrpc: '2.0', id: 'full', method: 'tools/list', params: { text: '' } };
    const { length } = JSON.stringify(
      client.isModern ? modernRequest('full', 'tools/list', { text: '' }) : empty,
    );
    const params = { text: 'x'.repeat(4 * MIB - length) };
    expect(await client.result('tools/list', params, { id: 'full' })).toHaveProperty('tools');
  });

  test('a URI may have 8,192 characters', async ({ client }) => {
    const refusal = { code: -32602, message: expect.stringContaining('8192') };
    expect((await client.result('resources/read', { uri: uriOfLength(8192) })).contents).toHaveLength(1);
    const uri = uriOfLength(8193);
    await expect(client.result('resources/read', { uri })).rejects.toMatchObject(refusal);
    const watching = client.isModern
      ? client.result('subscriptions/listen', { notifications: { resourceSubscriptions: [uri] } })
      : client.result('resources/subscribe', { uri });
    await expect(watching).rejects.toMatchObject(refusal);
  });

  test('__proto__ keys harm nothing', async ({ client }) => {
    const poison = '"__proto__":{"polluted":true}';
    const args = JSON.parse(
      `{${poison},"list":[{${poison},"a":1}],"constructor":{"prototype":{"polluted":1}}}`,
    );
    const params = { name: 'echo', arguments: args, _meta: JSON.parse(`{${poison}}`) };
    expect(textOf(await client.result('tools/call', params))).toBe(
      '{"list":[{"a":1}],"constructor":{"prototype":{"polluted":1}}}',
    );
    expect(textOf(await client.call('pollution'))).toBe('null');
  });

  // A session subscribes with one request for each URI, so one framework stands for all.
  if (era === LEGACY && !/^(Fastify|stdio)/.test(name)) return;
  test('a subscription may watch 1,000 URIs', { timeout: 120_000 }, async ({ client }) => {
    await client.listen({ resourceSubscriptions: shelves(1000) });
    const oneMore =
      era === LEGACY
        ? client.result('resources/subscribe', { uri: 'depot://shelf/more' })
        : client.result('subscriptions/listen', { notifications: { resourceSubscriptions: shelves(1001) } });
    await expect(oneMore).rejects.toMatchObject({ code: -32602, message: expect.stringContaining('1000') });
  });
});

describe.each(HTTP_HOSTS)('on $name', (host) => {
  const start = (options) => host.start({ server: createServer(), ...options });

  test('a body that is declared too large is refused before it is sent', async () => {
    const socket = await openSocket((await start()).port);
    socket.write(onTheWire(modern('tools/list', {}, { 'content-length': 10_000 * MIB })));
    expect(String((await once(socket, 'data'))[0])).toMatch(/^HTTP\/1.1 413[^]*-32600/);
  });

  test('maxValues counts values, and not what a text holds', async () => {
    const { url } = await start({ maxValues: 100 });
    const list = Array(100).fill({});
    expect((await echo(url, {}, { text: JSON.stringify(list) })).status).toBe(200);
    const { status, body } = await echo(url, {}, { list });
    expect([status, body.error.message]).toEqual([413, expect.stringContaining('100 JSON values')]);
  });

  test('a chunked body is refused at bodyLimit', async () => {
    const { url } = await start({ bodyLimit: 1000 });
    const { status, body } = await echo(url, { 'transfer-encoding': 'chunked' }, { text: 'x'.repeat(MIB) });
    expect([status, body.error.message]).toEqual([413, expect.stringContaining('1000 bytes')]);
  });

  test('a client that sends its whole body before it reads still gets the refusal', async () => {
    const socket = await openSocket((await start()).port);
    const request = modern('tools/list', { text: 'x'.repeat(30 * MIB) }, { connection: 'close' });
    expect(await new Promise((resolve) => socket.write(onTheWire(request), resolve))).toBeFalsy();
    expect(await text(socket)).toMatch(/^HTTP\/1.1 413/);
  });

  test('past maxStreams, subscribers get 503 and calls get JSON, until a stream ends', async () => {
    const { url, connect } = await start({ maxStreams: 2 });
    const client = await connect();
    const streams = [await client.listen(), await client.listen()];
    const refused = await fetchHttp(url, modern('subscriptions/listen', { notifications: {} }));
    expect(refused).toMatchObject({ status: 503, headers: { 'retry-after': '1' }, body: { id: 1 } });
    expect(refused.body.error.message).toContain('maxStreams');
    expect((await (await (await connect({ era: LEGACY })).listen()).response).statusCode).toBe(503);

    const messageCount = async () =>
      (await fetchHttp(url, modern('tools/call', withProgress('progress')))).messages.length;
    expect(await messageCount()).toBe(1);
    streams[0].cancel();
    await expect.poll(messageCount).toBe(2);
  });

  test("a URI that passes Node's 16 KiB of headers in Mcp-Name gets 431", async () => {
    const { url } = await start();
    const statusFor = async (length) =>
      (await fetchHttp(url, modern('resources/read', { uri: 'depot://shelf/'.padEnd(length, '書') }))).status;
    // Each of these characters takes four in base64.
    expect([await statusFor(4000), await statusFor(4110)]).toEqual([200, 431]);
  });

  test('log messages that a client does not read are dropped with one warning', async () => {
    const logger = recordingLogger();
    const server = createServer({ logger }).tool('chatter', {}, async (_args, { session }) => {
      // All in one turn, in which no client can read.
      for (let count = 0; count < 1000; count++) void session.sendLogMessage('error', 'x'.repeat(10_000));
    });
    const call = (await (await start({ server })).connect({ era: LEGACY })).send('tools/call', {
      name: 'chatter',
    });
    expect((await call.reply()).result.isError).toBeUndefined();
    expect(call.inbox.messages.length).toBeLessThan(1000);
    expect(logger.lines.filter(({ message }) => message.startsWith('Dropping'))).toHaveLength(1);
  });

  test('a throw is logged with its stack, and the client sees only the reference', async () => {
    const logger = recordingLogger();
    const { url } = await start({ server: createServer({ logger }) });
    const reply = await fetchHttp(url, modern('tools/call', { name: 'crash' }));
    const { err, reference } = logger.lines.find(({ level }) => level === 'error');
    expect(err.stack).toMatch(/hunter2\n\s+at /);
    expect(reply.text).toContain(reference);
    expect(reply.text).not.toContain('hunter2');
  });
});

test("maxValues holds for what the app's own parser has read", async () => {
  const before = (app, express) => app.use(express.json());
  const { url } = await EXPRESS.start({ server: createServer(), before, maxValues: 100 });
  const { status, body } = await echo(url, {}, { list: Array(100).fill(0) });
  expect([status, body.error.message]).toEqual([413, expect.stringContaining('100 JSON values')]);
});
