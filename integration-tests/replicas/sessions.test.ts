import { describe, expect, test } from 'vitest';
import { DATABASES } from '@mcp-mount/test-support/backends';
import { LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import {
  caughtUp,
  connectTo,
  heardBeforeEnd,
  levelsLogged,
  LIST_CHANGES,
  mountPair,
  mountReplica,
  spawnPair,
  subscribe,
  YES,
} from '@mcp-mount/test-support/fleet/fleet';
import { startNetwork } from '@mcp-mount/test-support/network';
import { inspect } from '@mcp-mount/test-support/redis-topologies';

describe.each(DATABASES)('a legacy session across replicas on $name', ({ name, startDatabase }) => {
  test('outlives every replica that it has met, with its subscriptions and its log level', async () => {
    const [a, b] = await spawnPair({ url: (await startDatabase()).url });
    const { client, inbox } = await subscribe(a, LEGACY);
    await client.result('logging/setLevel', { level: 'error' });
    await a.stop();
    await inbox.closed();
    expect(textOf(await client.on(b).call('where'))).toBe('B');

    await Promise.all([b.stop(), a.start()]);
    expect(await levelsLogged(client.on(a))).toEqual(['error']);
    const stream = await client.openSessionStream();
    for (const uri of ['book://1', 'book://end']) await client.call('touch', { uri });
    expect(await heardBeforeEnd(stream)).toEqual(['book://1']);
  });

  // Each database takes one way round, since neither knows of the hosts.
  describe(name === 'Redis' ? 'held on Fastify, with requests on Express' : 'the other way round', () => {
    const order = (pair) => (name === 'Redis' ? pair : pair.toReversed());

    async function setUp() {
      const [home, away] = order(await mountPair(await startDatabase()));
      const stream = await subscribe(home, LEGACY);
      return { home, away, stream, client: stream.client };
    }

    test('gets session.send* on its GET stream, and no other session does', async () => {
      const { home, away, stream, client } = await setUp();
      const bystander = await subscribe(home, LEGACY);
      await client.on(away).call('send_to_me', { uri: 'book://mine' });
      await away.server.notifyResourceUpdated('book://end');
      expect(await heardBeforeEnd(stream)).toEqual([
        ...LIST_CHANGES,
        'notifications/elicitation/complete',
        'book://mine',
      ]);
      expect(await heardBeforeEnd(bystander)).toEqual([]);
    });

    test("gets session.send* on the call's stream once the GET stream has closed", async () => {
      const { away, stream, client } = await setUp();
      await client.on(away).call('where');
      stream.hangUp();
      const messagesOfCall = async () => {
        const call = client.send('tools/call', { name: 'send_to_me', arguments: { uri: 'book://mine' } });
        await call.reply();
        return call.inbox.messages.length;
      };
      await expect.poll(messagesOfCall).toBe(6);
    });

    test('subscribes and unsubscribes', async () => {
      const { away, stream, client } = await setUp();
      await client.on(away).result('resources/subscribe', { uri: 'book://2' });
      await client.result('resources/unsubscribe', { uri: 'book://1' });
      for (const id of [1, 2, 'end']) await away.server.notifyResourceUpdated(`book://${id}`);
      expect(await heardBeforeEnd(stream)).toEqual(['book://2']);
    });

    test('sets its log level', async () => {
      const { home, away, client } = await setUp();
      expect(await levelsLogged(client)).toEqual(['debug', 'error']);
      await client.on(away).result('logging/setLevel', { level: 'error' });
      expect(await levelsLogged(client.on(home))).toEqual(['error']);
    });

    test("cancels its call, and not another session's with the same id", async () => {
      const { home, away, client } = await setUp();
      const other = await connectTo(home, LEGACY);
      const [call] = [client, other].map((each) => each.send('tools/call', { name: 'wait' }, { id: 0 }));
      await expect.poll(() => home.count('waiting')).toBe(2);
      client.on(away);
      expect((await call.cancel()).status).toBe(202);
      await call.inbox.closed();
      expect([home.count('aborted'), call.inbox.messages]).toEqual([1, []]);
    });

    test('cancels a call whose form is open, and the form is withdrawn', async () => {
      const { away, client } = await setUp();
      const call = client.send('tools/call', { name: 'confirm' });
      const { id } = await call.inbox.take('elicitation/create');
      client.on(away);
      await Promise.all([call.cancel(), call.inbox.closed()]);
      expect(call.inbox.messages.slice(1)).toMatchObject([
        { method: 'notifications/cancelled', params: { requestId: id } },
      ]);
    });

    test('answers a question, which another session cannot', async () => {
      const { away, client } = await setUp();
      const call = client.send('tools/call', { name: 'confirm' });
      const { id } = await call.inbox.take('elicitation/create');
      await (await connectTo(away, LEGACY)).post({ jsonrpc: '2.0', id, result: { action: 'decline' } });
      expect((await client.on(away).post({ jsonrpc: '2.0', id, result: YES })).status).toBe(202);
      expect(textOf((await call.reply()).result)).toMatch(/^accept/);
    });

    test('hears that its visit to a URL is complete', async () => {
      const { away, stream, client } = await setUp();
      const call = client.send('tools/call', { name: 'visit' });
      const { id } = await call.inbox.take('elicitation/create');
      await client.on(away).post({ jsonrpc: '2.0', id, result: { action: 'accept' } });
      await call.reply();
      await client.call('paid');
      const { params } = await stream.inbox.take('notifications/elicitation/complete');
      expect(params).toEqual({ elicitationId: 'payment-1' });
    });

    test('moves its GET stream, which ends the older one', async () => {
      const { home, away, stream, client } = await setUp();
      const newer = await client.on(away).openSessionStream();
      await stream.inbox.closed();
      for (const id of [1, 'end']) await home.server.notifyResourceUpdated(`book://${id}`);
      expect([await heardBeforeEnd(newer), stream.inbox.messages]).toEqual([['book://1'], []]);
    });

    test('ends with DELETE: its stream, its calls and its id', async () => {
      const { home, away, stream, client } = await setUp();
      const call = client.send('tools/call', { name: 'wait' });
      await expect.poll(() => home.count('waiting')).toBe(1);
      expect((await client.on(away).endSession()).status).toBe(204);
      await Promise.all([stream.inbox.closed(), call.inbox.closed()]);
      expect(home.count('aborted')).toBe(1);
      for (const replica of [home, away])
        expect((await client.on(replica).send('ping').response).statusCode).toBe(404);
    });
  });

  test('stays ended on a replica that starts later', async () => {
    const { url } = await startDatabase();
    const client = await connectTo(await mountReplica('A', { url }), LEGACY);
    await client.endSession();
    client.on(await mountReplica('B', { url }));
    expect((await client.send('ping').response).statusCode).toBe(404);
  });

  test('keeps a new GET stream when news of the older one comes late', async () => {
    const database = await startDatabase();
    const network = await startNetwork(database);
    const a = await mountReplica('A', { url: database.url });
    const b = await mountReplica('B', { url: network.url });
    await caughtUp(b);
    network.lagUntilPing();
    const { client } = await subscribe(a, LEGACY);
    const newer = await client.on(b).openSessionStream();
    await caughtUp(b);
    await b.server.notifyResourceUpdated('book://end');
    expect(await heardBeforeEnd(newer)).toEqual([]);
  });
});

describe.skipIf(!programPath('redis-server'))('a legacy session on Redis', () => {
  test('cannot pass the limit on subscriptions by sending them together', async () => {
    const redis = await startRedis();
    const replicas = await mountPair(redis);
    const client = await connectTo(replicas[0], '2025-03-26');
    const subscribeMany = (from, length) =>
      client.post(
        Array.from({ length }, (_, n) => ({
          jsonrpc: '2.0',
          id: n,
          method: 'resources/subscribe',
          params: { uri: `book://${from + n}` },
        })),
      );
    for (let from = 0; from < 990; from += 99) await subscribeMany(from, 99);
    client.on(replicas[1]);
    expect((await subscribeMany(990, 100)).text).toContain('at most 1000 URIs');
    const store = inspect(redis);
    const [key] = await store.keys('*:watches:*');
    expect((await store.hkeys(key)).filter(Boolean).length).toSatisfy(
      (count) => count >= 990 && count <= 1000,
    );
  });
});
