import { defineExtension } from 'mcp-mount';
import { describe, expect, test } from 'vitest';
import { as, guarded, SECRETS } from '@mcp-mount/test-support/callers';
import { FASTIFY, WRITERS } from '@mcp-mount/test-support/hosts';
import { ERAS, LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { TOOLS_CHANGED, withProgress } from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';

const hold = (key) => ({ name: 'hold', arguments: { key } });
const statusOf = async (sent) => (await sent.response).statusCode;

describe('maxCalls', () => {
  test.each(ERAS)(
    'refuses a further call of %s before any handler, and lets listens and cancellations pass',
    async (era) => {
      const server = createServer();
      const { gates } = server;
      const started = [];
      server.use((ctx, next) => {
        if (ctx.tool) started.push(ctx.tool.name);
        return next();
      });
      const { connect } = await FASTIFY.start({ server, maxCalls: 2 });
      const client = await connect({ era });
      await client.listen({ toolsListChanged: true });
      const calls = ['a', 'b'].map((key) => client.send('tools/call', hold(key)));
      await Promise.all([gates.passed('a started'), gates.passed('b started')]);

      // Answers that belong to no question do not let a call in.
      const refused = client.send('tools/call', { name: 'echo', inputResponses: {} });
      expect(await refused.response).toMatchObject({ statusCode: 503, headers: { 'retry-after': '1' } });
      expect((await refused.reply()).error.message).toContain('maxCalls');
      expect(
        (await client.request('tools/call', { name: 'echo', requestState: 'made up' })).error,
      ).toBeDefined();
      expect(started).toEqual(['hold', 'hold']);

      const stream = await (
        await connect({ era })
      ).listen({ toolsListChanged: true, resourceSubscriptions: ['depot://shelf/1'] });
      await server.notifyToolsChanged();
      await stream.inbox.take(TOOLS_CHANGED);

      await calls[0].cancel();
      await gates.passed('a aborted');
      expect(textOf(await client.call('echo'))).toBe('{}');
    },
  );

  test.each(ERAS)("refuses an extension's method of %s too", async (era) => {
    const methods = { 'echo/say': { handler: () => ({}) } };
    const server = createServer({ extensions: [defineExtension({ id: 'com.example/echo', methods })] });
    const client = await (await FASTIFY.start({ server, maxCalls: 1 })).connect({ era });
    client.send('tools/call', hold('a'));
    await server.gates.passed('a started');
    for (const params of [{}, { requestState: 'made up' }])
      expect(await statusOf(client.send('echo/say', params))).toBe(503);
  });

  test('lets the answer to a question pass, in both eras', async () => {
    const { connect } = await FASTIFY.start({ server: createServer(), maxCalls: 1 });
    const [modern, legacy] = [await connect(), await connect({ era: LEGACY })];
    const { inputRequests, requestState } = await modern.call('confirm');
    const waiting = legacy.send('tools/call', { name: 'confirm' });
    const { id } = await waiting.inbox.take('elicitation/create');
    expect(await statusOf(modern.send('tools/call', { name: 'confirm' }))).toBe(503);

    const inputResponses = { [Object.keys(inputRequests)[0]]: { action: 'decline' } };
    expect(textOf(await modern.result('tools/call', { name: 'confirm', requestState, inputResponses }))).toBe(
      'decline',
    );
    await legacy.post({ jsonrpc: '2.0', id, result: { action: 'cancel' } });
    expect(textOf((await waiting.reply()).result)).toBe('cancel');
  });
});

test('the last eighth of maxStreams is for callers who hold few, on any mount', async () => {
  const start = () =>
    FASTIFY.start({ server: createServer({ secrets: SECRETS }), maxStreams: 16, ...guarded() });
  const sites = [await start(), await start()];
  const streams = [];
  async function statusFor(caller) {
    const client = await sites[streams.length % 2].connect({ headers: as(caller) });
    streams.push(client.send('subscriptions/listen', { notifications: {} }));
    return statusOf(streams.at(-1));
  }

  const statuses = [];
  for (const clientId of 'abcdefghijklmno') statuses.push(await statusFor({ subject: 'max', clientId }));
  for (const subject of ['ada', 'bob', 'eve']) statuses.push(await statusFor({ subject }));
  expect(statuses).toEqual([...Array(14).fill(200), 503, 200, 200, 503]);
  streams[0].cancel();
  await expect.poll(() => statusFor({ subject: 'eve' })).toBe(200);
});

describe.each(WRITERS)('a client that reads, on $name', (host) => {
  test('gets 100 notices for the longest URIs, burst after burst', async () => {
    const { server, connect } = await host.start({ server: createServer() });
    const uris = Array.from({ length: 100 }, (_, index) => `depot://shelf/${index}`.padEnd(8192, 'x'));
    const { inbox } = await (await connect()).listen({ resourceSubscriptions: uris });
    for (const burst of [1, 2]) {
      await Promise.all(uris.map((uri) => server.notifyResourceUpdated(uri)));
      await expect.poll(() => inbox.messages.length).toBe(1 + burst * 100);
    }
    expect(inbox.messages.slice(-100).every(({ params }, index) => params.uri === uris[index])).toBe(true);
    expect(inbox.isClosed).toBe(false);
  });

  test('gets long messages whole and in order', async () => {
    const server = createServer();
    const long = '書\u2028😀'.repeat(100_000);
    server.tool('long', {}, async (_args, ctx) => {
      await ctx.reportProgress(1, undefined, long);
      return long;
    });
    const client = await (await host.start({ server })).connect();
    const call = client.send('tools/call', withProgress('long'));
    await call.inbox.closed();
    const [progress, reply] = call.inbox.messages;
    expect([progress.params.message === long, textOf(reply.result) === long]).toEqual([true, true]);
    expect(textOf(await client.call('long')) === long).toBe(true);
  });
});

test('a client that reads gets the results of 1,000 finished tasks', async () => {
  const server = createServer();
  server.tool('report', { task: 'required' }, () => 'x'.repeat(20_000));
  const capabilities = { extensions: { 'io.modelcontextprotocol/tasks': {} } };
  const client = await (await FASTIFY.start({ server })).connect({ capabilities });
  const taskIds = [];
  while (taskIds.length < 1000) {
    const tasks = await Promise.all(Array.from({ length: 50 }, () => client.call('report')));
    taskIds.push(...tasks.map(({ taskId }) => taskId));
  }
  await expect
    .poll(async () => (await client.result('tasks/get', { taskId: taskIds.at(-1) })).status)
    .toBe('completed');

  const { inbox } = await client.listen({ taskIds });
  await expect
    .poll(() => inbox.messages.filter(({ params }) => params?.status === 'completed').length)
    .toBe(1000);
  expect(inbox.isClosed).toBe(false);
});
