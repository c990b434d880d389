import { describe, expect, test } from 'vitest';
import { ERAS, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import {
  connectTo,
  mountPair,
  nextRound,
  spawnPair,
  startBalancer,
  YES,
} from '@mcp-mount/test-support/fleet/fleet';

const stepsRun = (replicas) =>
  ['hold', 'charge', 'ship'].map((key) => replicas.reduce((sum, each) => sum + each.count(`step ${key}`), 0));

describe.skipIf(!programPath('redis-server') || !programPath('nginx'))('the rounds of one call', () => {
  test.each(ERAS)('work for the official %s client behind round robin', async (era) => {
    const replicas = await mountPair(await startRedis());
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
    const [a, b] = await spawnPair({ url: (await startRedis()).url });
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

  test('skip a step that the other copy finishes while this one is still on an earlier step', async () => {
    const [a, b] = await mountPair(await startRedis());
    const ran = [];
    let letAGoOn;
    for (const [name, { server }] of Object.entries({ a, b })) {
      server.tool('two_steps', {}, async (_args, ctx) => {
        await ctx.elicit('Sure?', { type: 'object', properties: { confirm: { type: 'boolean' } } });
        const slow = await ctx.step('slow', async () => {
          if (name === 'a') await new Promise((resolve) => (letAGoOn = resolve));
          return name;
        });
        await ctx.step('last', () => ran.push(name));
        return slow;
      });
    }
    const client = await connectTo(a);
    const first = await client.call('two_steps');
    const onA = nextRound(client, 'two_steps', first);
    await expect.poll(() => letAGoOn).toBeDefined();
    const onB = await nextRound(client.on(b), 'two_steps', first);
    letAGoOn();
    expect([textOf(await onA), textOf(onB), ran]).toEqual(['b', 'b', ['b']]);
  });
});
