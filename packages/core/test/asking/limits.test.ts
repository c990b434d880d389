import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { as, guarded } from '@mcp-mount/test-support/callers';
import { catchUp, stopClock } from '@mcp-mount/test-support/clock';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { ERAS, isReply, LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { budget } from '@mcp-mount/core';
import { ask, createServer } from './server.js';
import { accept, answering, converse } from './user.js';

const HOUR_MS = 60 * 60 * 1000;

describe('the wait for an answer is an hour', () => {
  const connect = async (era) => (await FASTIFY.start({ server: createServer() })).connect({ era });

  test('for a state', async () => {
    const client = await connect();
    const pass = stopClock();
    const next = { name: 'one', ...answering(await client.call('one')) };
    await pass(HOUR_MS - 1);
    expect(textOf(await client.result('tools/call', next))).toBe('a');
    await pass(1);
    await expect(client.result('tools/call', next)).rejects.toThrow('has expired');
  });

  test('for a legacy call', async () => {
    const client = await connect(LEGACY);
    const pass = stopClock();
    const call = client.send('tools/call', { name: 'one' });
    await call.inbox.take('elicitation/create');
    await pass(HOUR_MS - 1);
    await catchUp(client);
    expect(call.inbox.messages.filter(isReply)).toEqual([]);
    await pass(1);
    expect((await call.reply()).error.message).toContain('did not answer within 3600000 ms');
  });
});

describe.each(ERAS)('in %s, the answers and steps of a call', (era) => {
  const DIGEST = 'x'.repeat(22);
  /** What the call below has recorded at its second question, if its step and its answer are empty. */
  const EMPTY = {
    id: DIGEST,
    rounds: 2,
    steps: [['load', '""']],
    answers: [['first', { reply: { result: accept('') }, digest: DIGEST }]],
    asked: [['second', DIGEST]],
  };
  const ROOM = 1_048_576 - JSON.stringify(EMPTY).length;

  async function start() {
    const server = createServer();
    const input = z.object({ length: z.number(), asks: z.boolean() });
    server.tool('record', { input }, async ({ length, asks }, ctx) => {
      await ctx.step('load', () => 'x'.repeat(length));
      if (!asks) return 'done';
      await ctx.elicit('A', z.object({ word: z.string() }), { key: 'first' });
      await ask(ctx, 'B', { key: 'second' });
      return 'done';
    });
    const client = await connectOfficial((await FASTIFY.start({ server })).url, { era });
    return async (length, answerLength, asks = true) => {
      const answer = (_params, index) => accept('x'.repeat(index === 0 ? answerLength : 1));
      const { text, error } = await converse(client, 'record', { answer, args: { length, asks } });
      return text ?? error.message;
    };
  }

  test('share 1,048,576 characters of JSON', async () => {
    const record = await start();
    const TOO_LARGE = expect.stringContaining('exceed the limit of 1048576 characters');
    expect(await record(500_000, ROOM - 500_000)).toBe('done');
    expect(await record(500_001, ROOM - 500_000)).toEqual(TOO_LARGE);
    expect(await record(500_000, ROOM - 499_999)).toEqual(TOO_LARGE);
  });

  test('have no limit if it asks nothing', async () => {
    expect(await (await start())(2 * ROOM, 0, false)).toBe('done');
  });
});

test("a large answer is paid for by its caller, and not from the anonymous callers' share", async () => {
  const server = createServer();
  const form = z.object({ tags: z.array(z.enum(['a', 'b'])) });
  server.tool('tag', {}, async (_args, ctx) => String((await ctx.elicit('Tags?', form)).data.tags.length));
  const site = await FASTIFY.start({ server, ...guarded() });
  const client = await connectOfficial(site.url, {
    transportOptions: { requestInit: { headers: as({ subject: 'ada' }) } },
  });
  const anonymous = budget.charge('', budget.capacity * 0.97);
  onTestFinished(() => anonymous.release());
  const answer = () => ({ action: 'accept', content: { tags: Array(2000).fill('a') } });
  expect((await converse(client, 'tag', { answer })).text).toBe('2000');
});
