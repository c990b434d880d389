import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { McpServer } from 'mcp-mount';
import { describe, expect, test } from 'vitest';
import { EXPRESS, FASTIFY, WRITERS } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { createExtension } from '@mcp-mount/core';

const CHUNK = Buffer.alloc(64 * 1024, 'x');
/** 64 MiB, which is more than all the socket buffers on the way can hold. */
const CHUNKS = 1024;

async function start(host, route, options) {
  const extension = createExtension(() => ({ publicRoutes: [{ path: '/things/:id', ...route }] }));
  const server = new McpServer({ name: 'Shop', logger: recordingLogger(), extensions: [extension] });
  const site = await host.start({ server, ...options });
  return { ...site, thing: `${site.url}/things/7` };
}

/** Resolves with a count once it has stood still for several requests to the same server. */
async function settled(site, count) {
  for (let last, calm = 0; ; last = count()) {
    await fetchHttp(site.url, { method: 'OPTIONS' });
    calm = count() === last ? calm + 1 : 0;
    if (calm === 5) return last;
  }
}

function endless(onCancel) {
  const source = { pulled: 0 };
  source.body = new ReadableStream({
    pull: (controller) => (++source.pulled > CHUNKS ? controller.close() : controller.enqueue(CHUNK)),
    cancel: onCancel,
  });
  return source;
}

async function get(url) {
  const [response] = await once(request(url, { agent: false }).end(), 'response');
  return response.on('error', () => {});
}

describe.each(WRITERS)("an extension's public route on $name", (host) => {
  test('needs no credential, and is told where the request arrived', async () => {
    const handle = async (request, { publicUrl, params }) =>
      Response.json({ url: request.url, body: await request.text(), publicUrl, id: params.id });
    const options = { publicUrl: 'https://shop.example/mcp', auth: { identify: () => null } };
    const { thing } = await start(host, { handle }, options);
    expect(await (await fetch(`${thing}?a=1`, { method: 'POST', body: 'hello' })).json()).toEqual({
      url: 'https://shop.example/mcp/things/7?a=1',
      body: 'hello',
      publicUrl: 'https://shop.example/mcp',
      id: '7',
    });
    expect((await fetchHttp(thing, { method: 'GET', headers: { host: 'other.example' } })).status).toBe(403);
  });

  test('has its response read only as fast as the client takes it, and hears of a hang-up', async () => {
    let source, signal;
    const cancelled = new Promise((resolve) => (source = endless(resolve)));
    const handle = async (request) => (({ signal } = request), new Response(source.body));
    const site = await start(host, { streams: true, handle });
    const response = await get(site.thing);
    expect(await settled(site, () => source.pulled)).toBeLessThan(CHUNKS / 2);
    expect(signal.aborted).toBe(false);
    response.destroy();
    await cancelled;
    await expect.poll(() => signal.aborted).toBe(true);
  });

  test("gets a request's body only as fast as it reads", async () => {
    let begin;
    const begun = new Promise((resolve) => (begin = resolve));
    async function handle({ body }) {
      await begun;
      let length = 0;
      for await (const chunk of body) length += chunk.length;
      return new Response(String(length));
    }
    const site = await start(host, { streams: true, handle });
    const outgoing = request(site.thing, { method: 'POST', headers: { 'content-type': 'image/png' } });
    let sent = 0;
    const send = () => (sent++ < CHUNKS ? outgoing.write(CHUNK, send) : outgoing.end());
    send();
    expect(await settled(site, () => sent)).toBeLessThan(CHUNKS / 2);
    begin();
    expect(await text((await once(outgoing, 'response'))[0])).toBe(String(CHUNKS * CHUNK.length));
  });

  test('can refuse a client that is still sending', async () => {
    const handle = async () => new Response('No.', { status: 413, headers: { 'content-length': '3' } });
    const { thing } = await start(host, { streams: true, handle });
    const response = await fetch(thing, { method: 'POST', body: new Blob([Buffer.alloc(16 << 20)]) });
    expect([response.status, await response.text()]).toEqual([413, 'No.']);
  });

  test('cuts the connection if its response fails, so that a part cannot pass for the whole', async () => {
    let controller;
    const body = new ReadableStream({ start: (given) => (controller = given).enqueue(CHUNK) });
    const { thing } = await start(host, { streams: true, handle: async () => new Response(body) });
    const response = await get(thing);
    controller.error(new Error('The disk has failed.'));
    await expect(text(response)).rejects.toThrow('aborted');
  });

  test('is waited for in a drain, and then cut off', async () => {
    const sources = [];
    const handle = async () => new Response(sources[sources.push(endless()) - 1].body);
    const { thing, server } = await start(host, { streams: true, handle });
    const [reader, idler] = [await get(thing), await get(thing)];
    const closed = server.close();
    expect(await text(reader)).toHaveLength(CHUNKS * CHUNK.length);
    await Promise.all([closed, server.close({ drainMs: 0 })]);
    await expect(text(idler)).rejects.toThrow('aborted');
  });
});

test("a secret URL stays out of Fastify's log, whatever the method and whatever follows it", async () => {
  let log = '';
  const fastify = { logger: { level: 'debug', stream: { write: (line) => (log += line) } } };
  const { thing } = await start(
    FASTIFY,
    { isSecret: true, handle: async () => new Response('') },
    { fastify },
  );
  for (const method of ['GET', 'POST', 'PUT', 'PATCH', 'DELETE']) await fetch(thing, { method });
  for (const rest of ['/', '/report.pdf']) await fetch(thing + rest);
  expect(log).toContain('"url":"/mcp/things/:id"');
  expect(log).not.toContain('/things/7');
});

test('a route that streams says so if the app has already read the body', async () => {
  const before = (app, express) => app.use(express.text());
  const logger = recordingLogger();
  const extension = createExtension(() => ({ publicRoutes: [{ path: '/in', streams: true, handle() {} }] }));
  const { url } = await EXPRESS.start({
    before,
    server: new McpServer({ name: 'Shop', logger, extensions: [extension] }),
  });
  const response = await fetch(`${url}/in`, { method: 'POST', body: 'hello' });
  expect(await response.text()).toContain('Mount the MCP endpoint before the middleware');
});
