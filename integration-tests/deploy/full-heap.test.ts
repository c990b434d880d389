import { describe, expect, test } from 'vitest';
import { startIssuer } from '@mcp-mount/test-support/issuer';
import { initialize } from '@mcp-mount/test-support/client-report';
import { beforeSuite, whenFinished } from '@mcp-mount/test-support/cleanup';
import { LEGACY, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { withProgress } from '@mcp-mount/test-support/deploy-calls';
import { startSmall } from './small-heap.js';

const MIB = 1024 * 1024;
const NO_ROOM = { code: -32603, message: expect.stringContaining('a quarter of its heap') };
const statusOf = async (sent) => (await sent.response).statusCode;

/** Three characters of JSON for each, and some sixty bytes once it is parsed. */
const emptyObjects = (length) => Array.from({ length }, () => ({}));

function connect({ url }, era = MODERN, user = 'max') {
  const client = new HttpWireClient(url, { era, headers: { 'x-user': user } });
  whenFinished(() => client.close());
  return client.connect();
}

let serial = 0;
const newUri = (length, letter = 'x') => `depot://attic/${serial++}`.padEnd(length, letter);
const watching = (count, length, letter) => ({
  notifications: { resourceSubscriptions: Array.from({ length: count }, () => newUri(length, letter)) },
});

/** Subscribes until that is refused. Gives the open streams, and the request that was refused. */
async function listenUntilRefused(client, makeParams) {
  const streams = [];
  while (streams.length < 200) {
    const sent = client.send('subscriptions/listen', makeParams());
    if ((await statusOf(sent)) !== 200) return { streams, refused: sent };
    streams.push(sent);
  }
  throw new Error('Nothing was refused.');
}

describe('subscriptions on a heap of 256 MB', () => {
  test('stay within a quarter of it whatever they hold, and give their room back', async () => {
    const site = await startSmall('fastify');
    const client = await connect(site);
    const before = await site.memory();
    const growth = async () => (await site.memory()).heapUsed - before.heapUsed;
    const kinds = [
      () => watching(250, 8192),
      () => watching(100, 8192, '書'),
      () => ({ notifications: {}, padding: emptyObjects(100_000) }),
    ];
    for (const kind of kinds) {
      const { streams, refused } = await listenUntilRefused(client, kind);
      expect(await refused.response).toMatchObject({ statusCode: 503, headers: { 'retry-after': '1' } });
      const { error } = await refused.reply();
      expect(error).toEqual(NO_ROOM);
      expect(error.message).toContain(`${before.heapLimit / 4} bytes`);
      const held = await growth();
      expect(held).toBeGreaterThan(before.heapLimit / 6);
      expect(held).toBeLessThan(before.heapLimit / 4 + 4 * MIB);

      // Even without auth, large subscriptions leave room for a usual one.
      streams.push(await client.listen({ toolsListChanged: true }));
      for (const stream of streams) stream.cancel();
      await expect.poll(growth).toBeLessThan(10 * MIB);
    }
  });

  test("of one caller leave room for another's, and a legacy stream waits for room", async () => {
    const site = await startSmall('node', { hasAuth: true });
    const session = await connect(site, LEGACY);
    const own = await session.listen();
    const max = await connect(site);
    const { streams } = await listenUntilRefused(max, () => watching(250, 8192));
    await listenUntilRefused(max, () => watching(20, 8192));
    await listenUntilRefused(max, () => watching(1, 8000));
    const ada = await connect(site, MODERN, 'ada');
    expect(await statusOf(ada.send('subscriptions/listen', watching(100, 8192)))).toBe(200);

    await session.result('resources/subscribe', { uri: newUri(8192) });
    await own.inbox.closed();
    const refused = await session.listen();
    expect([await statusOf(refused), (await refused.inbox.take()).error]).toEqual([503, NO_ROOM]);
    streams[0].cancel();
    await expect.poll(async () => statusOf(await session.listen())).toBe(200);
  });
});

describe('calls in flight on a heap of 256 MB', () => {
  /** Starts calls that wait for an answer, until one is refused. */
  async function askUntilRefused(client, args, name = 'review') {
    const calls = [];
    while (calls.length < 500) {
      const sent = client.send('tools/call', { name, arguments: args });
      if ((await statusOf(sent)) !== 200) return { calls, refused: sent };
      calls.push(sent);
    }
    throw new Error('Nothing was refused.');
  }

  test.each([
    ['fastify', 'text', { text: 'x'.repeat(4_000_000) }, 16],
    ['node', 'wide text', { text: '書'.padEnd(4_000_000, 'x') }, 8],
    ['fetch', 'small objects', { list: emptyObjects(1_390_000) }, 1],
  ])('stay within a quarter of it, and give their room back: %s, %s', async (host, _kind, args, least) => {
    const site = await startSmall(host);
    const client = await connect(site, LEGACY);
    const { calls, refused } = await askUntilRefused(client, args);
    expect(await refused.response).toMatchObject({ statusCode: 503, headers: { 'retry-after': '1' } });
    expect((await refused.reply()).error).toEqual(NO_ROOM);
    expect(calls.length).toBeGreaterThanOrEqual(least);
    expect(textOf(await client.call('echo'))).toBe('{}');

    await calls[0].cancel();
    await calls[0].inbox.closed();
    expect(await statusOf(client.send('tools/call', { name: 'review', arguments: args }))).toBe(200);
  });

  test('still count once their client has left', async () => {
    const client = await connect(await startSmall('fastify'), LEGACY);
    const params = { name: 'review', arguments: { list: emptyObjects(1_390_000) } };
    const call = client.send('tools/call', params);
    await call.inbox.take('elicitation/create');
    call.hangUp();
    expect(await statusOf(client.send('tools/call', params))).toBe(503);
  });

  test('still count after a cancellation, until their handler returns', async () => {
    const client = await connect(await startSmall('node'));
    const params = withProgress('deaf', { text: '書'.padEnd(4_000_000, 'x') });
    let status = 200;
    for (let sent = 0; sent < 20 && status === 200; sent++) {
      const call = client.send('tools/call', params);
      status = await statusOf(call);
      call.hangUp();
    }
    expect(status).toBe(503);
    await client.call('open');
    expect(await statusOf(client.send('tools/call', params))).toBe(200);
  });

  test('let go of the arguments of a round that has ended', async () => {
    const client = await connect(await startSmall('fastify'), LEGACY);
    const call = client.send('tools/call', { name: 'review', arguments: { list: emptyObjects(1_390_000) } });
    const { id } = await call.inbox.take('elicitation/create');
    await client.post({ jsonrpc: '2.0', id, result: { action: 'decline' } });
    expect(textOf((await call.reply()).result)).toBe('decline');
  });

  test("of one caller leave room for another's, and a call that is not large always has room", async () => {
    const site = await startSmall('node', { hasAuth: true });
    const max = await connect(site, LEGACY);
    for (const length of [4_000_000, 200_000, 20_000])
      await askUntilRefused(max, { text: 'x'.repeat(length) });
    const ada = await connect(site, LEGACY, 'ada');
    const review = (client, length) =>
      statusOf(client.send('tools/call', { name: 'review', arguments: { text: 'x'.repeat(length) } }));
    expect(await review(ada, 1_000_000)).toBe(200);

    // Beside its text, the message has eight values, and 57 characters in its keys and other strings.
    const longest = 16_384 - 8 * 32 - 57;
    expect([await review(max, longest), await review(max, longest + 1)]).toEqual([200, 503]);
  });
});

describe('what a process remembers, on a heap of 256 MB', () => {
  /** Gives what the heap grows by while `fill` runs. */
  async function growthOf(fill) {
    const before = (await site.memory()).heapUsed;
    await fill();
    return (await site.memory()).heapUsed - before;
  }
  let site;
  beforeSuite(async () => (site = await startSmall('fastify')));

  test("sessions' extensions stay within 16 MiB once they are parsed", async () => {
    const capabilities = { extensions: { 'com.example/many': { list: emptyObjects(2700) } } };
    const growth = await growthOf(async () => {
      for (let made = 0; made < 160; made++) await (await initialize(site, { capabilities })).result('ping');
    });
    expect(growth).toBeGreaterThan(12 * MIB);
    // The backend holds their text as well.
    expect(growth).toBeLessThan((16 + 5) * MIB);
  });

  test('tokens stay within 16 Mi characters and their claims', async () => {
    const [issuer, client] = [await startIssuer(), await connect(site)];
    const growth = await growthOf(async () => {
      for (let jti = 0; jti < 16; jti++) {
        const token = await issuer.sign({ jti: String(jti), padding: 'x'.repeat(MIB) });
        expect(textOf(await client.call('verify', { token, options: issuer.options }))).toBe('ada');
      }
    });
    expect(growth).toBeLessThan((16 + 12 + 3) * MIB);
  });

  test('calls that wait for a client who has left stay within 32 MiB once they are parsed', async () => {
    const client = await connect(site, LEGACY);
    const before = (await site.memory()).heapUsed;
    for (let made = 0; made < 1200; made++) {
      const call = client.send('tools/call', { name: 'confirm', arguments: { list: emptyObjects(490) } });
      await call.inbox.take('elicitation/create');
      call.hangUp();
    }
    await expect.poll(async () => (await site.memory()).heapUsed - before).toBeLessThan(32 * MIB);
  });

  test('results that were sent stay within 16 MiB', async () => {
    const client = await connect(site, LEGACY);
    const growth = await growthOf(async () => {
      for (let made = 0; made < 24; made++)
        await client.result('tools/call', withProgress('large', { length: MIB }));
    });
    expect(growth).toBeGreaterThan(10 * MIB);
    expect(growth).toBeLessThan((16 + 2) * MIB);
  });
});
