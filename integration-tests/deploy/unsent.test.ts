import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { fetchHandler } from 'mcp-mount/fetch';
import { describe, expect, test, vi } from 'vitest';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { fetchHttp, sendHttp } from '@mcp-mount/test-support/http';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { textOf } from '@mcp-mount/test-support/messages';
import { modern, onTheWire, openSocket, withProgress } from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';
import { startSmall } from './small-heap.js';

const MIB = 1024 * 1024;

const asJson = (length) => modern('tools/call', { name: 'large', arguments: { length } });
const asStream = (length) => modern('tools/call', withProgress('large', { length }));

/** Resolves once the reply has begun, and reads no more of it. */
async function stall(port, request) {
  const socket = await openSocket(port);
  socket.write(onTheWire(request));
  await once(socket, 'readable');
}

describe.each(['fastify', 'node', 'fetch'])('on %s with a heap of 256 MB', (host) => {
  test('replies that are not read stay within 256 MiB and then 64 MiB, and a reader gets all', async () => {
    const { program, url, port, memory } = await startSmall(host);
    for (let count = 0; count < 40; count++) await stall(port, (count % 2 ? asStream : asJson)(8 * MIB));
    const atOnce = await memory();
    expect(atOnce.heapUsed).toBeLessThan(64 * MIB);
    expect(atOnce.arrayBuffers).toBeLessThan(270 * MIB);

    const readers = [asJson, asStream].map((request) => fetchHttp(url, request(8 * MIB)));
    for (const { body } of await Promise.all(readers)) expect(textOf(body.result).length).toBe(8 * MIB);
    await expect.poll(async () => (await memory()).arrayBuffers).toBeLessThan(70 * MIB);
    expect((await memory()).arrayBuffers).toBeGreaterThan(48 * MIB);
    expect(program.output).toContain('not reading its reply');
  });
});

test('with a heap of 256 MB, replies that wait behind others on their connection are bounded too', async () => {
  const { port, memory } = await startSmall('node');
  for (let count = 0; count < 10; count++) {
    const socket = await openSocket(port);
    socket.write(onTheWire(asJson(250_000)).repeat(120));
    await once(socket, 'readable');
  }
  await expect.poll(async () => (await memory()).heapUsed).toBeLessThan(64 * MIB);
});

test.each([['node', asStream]])(
  'on %s, short replies that wait behind others are bounded as well (%#)',
  async (host, request) => {
    const { program, port, memory } = await startSmall(host);
    for (let count = 0; count < 15; count++) {
      const socket = await openSocket(port);
      socket.write(onTheWire(request(60_000)).repeat(120));
      await once(socket, 'readable');
    }
    await expect.poll(() => program.output, { timeout: 20_000 }).toContain('not reading its reply');
    const inUse = ({ heapUsed, arrayBuffers }) => heapUsed + arrayBuffers;
    await expect.poll(async () => inUse(await memory())).toBeLessThan(80 * MIB);
  },
);

describe('in this process', () => {
  /** Lets a test pass time for the server's own clock. */
  function clock() {
    const now = performance.now.bind(performance);
    let skipped = 0;
    const spy = vi.spyOn(performance, 'now').mockImplementation(() => now() + skipped);
    whenFinished(() => spy.mockRestore());
    return (ms) => (skipped += ms);
  }

  async function paused(url, mebibytes) {
    const params = { name: 'repeat', arguments: { text: 'x', times: mebibytes * MIB } };
    const call = sendHttp(url, modern('tools/call', params));
    const response = (await call.response).pause();
    const readAll = () => response.resume() && call.inbox.closed().then(() => response.complete);
    return { response, readAll };
  }

  test('past the budget the stalest is closed, and not the oldest; within it nobody is', async () => {
    const logger = recordingLogger();
    const { url } = await FASTIFY.start({ server: createServer({ logger }) });
    const skip = clock();
    const [oldest, stalest] = [await paused(url, 40), await paused(url, 20)];
    skip(60_000);

    // More than the kernel holds, so that the server sees it.
    let read = 0;
    await new Promise((resolve) => {
      const count = ({ length }) =>
        (read += length) > 20 * MIB && resolve(oldest.response.off('data', count).pause());
      oldest.response.on('data', count).resume();
    });
    expect(logger.lines.filter(({ level }) => level === 'warn')).toEqual([]);
    const newest = await paused(url, 10);
    await expect.poll(() => logger.lines.filter(({ level }) => level === 'warn')).toHaveLength(1);
    expect(await Promise.all([oldest, stalest, newest].map(({ readAll }) => readAll()))).toEqual([
      true,
      false,
      true,
    ]);
  });

  const repeat = (times) => modern('tools/call', { name: 'repeat', arguments: { text: 'x', times } });
  const isCutOff = ({ message }) => message.includes('not reading its reply');

  function startFetch() {
    const logger = recordingLogger();
    const server = createServer({ logger });
    whenFinished(() => server.close({ drainMs: 0 }));
    return { handler: fetchHandler({ server }), hasCutOff: () => logger.lines.some(isCutOff) };
  }

  test('fetchHandler counts a reply that has its connection to itself from 65,537 characters', async () => {
    const { handler, hasCutOff } = startFetch();
    const skip = clock();
    function call(times) {
      const { body, headers } = repeat(times);
      return handler(
        new Request('http://localhost/mcp', { method: 'POST', headers, body: JSON.stringify(body) }),
      );
    }
    const envelope = (await (await call(1)).text()).length - 1;
    const [uncounted, counted] = [await call(65_536 - envelope), await call(65_537 - envelope)];
    skip(2000);
    await call(64 * MIB);
    await expect.poll(hasCutOff).toBe(true);
    expect(await uncounted.text()).toHaveLength(65_536);
    await expect(counted.text()).rejects.toThrow('cut off');
  });

  test('a subscriber that is far behind is ended once it has read nothing for 5 s', async () => {
    const { server, connect } = await FASTIFY.start({
      server: createServer({ logger: recordingLogger() }),
      bodyLimit: 10 * MIB,
    });
    const skip = clock();
    const uris = Array.from({ length: 1000 }, (_, index) => `depot://shelf/${index}`.padEnd(8000, 'x'));
    const stream = await (await connect()).listen({ resourceSubscriptions: uris });
    const response = (await stream.response).pause();
    const burst = async () => {
      await Promise.all(uris.map((uri) => server.notifyResourceUpdated(uri)));
      await delay(100);
    };
    for (let count = 0; count < 3; count++) await burst();
    skip(5000);
    await burst();
    response.resume();
    expect((await stream.reply()).result.resultType).toBe('complete');
  });
});
