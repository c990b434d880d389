import { once } from 'node:events';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createServer, FAILING, FORGOTTEN, LISTENERS, QUESTIONS } from '../servers/mistakes.js';
import { FASTIFY, TARGETS, WRITERS } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { ERAS, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';

// On HTTP the server is in this process, where an unhandled rejection fails the run. On stdio it would exit.
const SERVER = new URL('../servers/mistakes.ts', import.meta.url);
const LISTENING = [...Object.keys(LISTENERS).map((name) => `listener_${name}`), 'inner_listener'];
const FAILURES = [...Object.keys(FAILING), ...LISTENING, 'async_visible', 'slow'];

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
  async function connect(options) {
    const logger = recordingLogger();
    const site = await FASTIFY.start({ server: createServer({ logger }) });
    const client = await site.connect(options);
    const errors = () => logger.lines.filter(({ level }) => level === 'error').map(({ message }) => message);
    return { site, client, errors };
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

  test.each(Object.keys(QUESTIONS))('is logged if the question ctx.%s is never awaited', async (name) => {
    const { client, errors } = await connect();
    expect(textOf(await client.call(`forgets_${name}`))).toBe('done');
    await expect.poll(errors).toEqual([expect.stringContaining(`A ctx.${name} was not awaited`)]);
  });

  test.each(ERAS)('is logged if a client of %s cannot take a question that is never awaited', async (era) => {
    const { client, errors } = await connect({ era, capabilities: {} });
    expect(textOf(await client.call('forgets_elicit'))).toBe('done');
    await expect.poll(errors).toEqual(['A ctx.elicit failed, and was not awaited. Await it.']);
  });

  test.each(ERAS)('may be questions that are awaited late and in turn, in %s', async (era) => {
    const { site, client, errors } = await connect();
    const official = await connectOfficial(site.url, { era });
    official.setRequestHandler('elicitation/create', () => ({ action: 'decline' }));
    expect(textOf(await official.callTool({ name: 'questions_in_turn' }))).toBe('decline decline');
    await client.call('alive');
    expect(errors()).toEqual([]);
  });

  test('is logged if a task never awaits its question', async () => {
    const capabilities = { elicitation: {}, extensions: { 'io.modelcontextprotocol/tasks': {} } };
    const { site, client, errors } = await connect({ capabilities });
    site.server.tool('later', { task: 'required' }, (_args, ctx) => void QUESTIONS.elicit(ctx));
    await client.call('later');
    await expect.poll(errors).toEqual([expect.stringContaining('A ctx.elicit was not awaited')]);
  });

  test.each(LISTENING)('is logged if it is a listener on ctx.signal that fails: %s', async (name) => {
    const { client, errors } = await connect();
    await client.call(name);
    await expect.poll(errors).toEqual(['A listener on ctx.signal failed.']);
  });

  test('leaves ctx.signal an ordinary signal', async () => {
    const { site, client } = await connect();
    const [kept, removed] = [vi.fn(), vi.fn()];
    let signal, followers;
    site.server.tool('listens', { timeoutMs: 10 }, (_args, ctx) => {
      ({ signal } = ctx);
      for (const listener of [kept, kept, removed, null]) signal.addEventListener('abort', listener);
      signal.removeEventListener('abort', removed);
      followers = [AbortSignal.any([signal]), new Request('http://localhost', { signal })];
      return once(signal, 'abort');
    });
    await client.call('listens');
    expect(Object.getPrototypeOf(signal)).toBe(AbortSignal.prototype);
    expect([kept.mock.contexts, removed.mock.calls]).toEqual([[signal], []]);
    expect([followers[0].aborted, followers[1].signal.aborted]).toEqual([true, true]);
  });
});
