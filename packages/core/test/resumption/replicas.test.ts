import { describe, expect, test } from 'vitest';
import { DATABASES } from '@mcp-mount/test-support/backends';
import { connectTo, mountReplica, spawnReplica } from '@mcp-mount/test-support/fleet/fleet';
import { LEGACY } from '@mcp-mount/test-support/messages';
import { startNetwork } from '@mcp-mount/test-support/network';
import { begin, breakStream, carried, eventIds, resume, startReplicas, YES } from './server.js';

describe.each(DATABASES)('on another replica on $name', ({ startDatabase }) => {
  async function setUp(options) {
    const database = await startDatabase();
    const [home, away] = await startReplicas(database, options);
    return { home, away, ...home.server, client: await home.connect({ era: LEGACY }) };
  }

  test('a client gets the newest progress, the open question and the result', async () => {
    const { home, away, client, gates, runs } = await setUp();
    const lastId = await breakStream(await begin(client, 'work'));
    gates.open('work may go on');
    await gates.passed('work has gone on');
    const rest = resume(client, lastId, away);
    await rest.inbox.take('notifications/progress');
    gates.open('work may end');
    expect(await carried(rest)).toEqual([3, 'done']);

    const second = resume(client, await breakStream(await begin(client, 'ask')), away);
    gates.open('ask may go on');
    const { id } = await second.inbox.take('elicitation/create');
    const third = resume(client, eventIds(second).at(-1), home);
    expect(await carried(second)).toEqual(['elicitation/create']);
    const fourth = resume(client, eventIds(second).at(-1), away);
    expect(await carried(third)).toEqual([]);
    await Object.assign(client, { url: away.url }).post({ jsonrpc: '2.0', id, result: YES });
    expect([await carried(fourth), runs, away.server.runs]).toEqual([['accept'], ['work', 'ask'], []]);
  });

  test('a cancelled call has no content', async () => {
    const { away, client } = await setUp();
    const cancelled = await begin(client, 'work');
    await Promise.all([cancelled.cancel(), cancelled.inbox.closed()]);
    expect((await resume(client, eventIds(cancelled).at(-1), away).response).statusCode).toBe(204);
  });

  test('a large result arrives whole', async () => {
    const { away, client, gates } = await setUp();
    const rest = resume(client, await breakStream(await begin(client, 'work', { size: 3_000_000 })), away);
    await rest.response;
    for (const gate of ['work may go on', 'work may end']) gates.open(gate);
    expect((await carried(rest)).at(-1)).toHaveLength(3_000_000);
  });

  test('a result outlives the drain of its replica', async () => {
    const { home, away, client, gates } = await setUp();
    const lastId = await breakStream(await begin(client, 'work'));
    const closing = home.close();
    for (const gate of ['work may go on', 'work may end']) gates.open(gate);
    await closing;
    // The closed replica is off the bus, so only the store can have the result.
    expect(await carried(resume(client, lastId, away))).toEqual([3, 'done']);
  });

  test('a result arrives although the bus lost it', async () => {
    const database = await startDatabase();
    const network = await startNetwork(database);
    const [[home], [away]] = [await startReplicas(database), await startReplicas(network)];
    const [client, { gates }] = [await home.connect({ era: LEGACY }), home.server];
    const rest = resume(client, await breakStream(await begin(client, 'work')), away);
    await rest.response;
    network.cut();
    network.mend();
    for (const gate of ['work may go on', 'work may end']) gates.open(gate);
    expect((await carried(rest)).at(-1)).toBe('done');
  });
});

// These are up to the replicas, whatever their database.
describe.each(DATABASES.slice(0, 1))('on another replica', ({ startDatabase }) => {
  test('a hang-up starts resumeMs again', async () => {
    const [home, away] = await startReplicas(await startDatabase(), { resumeMs: 50 });
    const [client, { gates }] = [await home.connect({ era: LEGACY }), home.server];
    gates.open('ask may go on');
    const call = await begin(client, 'ask');
    const rest = resume(client, eventIds(call)[0], away);
    await rest.inbox.take('elicitation/create');
    const lastId = await breakStream(rest);
    await gates.passed('ask was aborted');
    expect(await carried(resume(client, lastId, away))).toEqual([expect.stringContaining('no longer kept')]);
  });

  test('the call of a replica that was killed fails, and does not hang', async () => {
    const { url } = await startDatabase();
    const [home, away] = [await spawnReplica('A', 'fastify', { url }), await mountReplica('B', { url })];
    const client = await connectTo(home, LEGACY);
    const call = client.send('tools/call', { name: 'confirm' });
    await call.inbox.take('elicitation/create');
    await home.stop();
    expect(await resume(client, eventIds(call).at(-1), away).inbox.take()).toMatchObject({
      id: call.id,
      error: { message: expect.stringContaining('The call may have run') },
    });
  });
});
