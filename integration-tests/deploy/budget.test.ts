import { once } from 'node:events';
import { Agent } from 'node:http';
import { describe, expect, test } from 'vitest';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { modern, onTheWire, openSocket, withProgress } from '@mcp-mount/test-support/deploy-calls';
import { fetchHttp, sendHttp } from '@mcp-mount/test-support/http';
import { ERAS, LEGACY, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { startSmall } from './small-heap.js';

const MIB = 1024 * 1024;
const NO_ROOM = { code: -32603, message: expect.stringContaining('memory budget') };
const statusOf = async (sent) => (await sent.response).statusCode;
const healthOf = async ({ url }) => (await fetchHttp(new URL('/healthz', url), { method: 'GET' })).status;

function connect({ url }, user, era = MODERN) {
  const client = new HttpWireClient(url, { era, headers: { 'x-user': user } });
  whenFinished(() => client.close());
  return client.connect();
}

let serial = 0;
const newUri = (length) => `depot://attic/${serial++}`.padEnd(length, '書');
const listen = (client, uris = 0, length = 8000) =>
  client.send('subscriptions/listen', {
    notifications: { resourceSubscriptions: Array.from({ length: uris }, () => newUri(length)) },
  });

/** Sends requests, several at a time, until one gets 503. Gives those that were served, and that one. */
async function untilRefused(send, atOnce = 1) {
  const served = [];
  while (served.length < 10_000) {
    const sent = Array.from({ length: atOnce }, send);
    const statuses = await Promise.all(sent.map(statusOf));
    served.push(...sent.filter((_, index) => statuses[index] === 200));
    if (statuses.includes(503)) return { served, refused: sent[statuses.indexOf(503)] };
  }
  throw new Error('Nothing was refused.');
}

/** Resolves once the reply has begun, and reads no more of it. */
async function stall({ port }, request, times = 1) {
  const socket = await openSocket(port);
  socket.write(onTheWire(request).repeat(times));
  await once(socket, 'readable');
  return socket;
}

const asJson = (length, headers) => modern('tools/call', { name: 'large', arguments: { length } }, headers);
const asStream = (length, headers) => modern('tools/call', withProgress('large', { length }), headers);

test("on 256 MB, one caller's mixed load ends no process and locks out no other caller", async () => {
  const site = await startSmall('fastify', { hasAuth: true });
  const before = await site.memory();
  const [max, maxLegacy, ada] = [
    await connect(site, 'max'),
    await connect(site, 'max', LEGACY),
    await connect(site, 'ada'),
  ];
  const text = '書'.padEnd(300_000, 'x');
  const sockets = [];
  const loads = [
    () => statusOf(listen(max)),
    () => statusOf(listen(max, 10)),
    () => statusOf(max.send('tools/call', { name: 'review', arguments: { text } })),
    () => statusOf(maxLegacy.send('tools/call', { name: 'review', arguments: { text } })),
    () => maxLegacy.request('resources/subscribe', { uri: newUri(8000) }),
    () => statusOf(max.send('tools/call', { name: 'later', arguments: { text } })),
    async () => sockets.push(await stall(site, asJson(6 * MIB, { 'x-user': 'max' }))),
    async () => {
      const call = max.send('tools/call', withProgress('deaf', { text }));
      await call.response;
      call.hangUp();
    },
  ];
  max.capabilities = { ...max.capabilities, extensions: { 'io.modelcontextprotocol/tasks': {} } };

  const { inputRequests, requestState } = await ada.call('confirm');
  for (let round = 0; round < 100; round++) {
    const [served] = await Promise.all([ada.call('echo'), ...loads.map((load) => load())]);
    expect(textOf(served)).toBe('{}');
  }
  const { refused } = await untilRefused(() => listen(max), 20);
  expect(await refused.response).toMatchObject({ statusCode: 503, headers: { 'retry-after': '1' } });
  expect((await refused.reply()).error).toEqual(NO_ROOM);

  const inputResponses = { [Object.keys(inputRequests)[0]]: { action: 'decline' } };
  const answered = await ada.result('tools/call', { name: 'confirm', requestState, inputResponses });
  expect(textOf(answered)).toBe('decline');
  expect([await statusOf(listen(ada, 10)), await healthOf(site)]).toEqual([200, 200]);
  const full = await site.memory();
  const growth = full.heapUsed + full.arrayBuffers - before.heapUsed;
  expect(growth).toBeGreaterThan(full.heapLimit / 12);
  expect(growth).toBeLessThan(full.heapLimit / 2);

  for (const socket of sockets) socket.destroy();
  await Promise.all([max.close(), maxLegacy.close(), ada.call('open')]);
  await expect.poll(() => statusOf(listen(max, 10))).toBe(200);
}, 180_000);

describe('on a heap of 64 MB, with default options', () => {
  test('plain listen streams get 503, calls are still served, and the room comes back', async () => {
    const site = await startSmall('fastify', { heapMb: 64 });
    const client = await connect(site);
    const { served, refused } = await untilRefused(() => listen(client), 50);
    expect((await refused.reply()).error).toEqual(NO_ROOM);
    expect(served.length).toBeGreaterThan(1000);
    expect(textOf(await client.call('echo'))).toBe('{}');
    for (const stream of served.slice(0, 100)) stream.cancel();
    await expect.poll(() => statusOf(listen(client))).toBe(200);
  });

  test.each(ERAS)(
    'hung calls of %s that their clients have left get 503, until the handlers return',
    async (era) => {
      const site = await startSmall('fastify', { heapMb: 64, hasAuth: true });
      const [max, ada] = [await connect(site, 'max', era), await connect(site, 'ada')];
      function abandon() {
        const call = max.send('tools/call', withProgress('deaf', { text: '' }));
        void call.response.then(({ statusCode }) => statusCode === 200 && call.hangUp());
        return call;
      }
      const { refused } = await untilRefused(abandon, 50);
      expect((await refused.reply()).error).toEqual(NO_ROOM);
      await ada.call('open');
      await expect.poll(() => statusOf(max.send('tools/call', { name: 'echo' }))).toBe(200);
    },
  );

  test("a session's stream is refused until there is room", async () => {
    const site = await startSmall('node', { heapMb: 64 });
    const [session, client] = [await connect(site, 'max', LEGACY), await connect(site)];
    await session.result('resources/subscribe', { uri: newUri(8000) });
    const { served } = await untilRefused(() => listen(client, 10));
    await untilRefused(() => listen(client));
    const refused = await session.listen();
    expect([await statusOf(refused), (await refused.inbox.take()).error]).toEqual([503, NO_ROOM]);
    served[0].cancel();
    await expect.poll(async () => statusOf(await session.listen())).toBe(200);
  });

  test('large bodies get 503 while their callers are slow to identify', async () => {
    const site = await startSmall('fastify', { heapMb: 64, hasAuth: true });
    const [slow, ada] = [await connect(site, 'slow'), await connect(site, 'ada')];
    const params = { name: 'pollution', arguments: { text: 'x'.repeat(2 * MIB) } };
    const calls = Array.from({ length: 10 }, () => slow.send('tools/call', params));
    expect(await Promise.race(calls.map(statusOf))).toBe(503);
    await ada.call('open');
    expect(await Promise.all(calls.map(statusOf))).toContain(200);
  });
});

test.runIf(process.platform === 'linux')(
  "with 1,024 open files, 1,100 streams leave room for the app's routes",
  async () => {
    const site = await startSmall('fastify', { openFiles: 1024 });
    const agent = new Agent({ keepAlive: true });
    whenFinished(() => agent.destroy());
    const request = { ...modern('subscriptions/listen', { notifications: {} }), agent };
    const statuses = [];
    while (statuses.length < 1100) {
      statuses.push(
        ...(await Promise.all(Array.from({ length: 100 }, () => statusOf(sendHttp(site.url, request))))),
      );
    }
    expect([200, 503].map((status) => statuses.filter((each) => each === status).length)).toEqual([512, 588]);
    expect(await healthOf(site)).toBe(200);
  },
);

describe.each(['fastify', 'node', 'fetch'])('on %s with a heap of 64 MB', (host) => {
  test('replies that are not read are cut off for a caller who reads', async () => {
    const site = await startSmall(host, { heapMb: 64, hasAuth: true });
    const [max, ada] = [{ 'x-user': 'max' }, { 'x-user': 'ada' }];
    for (let count = 0; count < 20; count++) await stall(site, (count % 2 ? asStream : asJson)(8 * MIB, max));
    for (const request of [asJson, asStream]) {
      const { body } = await fetchHttp(site.url, request(8 * MIB, ada));
      expect(textOf(body.result).length).toBe(8 * MIB);
    }
    expect(site.program.output).toContain('not reading its reply');
    const { arrayBuffers, heapLimit } = await site.memory();
    expect(arrayBuffers).toBeLessThan(heapLimit / 3);
  });
});

test.each([asJson, asStream])(
  'short replies that wait behind others on their connection count (%#)',
  async (request) => {
    const site = await startSmall('node', { heapMb: 64 });
    for (let count = 0; count < 15; count++) await stall(site, request(60_000), 120);
    await expect.poll(async () => (await fetchHttp(site.url, asJson(1))).status).toBe(200);
    await expect.poll(async () => (await site.memory()).heapUsed).toBeLessThan(56 * MIB);
  },
);
