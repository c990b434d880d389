import { once } from 'node:events';
import { defineExtension } from 'mcp-mount';
import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { as, guarded, SECRETS } from '@mcp-mount/test-support/callers';
import { FASTIFY, WRITERS } from '@mcp-mount/test-support/hosts';
import { ERAS, LEGACY, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import {
  modern,
  onTheWire,
  openSocket,
  PROGRESS,
  TOOLS_CHANGED,
  withProgress,
} from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';

const hold = (key) => ({ name: 'hold', arguments: { key } });
const statusOf = async (sent) => (await sent.response).statusCode;

describe.each(WRITERS)('maxCalls on $name', (host) => {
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
      const { connect } = await host.start({ server, maxCalls: 2 });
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
    const client = await (await host.start({ server, maxCalls: 1 })).connect({ era });
    client.send('tools/call', hold('a'));
    await server.gates.passed('a started');
    for (const params of [{}, { requestState: 'made up' }])
      expect(await statusOf(client.send('echo/say', params))).toBe(503);
  });

  test('lets the answer to a question pass, in both eras', async () => {
    const { connect } = await host.start({ server: createServer(), maxCalls: 1 });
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

describe('at maxStreams', () => {
  async function start(host) {
    const site = await host.start({
      server: createServer({ secrets: SECRETS }),
      maxStreams: 4,
      ...guarded(),
    });
    const connectAs = (caller, era = MODERN) => site.connect({ era, headers: as(caller) });
    return { ...site, connectAs };
  }
  const listen = (client) =>
    client.send('subscriptions/listen', { notifications: { toolsListChanged: true } });

  test.each(WRITERS)(
    'the caller who holds most makes room, until they hold the same, on $name',
    async (host) => {
      const { connectAs, server } = await start(host);
      const greedy = [];
      for (const clientId of 'abcd')
        greedy.push(await (await connectAs({ subject: 'max', clientId })).listen());
      const max = await connectAs({ subject: 'max', clientId: 'e' });
      expect(await statusOf(listen(max))).toBe(503);

      const ada = await connectAs({ subject: 'ada' });
      const streams = [await (await connectAs({ subject: 'ada' }, LEGACY)).listen(), listen(ada)];
      expect(await Promise.all(streams.map(statusOf))).toEqual([200, 200]);
      for (const ended of greedy.slice(0, 2))
        expect((await ended.reply()).result.resultType).toBe('complete');
      await Promise.all(greedy.slice(0, 2).map(({ inbox }) => inbox.closed()));

      expect([await statusOf(listen(max)), await statusOf(listen(ada))]).toEqual([503, 503]);
      await server.notifyToolsChanged();
      for (const { inbox } of streams) await inbox.take(TOOLS_CHANGED);
      expect(greedy.map(({ inbox }) => inbox.isClosed)).toEqual([true, true, false, false]);
    },
  );

  async function startWithRoomFor(maxStreams, host) {
    const site = await host.start({ server: createServer({ secrets: SECRETS }), maxStreams, ...guarded() });
    const statusFor = async (subject) => statusOf(listen(await site.connect({ headers: as({ subject }) })));
    return { ...site, statusFor };
  }
  const TWELVE = Array.from({ length: 12 }, (_, index) => `user-${index}`);

  test.each([FASTIFY])('streams that cannot close make room all the same, on $name', async (host) => {
    const { port, server, statusFor } = await startWithRoomFor(20, host);
    let listens = 0;
    server.use((ctx, next) => ((listens += Number(!ctx.tool)), next()));
    const max = as({ subject: 'max' });
    const subscribe = modern('subscriptions/listen', { notifications: {} }, max);
    // They wait on their connection behind a call that never ends.
    (await openSocket(port)).write(
      onTheWire(modern('tools/call', { name: 'until_aborted' }, max)) + onTheWire(subscribe).repeat(20),
    );
    await expect.poll(() => listens).toBe(20);
    expect(await Promise.all(TWELVE.map(statusFor))).toEqual(TWELVE.map(() => 200));
    expect(await statusFor('max')).toBe(503);
  });

  test('the caller who holds most makes room on any mount', async () => {
    const [first, second] = [await startWithRoomFor(20, FASTIFY), await startWithRoomFor(20, FASTIFY)];
    for (let count = 0; count < 20; count++) await (count < 19 ? first : second).statusFor('max');
    for (const subject of TWELVE) expect(await second.statusFor(subject)).toBe(200);
    expect(await first.statusFor('max')).toBe(503);
  });

  test('calls are not ended to make room, and eight more streams are allowed instead', async () => {
    const { connectAs } = await start(FASTIFY);
    const max = await connectAs({ subject: 'max' });
    const calls = [1, 2, 3, 4].map(() => max.send('tools/call', withProgress('until_aborted')));
    await Promise.all(calls.map(({ inbox }) => inbox.take(PROGRESS)));

    const statuses = [];
    for (const subject of 'abcdefghi') statuses.push(await statusOf(listen(await connectAs({ subject }))));
    expect(statuses).toEqual([...Array(8).fill(200), 503]);
    expect(calls.some(({ inbox }) => inbox.isClosed)).toBe(false);
  });

  test.skipIf(!programPath('redis-server'))(
    'a stream that is still opening has no place to give',
    async () => {
      const redis = await startRedis();
      const server = createServer({ secrets: SECRETS, backend: redisBackend({ url: redis.url }) });
      const auth = { identify: ({ headers }) => ({ subject: headers['x-user'] }) };
      const { connect, httpServer } = await FASTIFY.start({ server, maxStreams: 4, auth });
      const statusFor = async (user) => statusOf(listen(await connect({ headers: { 'x-user': user } })));
      const max = await connect({ era: LEGACY, headers: { 'x-user': 'max' } });
      const calls = [1, 2, 3, 4].map(() => max.send('tools/call', withProgress('until_aborted')));
      await Promise.all(calls.map(({ inbox }) => inbox.take(PROGRESS)));
      for (const user of 'abcdefgh') await statusFor(user);

      // A session's stream reads the store before it takes a place.
      redis.program.child.kill('SIGSTOP');
      const opening = max.openSessionStream();
      await once(httpServer, 'request');
      const status = await statusFor('ida');
      redis.program.child.kill('SIGCONT');
      await opening;
      expect(status).toBe(503);
      await Promise.all(calls.map((call) => call.cancel()));
    },
  );

  test('a call makes room as a subscriber does', async () => {
    const { connectAs } = await start(FASTIFY);
    const max = await connectAs({ subject: 'max' });
    const oldest = await max.listen();
    for (let count = 1; count < 4; count++) await max.listen();
    const call = (await connectAs({ subject: 'ada' })).send('tools/call', withProgress('until_aborted'));
    await call.inbox.take(PROGRESS);
    expect((await oldest.reply()).result.resultType).toBe('complete');
  });
});

describe.each(WRITERS)('a client that reads, on $name', (host) => {
  test('gets 1,000 notices for the longest URIs, burst after burst', async () => {
    const { server, connect } = await host.start({ server: createServer(), bodyLimit: 10_000_000 });
    const uris = Array.from({ length: 1000 }, (_, index) => `depot://shelf/${index}`.padEnd(8192, 'x'));
    const { inbox } = await (await connect()).listen({ resourceSubscriptions: uris });
    for (const burst of [1, 2]) {
      await Promise.all(uris.map((uri) => server.notifyResourceUpdated(uri)));
      await expect.poll(() => inbox.messages.length).toBe(1 + burst * 1000);
    }
    expect(inbox.messages.slice(-1000).every(({ params }, index) => params.uri === uris[index])).toBe(true);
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
