import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createServer, FAILING, FORGOTTEN } from '../servers/mistakes.js';
import { FASTIFY, TARGETS, WRITERS } from '../support/hosts.js';
import { recordingLogger } from '../support/logger.js';
import { textOf } from '../support/messages.js';

// On HTTP the server is in this process, where an unhandled rejection fails the run. On stdio it would exit.
const SERVER = new URL('../servers/mistakes.ts', import.meta.url);
const FAILURES = [...Object.keys(FAILING), 'async_visible', 'slow'];

function captureStderr() {
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  return () => write.mock.calls.join('');
}

async function expectToSurvive(client) {
  for (const name of FAILURES) expect([name, (await client.call(name)).isError]).toEqual([name, true]);
  for (const name of Object.keys(FORGOTTEN))
    expect(textOf(await client.call(`forgets_${name}`))).toBe('done');
  expect(textOf(await client.call('awaits_in_turn'))).toBe('The database is down.');
  expect(textOf(await client.call('alive'))).toBe('alive');
}

describe("the app's mistakes", () => {
  test.each(TARGETS)('fail only their own call, on $name', async (target) => {
    captureStderr();
    await expectToSurvive(await target.connect(SERVER));
  });

  test.each(['throws', 'rejects'])('go to stderr if the logger %s', async (broken) => {
    const stderr = captureStderr();
    await expectToSurvive(await TARGETS[0].connect(SERVER, { serverOptions: { broken } }));
    expect(stderr()).toContain('The database is down.');
  });

  test("go to stderr if the host's logger throws", async () => {
    const stderr = captureStderr();
    const err = () => {
      throw new TypeError('This serializer expects another kind of error.');
    };
    const fastify = { logger: { level: 'warn', serializers: { err }, stream: { write() {} } } };
    await expectToSurvive(await (await FASTIFY.start({ server: createServer(), fastify })).connect());
    expect(stderr()).toContain('The database is down.');
  });

  test.each(WRITERS)('include a publicUrl function that rejects, on $name', async (host) => {
    const site = await host.start({
      server: createServer({ logger: recordingLogger() }),
      publicUrl: () => Promise.reject(new Error('No such tenant.')),
      allowedHosts: ['127.0.0.1'],
      auth: { verify: () => ({ subject: 'ada' }), authorizationServers: ['https://id.example'] },
    });
    await expect((await site.connect()).call('alive')).rejects.toThrow('The publicUrl function must give');
  });
});

describe('work of the Context', () => {
  async function connect() {
    const logger = recordingLogger();
    const client = await (await FASTIFY.start({ server: createServer({ logger }) })).connect();
    const errors = () => logger.lines.filter(({ level }) => level === 'error').map(({ message }) => message);
    return { client, errors };
  }

  test.each(Object.keys(FORGOTTEN))('is logged if ctx.%s fails and is never awaited', async (name) => {
    const { client, errors } = await connect();
    await client.call(`forgets_${name}`);
    await expect.poll(errors).toEqual([`A ctx.${name} failed, and was not awaited. Await it.`]);
  });

  test('may be started together and awaited in turn, even if it fails or asks', async () => {
    const { client, errors } = await connect();
    await client.call('awaits_in_turn');
    expect(Object.keys((await client.call('asks_in_turn')).inputRequests)).toHaveLength(2);
    await client.call('alive');
    expect(errors()).toEqual([]);
  });
});
