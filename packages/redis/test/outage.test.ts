import { describe, expect, test } from 'vitest';
import { ERAS, LEGACY, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import {
  connectTo,
  heardBeforeEnd,
  LIST_CHANGES,
  lost,
  mountPair,
  nextRound,
  recovered,
  spawnPair,
  subscribe,
  subscribeEverywhere,
  toolNames,
  YES,
} from '@mcp-mount/test-support/fleet/fleet';

const NEEDS_REDIS = 'This request needs Redis, which is unavailable. Try again shortly.';

describe.skipIf(!programPath('redis-server')).each([
  ['killed', (redis) => redis.stop('SIGKILL'), (redis) => redis.start()],
  ['frozen', (redis) => redis.program.child.kill('SIGSTOP'), (redis) => redis.program.child.kill('SIGCONT')],
])('with Redis %s', (_fault, fail, restore) => {
  test('calls that do not need it go on, and local subscribers are told', async () => {
    const redis = await startRedis();
    const replicas = await mountPair(redis);
    const streams = await subscribeEverywhere(replicas);
    await fail(redis);

    await Promise.all(
      replicas.map(async (replica, index) => {
        for (const era of ERAS) {
          const client = await connectTo(replica, era);
          expect(textOf(await client.call('where'))).toBe('AB'[index]);
          expect(await toolNames(client)).toContain('browse');
        }
        const client = await connectTo(replica);
        expect(textOf(await nextRound(client, 'confirm', await client.call('confirm')))).toMatch(/^accept/);
        await client.call('notify_lists');
        await client.call('touch', { uri: 'book://end' });
      }),
    );
    for (const stream of streams) expect(await heardBeforeEnd(stream)).toEqual(LIST_CHANGES);
  });

  test('requests that need it fail with a clear error, and work when it is back', async () => {
    const redis = await startRedis();
    const [a, b] = await mountPair(redis);
    const { client: legacy } = await subscribe(a, LEGACY);
    const asking = legacy.send('tools/call', { name: 'confirm' });
    const { id } = await asking.inbox.take('elicitation/create');
    const modern = await connectTo(a);
    const first = await modern.call('order');
    const elsewhere = await connectTo(b);
    await fail(redis);

    const answer = () => legacy.on(b).post({ jsonrpc: '2.0', id, result: YES });
    const requests = [
      () => modern.call('switch', { name: 'sale', on: true }),
      () => nextRound(elsewhere, 'order', first),
      () => legacy.result('resources/subscribe', { uri: 'book://2' }),
      () => legacy.result('logging/setLevel', { level: 'error' }),
    ];
    const failures = await Promise.all(requests.map((send) => send().catch(({ message }) => message)));
    expect(failures).toEqual(requests.map(() => NEEDS_REDIS));
    for (const { status, body } of [await legacy.endSession(), await answer()])
      expect([status, body.error.message]).toEqual([503, NEEDS_REDIS]);
    expect(a.count('step charge')).toBe(0);

    await restore(redis);
    await recovered(a, b);
    await answer();
    expect(textOf((await asking.reply()).result)).toBe('accept on A');
    for (const send of requests) expect((await send()).isError).toBeUndefined();
  });
});

test.skipIf(!programPath('redis-server'))(
  'with Redis frozen, a replica still shuts down, and its process ends',
  async () => {
    const redis = await startRedis();
    const replicas = await spawnPair({ url: redis.url });
    await subscribeEverywhere(replicas);
    redis.program.child.kill('SIGSTOP');
    await (await connectTo(replicas[0])).call('notify_lists');
    await lost(replicas[0]);
    const exits = await Promise.all(replicas.map((replica) => replica.stop('SIGTERM')));
    expect(exits.map(([code]) => code)).toEqual([0, 0]);
  },
);

describe.skipIf(!programPath('redis-server'))('before a replica has found that Redis hangs', () => {
  test.each([
    ['a list', MODERN, (client) => toolNames(client)],
    ['a call that notifies', MODERN, (client) => client.call('touch', { uri: 'book://1' })],
    ['a new legacy session', LEGACY, (client) => client.call('where')],
  ])('%s is served', async (_request, era, request) => {
    const redis = await startRedis();
    const [a, b] = await mountPair(redis);
    const client = await connectTo(b, era);
    const warningsBeforeReply = [];
    a.server.use(async (_ctx, next) => {
      const result = await next();
      warningsBeforeReply.push(a.logger.lines.filter(({ level }) => level === 'warn'));
      return result;
    });
    redis.program.child.kill('SIGSTOP');
    await request(client.on(a));
    expect(warningsBeforeReply).toEqual([[]]);
  });
});
