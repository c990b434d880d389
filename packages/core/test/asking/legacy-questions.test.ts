import { describe, expect, test } from 'vitest';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { FASTIFY, TARGETS } from '@mcp-mount/test-support/hosts';
import { LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { ask, createServer } from './server.js';
import { accept } from './user.js';

const SERVER = new URL('server.ts', import.meta.url);
const COMPLETE = 'notifications/elicitation/complete';

async function startAsking(client, name) {
  const call = client.send('tools/call', { name });
  const question = await call.inbox.take('elicitation/create');
  const respond = (response) => client.post({ jsonrpc: '2.0', id: question.id, ...response });
  return { call, question, respond, text: async () => textOf((await call.reply()).result) };
}

describe.each(TARGETS.filter(({ era }) => era === LEGACY))('questions on $name', ({ connect }) => {
  let client;
  beforeSuite(async () => (client = await connect(SERVER)));

  test('questions started together are all out before any is answered, and may be answered in any order', async () => {
    const { call, question, text } = await startAsking(client, 'together');
    const questions = [
      question,
      await call.inbox.take('elicitation/create'),
      await call.inbox.take('elicitation/create'),
    ];
    for (const [index, { id }] of [...questions.entries()].toReversed()) {
      await client.post({ jsonrpc: '2.0', id, result: accept(`n${index}`) });
    }
    expect(await text()).toBe('["n0","n1","n2"]');
  });

  test("the client's error is a throw that the handler can catch", async () => {
    const { respond, text } = await startAsking(client, 'orCode');
    await respond({ error: { code: -1, message: 'No window' } });
    expect(await text()).toBe('caught -32603');
  });

  test('the end of a visit to a URL is announced once, under its id', async () => {
    const { inbox } = await client.listen();
    const { question, respond, text } = await startAsking(client, 'visit');
    expect(question.params.elicitationId).toBe('visit-1');
    await respond({ result: { action: 'accept' } });
    await text();

    for (const id of ['unknown', 'visit-1', 'visit-1']) await client.call('complete', { id });
    await client.call('announce');
    await inbox.take('notifications/tools/list_changed');
    expect(inbox.messages.filter(({ method }) => method === COMPLETE).map(({ params }) => params)).toEqual([
      { elicitationId: 'visit-1' },
    ]);
  });

  test('a question without an answer is withdrawn after requestStateTtlMs', async () => {
    const impatient = await connect(SERVER, { serverOptions: { requestStateTtlMs: 50 } });
    const { call, question } = await startAsking(impatient, 'one');
    expect((await call.reply()).error.message).toMatch(/did not answer within 50 ms/);
    const { params } = await (impatient.all ?? call.inbox).take('notifications/cancelled');
    expect(params.requestId).toBe(question.id);
  });

  test('the question of a cancelled call is withdrawn', async () => {
    const { call, question } = await startAsking(client, 'one');
    await call.cancel();
    expect((await (client.all ?? call.inbox).take('notifications/cancelled')).params.requestId).toBe(
      question.id,
    );
  });
});

describe('legacy sessions', () => {
  test("one session cannot answer another's question", async () => {
    const site = await FASTIFY.start({ server: createServer() });
    const [owner, other] = [await site.connect({ era: LEGACY }), await site.connect({ era: LEGACY })];
    const { question, respond, text } = await startAsking(owner, 'one');
    await other.post({ jsonrpc: '2.0', id: question.id, result: accept('other') });
    await respond({ result: accept('owner') });
    expect(await text()).toBe('owner');
  });

  test('the end of a visit reaches only the session that was sent, on its call if it has no GET stream', async () => {
    const site = await FASTIFY.start({ server: createServer() });
    const [visitor, other] = [await site.connect({ era: LEGACY }), await site.connect({ era: LEGACY })];
    const { inbox } = await other.listen();
    const { call } = await startAsking(visitor, 'visit');

    await site.server.notifyElicitComplete('visit-1');
    await site.server.notifyToolsChanged();
    expect((await call.inbox.take(COMPLETE)).params).toEqual({ elicitationId: 'visit-1' });
    expect((await inbox.take()).method).toBe('notifications/tools/list_changed');
  });

  test('a drain withdraws the open question before it fails the call', async () => {
    const site = await FASTIFY.start({ server: createServer(), drainMs: 50 });
    const { call, question } = await startAsking(await site.connect({ era: LEGACY }), 'one');
    await Promise.all([site.close(), call.inbox.closed()]);
    expect(call.inbox.messages.slice(1)).toMatchObject([
      { method: 'notifications/cancelled', params: { requestId: question.id } },
      { id: call.id, error: { message: expect.stringContaining('shut down') } },
    ]);
  });

  test('a client that accepts no stream is told that it needs one', async () => {
    const client = await (await FASTIFY.start({ server: createServer() })).connect({ era: LEGACY });
    await expect(client.call('one', {}, { headers: { accept: 'application/json' } })).rejects.toThrow(
      /text\/event-stream/,
    );
  });

  test.each([
    ['never answers', { requestStateTtlMs: 100 }, (_client, call) => call.reply()],
    ['hangs up', {}, (_client, call) => call.hangUp(), 0],
    ['hangs up and stays away', {}, (_client, call) => call.hangUp(), 50],
    ['cancels', {}, (_client, call) => call.cancel()],
    ['ends its session', {}, (client) => client.endSession()],
  ])('a client that %s frees all that its call held', async (_what, options, leave, resumeMs) => {
    const server = createServer(options);
    const held = [];
    server.tool('holds', {}, (_args, ctx) => {
      // The call keeps its signal, and every round keeps the call.
      held.push(new WeakRef(ctx), new WeakRef(ctx.signal));
      return ask(ctx, 'A');
    });
    const client = await (await FASTIFY.start({ server, resumeMs })).connect({ era: LEGACY });
    const { call } = await startAsking(client, 'holds');
    const stillHeld = () => (gc(), held.map((each) => each.deref() !== undefined));
    if (!options.requestStateTtlMs) expect(stillHeld()).toContain(true);
    await leave(client, call);
    await call.inbox.closed();

    await expect.poll(stillHeld).toEqual([false, false]);
  });
});
