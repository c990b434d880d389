import { describe, expect, test } from 'vitest';
import { CONNECT, memoryBackend } from '@mcp-mount/core';
import { SECRETS } from '@mcp-mount/test-support/callers';
import { catchUp, stopClock } from '@mcp-mount/test-support/clock';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { LEGACY } from '@mcp-mount/test-support/messages';
import { begin, breakStream, carried, createServer, eventIds, resume, startSite } from './server.js';

const LOST = { error: { code: -32603, message: expect.stringContaining('no longer kept') } };

/** Leaves a call of `ask` waiting for its answer. Gives the id to resume with, and `isAborted`. */
async function leaveAsking(client, { gates }) {
  const left = { isAborted: false };
  void gates.passed('ask was aborted').then(() => (left.isAborted = true));
  gates.open('ask may go on');
  const call = await begin(client, 'ask');
  await call.inbox.take('elicitation/create');
  return Object.assign(left, { lastId: await breakStream(call) });
}

test('a client has 60 s to come back', async () => {
  const site = await startSite(FASTIFY);
  const client = await site.connect({ era: LEGACY });
  const pass = stopClock();
  const call = await leaveAsking(client, site.server);
  await pass(59_999);
  expect(call.isAborted).toBe(false);
  await pass(1);
  expect(call.isAborted).toBe(true);
  expect(await resume(client, call.lastId).inbox.take()).toMatchObject(LOST);
});

test("a session's own stream has an id from its first second", async () => {
  const client = await (await startSite(FASTIFY)).connect({ era: LEGACY });
  const pass = stopClock();
  const stream = await client.listen();
  const idsAfter = (ms) => pass(ms).then(() => catchUp(client).then(() => eventIds(stream).length));
  expect([await idsAfter(999), await idsAfter(1)]).toEqual([0, 1]);
});

test('the events of a batch have no ids to resume with', async () => {
  const site = await startSite(FASTIFY);
  const client = await site.connect({ era: '2025-03-26' });
  for (const gate of ['work may go on', 'work may end']) site.server.gates.open(gate);
  const params = { name: 'work', _meta: { progressToken: 1 } };
  const response = await client.sendRaw([{ jsonrpc: '2.0', id: 1, method: 'tools/call', params }]);
  expect([response.messages[0].method, eventIds(response)]).toEqual(['notifications/progress', []]);
});

describe('when a client comes back to another replica', () => {
  /** A replica that `isDeaf` gets nothing from the bus, and so answers nothing, like one that has crashed. */
  async function startReplica(shared) {
    const replica = { isDeaf: false };
    const backend = {
      [CONNECT]: (user) =>
        shared[CONNECT]({ ...user, onMessage: (message) => replica.isDeaf || user.onMessage(message) }),
    };
    const server = createServer({ backend, secrets: SECRETS });
    await server.start();
    return Object.assign(replica, await startSite(FASTIFY, { server }));
  }

  async function setUp() {
    const shared = memoryBackend();
    const [home, away] = [await startReplica(shared), await startReplica(shared)];
    const client = await home.connect({ era: LEGACY });
    const pass = stopClock();
    return { home, away, client, pass, call: await leaveAsking(client, home.server) };
  }

  /** Resumes on `away`, and waits until that has the request. */
  async function comeBack({ away, client, call }) {
    const arrived = new Promise((resolve) => away.httpServer.once('request', resolve));
    const rest = resume(client, call.lastId, away);
    await arrived;
    await catchUp(client);
    return rest;
  }

  test.each([
    ['6 s if it has never answered', false, 6000],
    ['12 s after its last answer', true, 12_000],
  ])('the one that runs the call is given up in %s', async (_name, hasAnswered, ms) => {
    const setup = await setUp();
    const { home, client, pass } = setup;
    home.isDeaf = !hasAnswered;
    const rest = await comeBack(setup);
    // Each answer starts the count again.
    if (hasAnswered) await pass(30_000);
    home.isDeaf = true;

    await pass(ms - 1);
    await catchUp(client);
    expect(rest.inbox.messages).toEqual([]);
    await pass(1);
    await catchUp(client);
    expect(rest.inbox.messages).toMatchObject([LOST]);
    expect(await carried(rest)).toHaveLength(1);
  });

  test('its 60 s begin again once that replica has been silent for 10 s', async () => {
    const setup = await setUp();
    await comeBack(setup);
    setup.home.isDeaf = true;
    await setup.pass(10_000 + 59_999);
    expect(setup.call.isAborted).toBe(false);
    await setup.pass(1);
    expect(setup.call.isAborted).toBe(true);
  });
});
