import { once } from 'node:events';
import { createConnection } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { FASTIFY, FETCH, WRITERS } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { isReply, LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { modern, onTheWire, openSocket, PROGRESS, withProgress } from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';

const MIB = 1024 * 1024;

async function memoryInUse() {
  for (let pass = 0; pass < 3; pass++) {
    await nextTurn();
    globalThis.gc();
  }
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

/** Lets sockets take what they can in between, so that it is the client that falls behind. */
async function repeat(times, act) {
  for (let index = 0; index < times; index++) {
    await act(index);
    if (index % 20 === 0) await nextTurn();
  }
}

async function start(host, options) {
  const server = createServer({ logger: recordingLogger() });
  const requests = [];
  server.use((ctx, next) => {
    requests.push(new WeakRef(ctx.requestContext.request), new WeakRef(ctx));
    return next();
  });
  return { ...(await host.start({ server, drainMs: 0, ...options })), requests };
}

async function stalled(client, method, params) {
  const sent = client.send(method, params);
  const response = (await sent.response).pause();
  return Object.assign(sent, { resume: () => response.resume() });
}

test('repeated notices for a client that does not read are merged', async () => {
  const { server, connect } = await start(FASTIFY);
  const uris = ['a', 'b', 'last'].map((name) => `depot://shelf/${name}`.padEnd(8000, 'x'));
  const notifications = { resourceSubscriptions: uris };
  const stream = await stalled(await connect(), 'subscriptions/listen', { notifications });

  const before = await memoryInUse();
  await repeat(4000, (index) => server.notifyResourceUpdated(uris[index % 2]));
  await server.notifyResourceUpdated(uris[2]);
  expect((await memoryInUse()) - before).toBeLessThan(MIB);

  stream.resume();
  await expect.poll(() => stream.inbox.messages.at(-1).params.uri === uris[2]).toBe(true);
  expect(stream.inbox.messages.length).toBeLessThan(2000);
  expect(stream.inbox.isClosed).toBe(false);
});

describe.each(WRITERS)('on $name', (host) => {
  test('a caller that does not read gets the newest progress and its result', async () => {
    const { server, connect } = await start(host);
    server.tool('flood', {}, async (_args, ctx) => {
      await ctx.reportProgress(0);
      await server.gates.passed('go');
      await repeat(20_000, async (index) => {
        await ctx.reportProgress(index + 1, undefined, 'x'.repeat(1000));
        await ctx.session.sendLogMessage('error', `書${index}`.padEnd(1000, 'x'));
      });
      server.gates.open('flooded');
      return server.gates.passed('finish');
    });
    const client = await connect({ era: LEGACY });
    await client.result('logging/setLevel', { level: 'debug' });
    const call = await stalled(client, 'tools/call', withProgress('flood'));

    const before = await memoryInUse();
    server.gates.open('go');
    await server.gates.passed('flooded');
    expect((await memoryInUse()) - before).toBeLessThan(MIB);

    server.gates.open('finish', 'the result');
    call.resume();
    await call.inbox.closed();
    const { messages } = call.inbox;
    expect(messages.findLast(({ method }) => method === PROGRESS).params.progress).toBe(20_000);
    expect(textOf(messages.find(isReply).result)).toBe('the result');
  });

  test('a subscriber that reads gets a burst on 1,000 URIs whole', async () => {
    const { server, connect } = await start(host);
    const uris = Array.from({ length: 1000 }, (_, index) => `depot://shelf/${index}`.padEnd(100, 'x'));
    const stream = await (await connect()).listen({ resourceSubscriptions: uris });
    await Promise.all(uris.map((uri) => server.notifyResourceUpdated(uri)));
    await expect.poll(() => stream.inbox.messages.slice(1).map(({ params }) => params?.uri)).toEqual(uris);
  });

  test('nothing is left of 1,000 abandoned calls and streams', async () => {
    const { port, connect, requests } = await start(host, { resumeMs: 100 });
    const session = (await connect({ era: LEGACY })).headersFor({});
    const question = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'confirm' } };
    const kinds = (index) => [
      modern('tools/call', withProgress('until_aborted')),
      modern('subscriptions/listen', { notifications: { toolsListChanged: true } }),
      modern('subscriptions/listen', {
        notifications: { resourceSubscriptions: [`depot://shelf/${index}`] },
      }),
      { body: question, headers: { 'content-type': 'application/json', ...session } },
    ];
    async function abandon(request) {
      const socket = createConnection(port, '127.0.0.1');
      socket.write(onTheWire(request));
      await once(socket, 'data');
      socket.destroy();
    }

    requests.length = 0;
    await repeat(250, (index) => Promise.all(kinds(index).map(abandon)));
    expect(requests).toHaveLength(2 * 1000);
    await expect.poll(() => survivors(requests)).toBe(0);
  });

  test('nor of a GET stream that was refused', async () => {
    const requests = [];
    const { httpServer, connect } = await host.start({ server: createServer(), maxStreams: 0 });
    const client = await connect({ era: LEGACY });
    httpServer.on('request', (request) => requests.push(new WeakRef(request)));
    expect((await (await client.listen()).response).statusCode).toBe(503);
    expect(requests).toHaveLength(1);
    await expect.poll(() => survivors(requests)).toBe(0);
  });

  test.skipIf(host === FETCH)('nor of requests that waited behind a stream on their connection', async () => {
    const { port, requests } = await start(host);
    const socket = await openSocket(port);
    socket.write(onTheWire(modern('subscriptions/listen', { notifications: {} })).repeat(20));
    await expect.poll(() => requests.length).toBe(2 * 20);
    socket.destroy();
    await expect.poll(() => survivors(requests)).toBe(0);
  });
});

async function survivors(references) {
  await memoryInUse();
  return references.filter((reference) => reference.deref()).length;
}
