import { describe, expect, test } from 'vitest';
import { FASTIFY, WRITERS } from '@mcp-mount/test-support/hosts';
import { LEGACY, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { begin, breakStream, carried, eventIds, resume, startSite, YES } from './server.js';

const LOST = expect.stringContaining('no longer kept');
const PRIMING = /^(:\n\n)?event: prime\nid: \S+\nretry: \d+\ndata:\n\n/;

async function setUp(host, options, era = LEGACY) {
  const site = await startSite(host, options);
  return { site, ...site.server, client: await site.connect({ era }) };
}

/** Runs `work` to its end after its client has left. Gives the id to resume with. */
async function abandon(client, { gates }, args) {
  const lastId = await breakStream(await begin(client, 'work', args));
  const { key = 'work' } = args ?? {};
  for (const gate of ['may go on', 'may end']) gates.open(`${key} ${gate}`);
  await gates.passed(`${key} has ended`);
  return lastId;
}

describe.each(WRITERS)('a broken stream on $name', (host) => {
  test('resumes with the newest progress and then the result, and the tool runs once', async () => {
    const { client, gates, runs } = await setUp(host);
    const call = await begin(client, 'work');
    expect(call.text).toMatch(PRIMING);
    const lastId = await breakStream(call);
    gates.open('work may go on');
    await gates.passed('work has gone on');

    const rest = resume(client, lastId);
    await rest.inbox.take('notifications/progress');
    gates.open('work may end');
    expect([await carried(rest), runs]).toEqual([[3, 'done'], ['work']]);
    expect(rest.text).toMatch(PRIMING);
    const ids = [call, rest].flatMap(eventIds);
    expect(new Set(ids).size).toBe(5);
    expect((await resume(client, ids.at(-1)).response).statusCode).toBe(204);
  });

  test('keeps a call that waits for an answer, though its arguments are nearly maxValues', async () => {
    const { client, gates } = await setUp(host);
    gates.open('ask may go on');
    const rows = Array.from({ length: 16_000 }, (_, id) => ({ id, qty: 1 }));
    const call = await begin(client, 'ask', { rows });
    const { id } = await call.inbox.take('elicitation/create');
    const rest = resume(client, await breakStream(call));
    await client.post({ jsonrpc: '2.0', id, result: YES });
    expect(await carried(rest)).toEqual(['accept']);
  });

  test('gives a question that was asked meanwhile, but not one that the client has', async () => {
    const { client, gates, runs } = await setUp(host);
    const lastId = await breakStream(await begin(client, 'ask'));
    gates.open('ask may go on');
    await gates.passed('ask has asked');
    const second = resume(client, lastId);
    const { id } = await second.inbox.take('elicitation/create');

    const third = resume(client, await breakStream(second));
    await third.response;
    await client.post({ jsonrpc: '2.0', id, result: YES });
    expect([await carried(third), runs]).toEqual([['accept'], ['ask']]);
  });

  test('keeps a result for a break that the server has not noticed', async () => {
    const { client, gates } = await setUp(host);
    const call = await begin(client, 'work');
    const lastId = eventIds(call).at(-1);
    const rest = resume(client, lastId);
    expect(await carried(call)).toEqual([1]);
    for (const gate of ['work may go on', 'work may end']) gates.open(gate);
    expect((await carried(rest)).at(-1)).toBe('done');
    expect(await carried(resume(client, lastId))).toEqual([3, 'done']);
  });

  test('of a silent call resumes from its first heartbeat', async () => {
    const { client, gates } = await setUp(host, { heartbeatMs: 20 });
    const call = client.send('tools/call', { name: 'quiet' });
    await expect.poll(() => call.text).toMatch(PRIMING);
    const lastId = await breakStream(call);
    gates.open('quiet may end', 'at last');
    expect(await carried(resume(client, lastId))).toEqual(['at last']);
  });

  test("of a session's own is told to refetch all that it watches", async () => {
    const { client, site } = await setUp(host);
    const stream = await client.listen({ resourceSubscriptions: ['book://1'] });
    await expect.poll(() => stream.text).toMatch(PRIMING);
    await site.server.notifyToolsChanged();
    await stream.inbox.take();
    expect([stream.inbox.messages.length, new Set(eventIds(stream)).size]).toEqual([1, 2]);

    const { inbox } = resume(client, await breakStream(stream));
    for (const list of ['tools', 'prompts', 'resources'])
      await inbox.take(`notifications/${list}/list_changed`);
    expect((await inbox.take()).params).toEqual({ uri: 'book://1' });
  });

  test('ends after maxStreamMs if its client can come back, which a 2026-07-28 call cannot', async () => {
    const { site, client, gates } = await setUp(host, { maxStreamMs: 100 });
    const [modern, older] = [await site.connect({ era: MODERN }), await site.connect({ era: '2025-06-18' })];
    const spared = [await begin(modern, 'work'), await begin(older, 'work')];
    const [listen, own] = [await modern.listen({ toolsListChanged: true }), await client.listen()];
    const call = client.send('tools/call', { name: 'quiet' });

    expect((await listen.reply()).result.resultType).toBe('complete');
    expect([await carried(own), await carried(call)]).toEqual([[], []]);
    const second = resume(client, eventIds(call).at(-1));
    expect(await carried(second)).toEqual([]);
    for (const each of [own, call, second]) expect((await each.response).complete).toBe(true);

    for (const gate of ['quiet may end', 'work may go on', 'work may end']) gates.open(gate, 'at last');
    for (const each of spared) expect(textOf((await each.reply()).result)).toBe('done');
    expect(await carried(resume(client, eventIds(second).at(-1)))).toEqual(['at last']);
  });
});

describe('resumption', () => {
  test('leaves a quick call as plain JSON, and a 2026-07-28 stream without ids', async () => {
    const { site, client, gates } = await setUp(FASTIFY, { maxStreamMs: 60_000 });
    gates.open('quiet may end', 'soon');
    const call = client.send('tools/call', { name: 'quiet' });
    expect((await call.response).headers['content-type']).toMatch(/^application\/json/);
    expect(eventIds(await begin(await site.connect({ era: MODERN }), 'work'))).toEqual([]);
  });

  test.each(['2025-06-18', '2025-03-26', '2024-11-05'])('sends a %s client no empty event', async (era) => {
    const { client, gates } = await setUp(FASTIFY, {}, era);
    const call = await begin(client, 'work');
    const second = resume(client, await breakStream(call));
    await second.inbox.take('ping');
    const third = resume(client, await breakStream(second));
    await third.response;
    for (const gate of ['work may go on', 'work may end']) gates.open(gate);
    expect((await carried(third)).at(-1)).toBe('done');
    expect(call.text + second.text + third.text).not.toMatch(/^(data:|retry:.*)$/m);
  });

  test('is only for the session of the call, and only for its caller', async () => {
    const auth = { identify: ({ headers }) => ({ subject: headers['x-user'] ?? 'ada' }) };
    const { site, client } = await setUp(FASTIFY, { auth });
    const other = await site.connect({ era: LEGACY });
    const lastId = await abandon(client, site.server);
    expect((await resume(other, lastId).response).statusCode).toBe(400);

    const [, otherTag] = eventIds(await begin(other, 'work', { key: 'other' }))[0].split('.');
    expect(await carried(resume(other, lastId.split('.').with(1, otherTag).join('.')))).toEqual([LOST]);
    client.headers['x-user'] = 'eve';
    expect((await resume(client, lastId).response).statusCode).toBe(404);
    client.headers['x-user'] = 'ada';
    expect(await carried(resume(client, lastId))).toEqual([3, 'done']);
  });

  test('withdraws the question of a call that was cancelled while its client was away', async () => {
    const { client, gates } = await setUp(FASTIFY);
    gates.open('ask may go on');
    const call = await begin(client, 'ask');
    await call.inbox.take('elicitation/create');
    const lastId = await breakStream(call);
    await call.cancel();
    const rest = resume(client, lastId);
    expect(await carried(rest)).toEqual(['notifications/cancelled']);
    expect((await resume(client, eventIds(rest).at(-1)).response).statusCode).toBe(204);
  });

  test.each([7, 0, -1, 'é.1', ''])(
    'after resumeMs frees a waiting call, and fails its request %j',
    async (id) => {
      const { client, gates } = await setUp(FASTIFY, { resumeMs: 50 });
      gates.open('ask may go on');
      const lastId = await breakStream(await begin(client, 'ask', {}, { id }));
      await gates.passed('ask was aborted');
      expect(await resume(client, lastId).inbox.take()).toMatchObject({
        id,
        error: { code: -32603, message: LOST },
      });
    },
  );

  test('aborts a running call after resumeMs, whether or not its client had an id to come back with', async () => {
    const { site, client, gates } = await setUp(FASTIFY, { resumeMs: 50 });
    const signals = [];
    site.server.tool('hangs', { input: { type: 'object' } }, async ({ key }, ctx) => {
      signals.push(ctx.signal);
      ctx.signal.addEventListener('abort', () => gates.open(`${key} was aborted`));
      await ctx.reportProgress(1);
      gates.open(`${key} has begun`);
      await new Promise(() => {});
    });
    await breakStream(await begin(client, 'hangs', { key: 'streamed' }));
    const silent = client.send('tools/call', { name: 'hangs', arguments: { key: 'silent' } });
    await gates.passed('silent has begun');
    silent.hangUp();
    await Promise.all([gates.passed('streamed was aborted'), gates.passed('silent was aborted')]);
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
  });

  test('is off with a resumeMs of 0', async () => {
    const { client, gates } = await setUp(FASTIFY, { resumeMs: 0, maxStreamMs: 20 });
    const [call, own] = [await begin(client, 'ask'), await client.listen()];
    await own.inbox.closed();
    gates.open('ask may go on');
    await call.inbox.take('elicitation/create');
    expect([call, own].flatMap(eventIds)).toEqual([]);
    call.hangUp();
    await gates.passed('ask was aborted');
  });

  test('tells the client of a replaced session stream not to come back', async () => {
    const { client } = await setUp(FASTIFY);
    const older = await client.listen();
    await client.listen();
    await older.inbox.closed();
    expect((await resume(client, eventIds(older).at(-1)).response).statusCode).toBe(204);
  });

  test('holds a drain for a client that was told to come back for its result', async () => {
    const { site, client, gates } = await setUp(FASTIFY, { maxStreamMs: 50 });
    const call = client.send('tools/call', { name: 'quiet' });
    await call.inbox.closed();
    const closing = site.close();
    await expect.poll(async () => (await client.send('ping').response).statusCode).toBe(503);
    gates.open('quiet may end', 'at last');
    expect((await client.send('ping').response).statusCode).toBe(503);
    expect(await carried(resume(client, eventIds(call).at(-1)))).toEqual(['at last']);
    await closing;
  });
});
