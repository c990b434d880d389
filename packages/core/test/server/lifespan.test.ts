import { setImmediate as nextTurn } from 'node:timers/promises';
import { McpServer } from 'mcp-mount';
import { describe, expect, test } from 'vitest';
import { Gates } from '@mcp-mount/test-support/gates';
import { EXPRESS, FASTIFY, HTTP_HOSTS, startStdio } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { jsonOf, textOf } from '@mcp-mount/test-support/messages';

/** A server whose lifespan records its starts and ends, and yields the number of its run. */
function recorded({ setUp, logger } = {}) {
  const events = [];
  let runs = 0;
  const server = new McpServer({
    name: 'lifespan',
    logger,
    async *lifespan(given) {
      await setUp?.(given);
      const run = ++runs;
      events.push(`start ${run}`);
      try {
        yield { run };
      } finally {
        events.push(`end ${run}`);
      }
    },
  });
  server.tool('value', {}, (_args, ctx) => JSON.stringify(ctx.requestContext.lifespanContext));
  return { server, events };
}

const valueAt = async (site) => jsonOf(await (await site.connect()).call('value'));

describe.each(HTTP_HOSTS)('on $name', (host) => {
  test('it starts with the first mount, ends with the last, and starts anew', async () => {
    const { server, events } = recorded();
    expect(events).toEqual([]);
    const [first, second] = [await host.start({ server }), await host.start({ server })];
    await first.close();
    expect([await valueAt(second), events]).toEqual([{ run: 1 }, ['start 1']]);
    await second.close();
    expect(events).toEqual(['start 1', 'end 1']);

    expect(await valueAt(await host.start({ server }))).toEqual({ run: 2 });
    await server.close();
    expect(events).toEqual(['start 1', 'end 1', 'start 2', 'end 2']);
  });

  test('start() runs it once, ahead of the mount, and the last mount still ends it', async () => {
    const { server, events } = recorded();
    await Promise.all([server.start(), server.start()]);
    expect(events).toEqual(['start 1']);
    await (await host.start({ server })).close();
    expect(events).toEqual(['start 1', 'end 1']);
  });

  test('it outlasts the calls in flight', async () => {
    const { server, events } = recorded();
    const gates = new Gates(server);
    server.tool('slow', {}, async () => {
      gates.open('started');
      await gates.passed('released');
      return events.join();
    });
    const site = await host.start({ server });
    const call = (await site.connect()).call('slow');
    await gates.passed('started');
    const closed = server.close();
    setImmediate(() => gates.open('released'));
    expect(textOf(await call)).toBe('start 1');
    await closed;
    expect(events).toEqual(['start 1', 'end 1']);
  });

  test('it can register and switch tools', async () => {
    const setUp = (server) => server.tool('late', { enabled: false }, () => 'ran').enableTool('late');
    const client = await (await host.start({ server: recorded({ setUp }).server })).connect();
    expect(textOf(await client.call('late'))).toBe('ran');
  });

  test('without one, the value is an empty object', async () => {
    const server = new McpServer({ name: 'bare' });
    server.tool('value', {}, (_args, ctx) => JSON.stringify(ctx.requestContext.lifespanContext));
    expect(await valueAt(await host.start({ server }))).toEqual({});
  });
});

describe('a lifespan that fails to start', () => {
  const setUp = () => Promise.reject(new Error('no database'));

  test("rejects start(), and Fastify's register", async () => {
    await expect(recorded({ setUp }).server.start()).rejects.toThrow('no database');
    await expect(FASTIFY.start({ server: recorded({ setUp }).server })).rejects.toThrow('no database');
  });

  test('rejects serveStdio, which ends a program that does not catch it', async () => {
    const program = startStdio(new URL('../servers/no-database.ts', import.meta.url));
    const [exitCode] = await program.exited;
    expect([exitCode, program.stderr]).toEqual([1, expect.stringContaining('Error: no database')]);
  });

  test('gives 503 on Express, and is tried again for the next request', async () => {
    const logger = recordingLogger();
    let isDown = true;
    const site = await EXPRESS.start({ server: recorded({ logger, setUp: () => isDown && setUp() }).server });
    const refused = (await site.connect()).send('tools/list');
    expect((await refused.response).statusCode).toBe(503);
    expect(logger.lines[0].err.message).toBe('no database');
    isDown = false;
    expect(await valueAt(site)).toEqual({ run: 1 });
  });
});

test('clean-up runs without a finally too, and its failure rejects close()', async () => {
  const server = new McpServer({
    name: 'plain',
    *lifespan() {
      yield {};
      throw new Error('could not close');
    },
  });
  await server.start();
  await expect(server.close()).rejects.toThrow('could not close');
  await server.close();
});

test.each(['server', 'mount'])(
  'close() waits for the clean-up that a close of the %s began',
  async (first) => {
    const events = [];
    const server = new McpServer({
      name: 'slow',
      async *lifespan() {
        yield {};
        gates.open('cleaning');
        await gates.passed('released');
        events.push('cleaned');
      },
    });
    const gates = new Gates(server);
    const site = await FASTIFY.start({ server });
    const earlier = { server, mount: site }[first].close();
    await gates.passed('cleaning');
    const later = server.close().then(() => events.push('closed'));
    await nextTurn();
    gates.open('released');
    await Promise.all([earlier, later]);
    expect(events).toEqual(['cleaned', 'closed']);
  },
);

test('a lifespan must be a generator that yields once', async () => {
  const unyielding = new McpServer({ name: 'none', lifespan: async () => ({}) });
  await expect(unyielding.start()).rejects.toThrow('did not yield');

  const twice = new McpServer({
    name: 'twice',
    lifespan: () =>
      (function* () {
        yield* [1, 2];
      })(),
  });
  await twice.start();
  await expect(twice.close()).rejects.toThrow('yielded twice');
});
