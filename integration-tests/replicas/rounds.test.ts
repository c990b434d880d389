import { setTimeout as delay } from 'node:timers/promises';
import { toolResult } from 'mcp-mount';
import { describe, expect, test } from 'vitest';
import { backendAt, DATABASES } from '@mcp-mount/test-support/backends';
import { createShop } from '@mcp-mount/test-support/fleet/shop.js';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { ERAS, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { programPath } from '@mcp-mount/test-support/programs';
import {
  connectTo,
  mountPair,
  mountReplica,
  nextRound,
  spawnPair,
  spawnReplica,
  startBalancer,
  YES,
} from '@mcp-mount/test-support/fleet/fleet';

const stepsRun = (replicas) =>
  ['hold', 'charge', 'ship'].map((key) => replicas.reduce((sum, each) => sum + each.count(`step ${key}`), 0));

const CAN_RUN = programPath('nginx');
const REPLAY = { replay: true };

describe.runIf(CAN_RUN).each(DATABASES)('a paused call on $name', ({ startDatabase }) => {
  test.each(ERAS)('stays on its replica, for the official %s client behind round robin', async (era) => {
    const replicas = await mountPair(await startDatabase());
    const client = await connectOfficial((await startBalancer(replicas)).url, { era });
    client.setRequestHandler('elicitation/create', () => YES);
    expect(textOf(await client.callTool({ name: 'order' }))).toMatch(
      /^hold on (.), charge on \1, ship on \1$/,
    );
    expect(stepsRun(replicas)).toEqual([1, 1, 1]);
  });

  test("gives another replica's retry its progress, its refusals and its reply, and takes that retry's auth", async () => {
    const { url } = await startDatabase();
    const identify = ({ headers }) => ({
      subject: headers['x-user'] ?? 'ann',
      scopes: [headers['x-scope'] ?? 'pay'],
      claims: { at: headers.host },
    });
    const [a, b] = await Promise.all(
      ['A', 'B'].map((replica) => {
        const server = createShop({ replica, backend: backendAt({ url }), report() {} });
        server.tool('checkout', {}, async (_args, ctx) => toolResult(await ctx.callTool('pay')));
        server.tool('pay', { scopes: ['pay'], confirm: () => 'Pay?' }, async (_args, ctx) => {
          await ctx.reportProgress(1);
          return `${replica} ${String(ctx.auth.claims.at)}`;
        });
        return FASTIFY.start({ server, auth: { identify } });
      }),
    );
    const client = await connectTo(a);
    const { requestState, inputRequests } = await client.call('checkout');
    const params = {
      name: 'checkout',
      requestState,
      inputResponses: { [Object.keys(inputRequests)[0]]: YES },
    };
    const retry = (headers) =>
      client.on(b).send('tools/call', { ...params, _meta: { progressToken: 7 } }, { headers });

    expect((await retry({ 'x-user': 'bob' }).reply()).error.message).toContain('another caller');
    expect((await retry({ 'x-scope': 'read' }).response).statusCode).toBe(403);
    const allowed = retry();
    expect((await allowed.inbox.take()).params).toEqual({ progressToken: 7, progress: 1 });
    for (const each of [allowed, retry()])
      expect(textOf((await each.reply()).result)).toBe(`A 127.0.0.1:${b.port}`);
  });

  test('can be finished through another replica while its own drains', async () => {
    const [a, b] = await mountPair(await startDatabase());
    const client = await connectTo(a);
    const first = await client.call('confirm');
    const closing = a.close();
    // Without a shared backend, the call would have been ended by now.
    await delay(700);
    expect(textOf(await nextRound(client.on(b), 'confirm', first))).toBe('accept on A');
    await closing;
  });

  test('whose replica is killed runs nothing again, and its retry is told so', async () => {
    const { url } = await startDatabase();
    const [a, b] = await Promise.all([spawnReplica('A', 'fastify', { url }), mountReplica('B', { url })]);
    const client = await connectTo(a);
    const first = await client.call('order');
    await a.stop();
    const result = await nextRound(client.on(b), 'order', first);
    expect([result.isError, textOf(result)]).toEqual([
      true,
      expect.stringContaining('may have done part of its work'),
    ]);
    expect(stepsRun([a, b])).toEqual([1, 0, 0]);
  });
});

describe.runIf(CAN_RUN).each(DATABASES)(
  'under replay on $name, the rounds of one call',
  ({ startDatabase }) => {
    test.each(ERAS)('work for the official %s client behind round robin', async (era) => {
      const replicas = await mountPair(await startDatabase(), REPLAY);
      const client = await connectOfficial((await startBalancer(replicas)).url, { era });
      client.setRequestHandler('elicitation/create', () => YES);
      const text = textOf(await client.callTool({ name: 'order' }));
      // A legacy call stays where it began, and its answers travel.
      const places =
        era === MODERN
          ? /^hold on (.), charge on (?!\1)., ship on \1$/
          : /^hold on (.), charge on \1, ship on \1$/;
      expect(text).toMatch(places);
      await expect.poll(() => stepsRun(replicas)).toEqual([1, 1, 1]);
    });

    test('repeat no finished step when sent twice, even after its replica has died', async () => {
      const [a, b] = await spawnPair({ url: (await startDatabase()).url, ...REPLAY });
      const client = await connectTo(a);
      const first = await client.call('order');
      await nextRound(client.on(b), 'order', first);
      await b.stop();

      const second = await nextRound(client.on(a), 'order', first);
      const results = [await nextRound(client, 'order', second), await nextRound(client, 'order', second)];
      expect(results.map(textOf)).toEqual(Array(2).fill('hold on A, charge on B, ship on A'));
      await a.stop();
      expect(stepsRun([a, b])).toEqual([1, 1, 1]);
    });

    async function startTwoCopies(work) {
      const [a, b] = await mountPair(await startDatabase());
      const gate = { open: undefined };
      const held = (name) => name === 'a' && new Promise((resolve) => (gate.open = resolve));
      for (const [name, { server }] of Object.entries({ a, b }))
        server.tool('held', { ...REPLAY, confirm: () => 'Sure?' }, (_args, ctx) => work(name, held, ctx));
      const client = await connectTo(a);
      const { requestState, inputRequests } = await client.call('held');
      const inputResponses = { [Object.keys(inputRequests)[0]]: YES };
      const send = (replica) =>
        client.on(replica).send('tools/call', { name: 'held', requestState, inputResponses });
      const onA = send(a);
      await expect.poll(() => gate.open).toBeDefined();
      return { onA, onB: send(b), letAGoOn: gate.open };
    }

    test('run once when a copy comes while the first is running, and both get its reply', async () => {
      const ran = [];
      const { onA, onB, letAGoOn } = await startTwoCopies(async (name, held) => {
        ran.push(name);
        await held(name);
        return name;
      });
      // Nothing shows that a copy is waiting, so it is given time in which it would have run.
      await delay(500);
      letAGoOn();
      const replies = await Promise.all([onA.reply(), onB.reply()]);
      expect([...replies.map(({ result }) => textOf(result)), ran]).toEqual(['a', 'a', ['a']]);
    });

    test('go on in the copy when the first is cancelled', async () => {
      const { onA, onB, letAGoOn } = await startTwoCopies((name, held, ctx) =>
        ctx.step('slow', async () => (await held(name), name)),
      );
      onA.cancel();
      expect(textOf((await onB.reply()).result)).toBe('b');
      letAGoOn();
    });
  },
);
