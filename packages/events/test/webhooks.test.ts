import { text } from 'node:stream/consumers';
import { generateWebhookSecret } from '@modelcontextprotocol/client/ext/events';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { stopClock } from '@mcp-mount/test-support/clock';
import { ERAS } from '@mcp-mount/test-support/messages';
import { mockPublicHost, PUBLIC_ADDRESS } from '@mcp-mount/test-support/public-host';
import { deferred } from '@mcp-mount/test-support/tenants';
import { startReceiver } from '@mcp-mount/test-support/webhook-receiver';
import { ANN, DONE, drain, HOUR, NAME, serveBoard } from './support.js';

async function start(options, clientOptions) {
  const [receiver, other] = [await startReceiver(), await startReceiver()];
  const board = await serveBoard({ receivers: [receiver, other], ...options });
  return {
    ...board,
    receiver,
    other,
    delivery: receiver.delivery(),
    client: await board.join(ANN, clientOptions),
  };
}

/** Stops the clock. The function that it gives waits until a retry is due, moves to it, and gives its delay. */
function watchRetries() {
  const pass = stopClock();
  const timers = vi.spyOn(globalThis, 'setTimeout');
  onTestFinished(() => timers.mockRestore());
  return async () => {
    timers.mockClear();
    let delay;
    while (!(delay = timers.mock.calls.find(([, ms]) => ms >= 5000)?.[1])) await new Promise(setImmediate);
    await pass(delay);
    return delay;
  };
}

const gaveUp = ({ lines }) => lines.filter(({ message }) => message.startsWith('Gave up on a webhook'));

test('a subscription is verified once, gets what matches, and ends when its owner unsubscribes', async () => {
  const { client, receiver, delivery, emit, join } = await start();
  const done = { delivery, arguments: { status: 'done' } };
  const { id, refreshBefore } = await client.subscribe({ ...done, ttlMs: null });
  expect(Date.parse(refreshBefore) - Date.now()).toBeCloseTo(HOUR, -4.5);
  expect((await client.subscribe(done)).id).toBe(id);
  const all = await client.subscribe({ delivery });
  expect(receiver.challenges).toBe(1);

  await emit('a');
  const copies = [await receiver.take('a'), await receiver.take('a')];
  expect(new Set(copies.map(({ subscriptionId }) => subscriptionId))).toEqual(new Set([id, all.id]));
  expect(copies[0].event).toMatchObject({ name: NAME, data: DONE });
  expect(copies[0].webhookId).not.toBe(copies[1].webhookId);

  const namesake = await join({ ...ANN, tenant: 'globex' });
  await expect(namesake.unsubscribe(done)).rejects.toMatchObject({ code: -32023 });
  await client.unsubscribe({ delivery });
  await emit('b', { id: 5, status: 'todo' });
  await emit('c');
  await receiver.take('c');
  expect(receiver.ids()).toEqual(['a', 'a', 'c']);
});

test.each(ERAS)("ChatGPT's dialect is served in %s", async (era) => {
  const { client, receiver, delivery, emit } = await start({}, { era });
  const params = { name: NAME, arguments: {}, delivery, cursor: null };
  receiver.answerChallenge = () => Response.json({ challenge: 'wrong' });
  await expect(client.subscribe(params)).rejects.toMatchObject({
    code: -32015,
    data: { reason: 'challenge_failed' },
  });
  receiver.answerChallenge = undefined;
  const { id } = await client.result('events/subscribe', params, { headers: { 'mcp-name': undefined } });
  await emit('evt_456');
  expect(await receiver.take('evt_456')).toMatchObject({ webhookId: 'evt_456', subscriptionId: id });
  for (let i = 0; i < 2; i++) await client.unsubscribe({ delivery: { mode: 'webhook', url: delivery.url } });
});

test('a delivery that cannot be used is refused', async () => {
  const { client, receiver, delivery } = await start();
  for (const [change, code] of [
    [{ url: 'http://hooks.example/' }, -32602],
    [{ url: 'https://ann:pass@hooks.example/' }, -32602],
    [{ url: 'hooks' }, -32602],
    [{ secret: `whsec_${btoa('x'.repeat(23))}` }, -32602],
    [{ secret: `whsec_${btoa('x'.repeat(65))}` }, -32602],
    [{ secret: btoa('x'.repeat(32)) }, -32602],
    [{ secret: undefined }, -32602],
    [{ mode: 'push' }, -32026],
    [{ secret: generateWebhookSecret() }, -32027],
  ])
    await expect(client.subscribe({ delivery: { ...delivery, ...change } })).rejects.toMatchObject({ code });
  expect(receiver.challenges).toBe(0);
});

test('a receiver gets ten seconds to answer', async () => {
  const { client, receiver, delivery } = await start();
  const deadline = new AbortController();
  const timeout = vi.spyOn(AbortSignal, 'timeout').mockReturnValue(deadline.signal);
  onTestFinished(() => timeout.mockRestore());
  receiver.answerChallenge = () => new Promise(() => deadline.abort());
  await expect(client.subscribe({ delivery })).rejects.toMatchObject({ data: { reason: 'timeout' } });
  expect(timeout).toHaveBeenCalledWith(10_000);
});

test('a refresh replaces the secret, and the old one signs for a minute', async () => {
  const { client, receiver, delivery, emit } = await start();
  const pass = stopClock();
  await client.subscribe({ delivery });
  const secret = generateWebhookSecret();
  await client.subscribe({ delivery: { ...delivery, secret } });
  await emit('a');
  await receiver.take('a');
  await pass(60_000);
  receiver.secret = secret;
  await emit('b');
  expect((await receiver.take('b')).headers.get('webhook-signature')).toMatch(/^v1,\S+$/);
});

test('a lapsed subscription gets nothing, and then what it has missed', async () => {
  const { client, receiver, delivery, emit } = await start();
  const pass = stopClock();
  const { cursor } = await client.subscribe({ delivery, ttlMs: 5000 });
  await client.subscribe({ delivery: receiver.delivery('/lasting') });
  await pass(5000);
  await emit('a');
  expect((await receiver.take('a')).path).toBe('/lasting');
  await pass(5000);
  await emit('b');
  await receiver.take('b');
  expect((await client.subscribe({ delivery, cursor, maxAgeMs: 1000 })).truncated).toBe(true);
  expect((await receiver.take('b')).path).toBe('/hook');
  expect(receiver.ids()).toEqual(['a', 'b', 'b']);
});

test('a message gets eight attempts under one id, with back-off from five seconds', async () => {
  const { client, receiver, delivery, emit, logger } = await start();
  await client.subscribe({ delivery });
  const nextRetry = watchRetries();
  receiver.answer = () => 500;
  await emit('a');
  const delays = [];
  for (let attempts = 1; attempts < 8; attempts++) {
    await receiver.take('a');
    delays.push((await nextRetry()) / 1000);
  }
  await receiver.take('a');
  await expect.poll(() => gaveUp(logger)).toMatchObject([{ attempts: 8, failure: 'http_5xx' }]);
  expect(delays).toEqual([5, 10, 20, 40, 80, 160, 320]);
  expect(new Set(receiver.inbox.messages.map(({ webhookId }) => webhookId)).size).toBe(1);
  expect(receiver.ids()).toHaveLength(8);
});

test.each([410, 413])('%i ends one message, and not its subscription', async (status) => {
  const { client, receiver, delivery, emit, logger } = await start();
  await client.subscribe({ delivery });
  receiver.answer = ({ event }) => (event.eventId === 'a' ? status : 200);
  await emit('a');
  await expect.poll(() => gaveUp(logger)).toMatchObject([{ attempts: 1, status }]);
  await emit('b');
  expect(await drain(client, (await receiver.take('b')).event.cursor)).toEqual([]);
});

test('no cursor passes an event that has not been acknowledged', async () => {
  const { client, receiver, delivery, emit } = await start();
  await client.subscribe({ delivery });
  receiver.answer = ({ event }) => (event.eventId === 'a' ? 503 : 200);
  await emit('a');
  await emit('b', DONE, 'everyone');
  const { event } = await receiver.take('b');
  expect(await drain(client, event.cursor)).toContain('a');
  expect(await drain(client, (await client.subscribe({ delivery })).cursor)).toContain('a');
});

test('a receiver that hangs holds four deliveries, holds up no other, and loses none', async () => {
  const { client, receiver, other, emit } = await start();
  const release = deferred();
  receiver.answer = () => release;
  for (const path of ['/1', '/2']) await client.subscribe({ delivery: receiver.delivery(path) });
  await client.subscribe({ delivery: other.delivery(), arguments: { status: 'last' } });
  await Promise.all(Array.from({ length: 170 }, (_, i) => emit(`e${i}`)));
  await expect.poll(receiver.ids).toHaveLength(4);
  await emit('last', { id: 5, status: 'last' });
  await other.take('last');
  expect(receiver.ids()).toHaveLength(4);
  release.resolve(200);
  await expect.poll(() => new Set(receiver.inbox.messages.map(({ webhookId }) => webhookId)).size).toBe(342);
});

test('a subscription ends once its event is hidden, also for a retry', async () => {
  let isVisible = true;
  const { client, receiver, delivery, emit } = await start({ event: { visible: () => isVisible } });
  await client.subscribe({ delivery });
  const nextRetry = watchRetries();
  receiver.answer = () => ((isVisible = false), 500);
  await emit('a');
  await receiver.take('a');
  await nextRetry();
  expect(await receiver.inbox.take()).toMatchObject({ kind: 'terminated', error: { kind: 'forbidden' } });
  await expect(client.unsubscribe({ delivery })).rejects.toMatchObject({ data: { kind: 'subscription' } });
});

test('a match that fails is asked again, and an event that expires meanwhile is a gap', async () => {
  let failures = 0;
  const match = () => Promise.reject(new Error(`Failure ${++failures}`));
  const { client, receiver, delivery, emit, logger } = await start({ event: { match }, retentionMs: 4000 });
  const pass = stopClock();
  await client.subscribe({ delivery });
  await emit('a');
  await expect.poll(() => logger.lines.filter(({ level }) => level === 'error')).toHaveLength(1);
  await pass(5000);
  expect(await receiver.inbox.take()).toMatchObject({ kind: 'gap', cursor: expect.any(String) });
});

test('a user has at most 100 subscriptions, and a host gets at most 120 challenges a minute', async () => {
  const { client, receiver, delivery, join } = await start();
  const pass = stopClock();
  const subscribe = (status, more) =>
    client.subscribe({ delivery, arguments: { status: `${status}` }, ...more });
  await subscribe(0, { ttlMs: 1000 });
  await Promise.all(Array.from({ length: 99 }, (_, i) => subscribe(i + 1)));
  const refusal = { code: -32025, data: { limit: 'subscriptions', max: 100 } };
  await expect(subscribe(100)).rejects.toMatchObject(refusal);
  await expect((await join({ ...ANN, clientId: 'other' })).subscribe({ delivery })).rejects.toMatchObject(
    refusal,
  );
  await subscribe(1);
  await pass(1000);
  await subscribe(100);

  const bob = await join({ ...ANN, subject: 'bob' });
  receiver.answerChallenge = () => new Response(null, { status: 404 });
  const errors = await Promise.all(
    Array.from({ length: 121 }, () => bob.subscribe({ delivery }).catch((e) => e)),
  );
  expect(errors.filter(({ data }) => data.limit === 'verification')).toHaveLength(1);
});

describe('the address guard, with a mock resolver', () => {
  const delivery = { mode: 'webhook', url: 'https://hooks.example/in', secret: generateWebhookSecret() };
  const echo = async (request, response) => response.end(await text(request));

  test('refuses a name with a private address, and follows no redirect', async () => {
    const { client } = await start();
    const host = await mockPublicHost((_, response) => response.writeHead(307, { location: '/moved' }).end());
    const reasonAt = (address) => {
      host.addresses = [address];
      return client.subscribe({ delivery }).catch(({ data }) => data.reason);
    };
    expect(await reasonAt('10.0.0.7')).toBe('connection_refused');
    expect(await reasonAt(PUBLIC_ADDRESS)).toBe('challenge_failed');
    expect(host.requests).toEqual([delivery.url]);
  });

  test('keeps its connection, and checks the address again for the next', async () => {
    const { client, emit, logger } = await start();
    const host = await mockPublicHost(echo);
    const pass = stopClock();
    await client.subscribe({ delivery });
    for (const id of ['a', 'b']) {
      await emit(id);
      // The subscription's cursor passes an event once its receiver has answered.
      await expect.poll(async () => drain(client, (await client.subscribe({ delivery })).cursor)).toEqual([]);
    }
    expect([host.requests.length, host.connections]).toEqual([3, 1]);

    host.addresses = ['10.0.0.7'];
    host.handler = (request) => request.socket.destroy();
    await emit('c');
    await expect
      .poll(() => pass(60_000).then(() => gaveUp(logger)))
      .toMatchObject([{ failure: 'connection_refused' }]);
    expect(host.connections).toBe(1);
  });

  test('sends again at once if a kept connection has been closed', async () => {
    const { client, emit } = await start();
    const host = await mockPublicHost(echo);
    await client.subscribe({ delivery });
    const delivered = deferred();
    host.handler = (request, response) =>
      host.connections === 1 ? request.socket.destroy() : delivered.resolve(response.end());
    stopClock();
    await emit('a');
    await delivered;
    expect(host.connections).toBe(2);
  });
});
