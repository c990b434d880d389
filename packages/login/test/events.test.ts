import { memoryBackend } from 'mcp-mount';
import { defineEvent, events } from 'mcp-mount/events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { bearer, createServer } from '@mcp-mount/test-support/callers';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { startReceiver, WITH_EVENTS } from '@mcp-mount/test-support/webhook-receiver';
import { signIn } from '@mcp-mount/test-support/login/flow';
import { DAY, MINUTE, pass, startShop } from '@mcp-mount/test-support/login/shop';

const NAME = 'order.shipped';

async function subscribed(options) {
  const receiver = await startReceiver();
  const shipped = defineEvent(NAME, {
    payload: { type: 'object' },
    scopes: ['books:read'],
    match: (_data, _args, { claims }) => claims.role === 'staff',
  });
  const server = {
    backend: memoryBackend(),
    extensions: [events([shipped], { privateOrigins: [receiver.origin] })],
  };
  const shop = await startShop({ server, ...options });
  const headers = bearer((await signIn(shop)).access_token);
  const client = await shop.connect({ headers, capabilities: WITH_EVENTS });
  const granted = await client.result('events/subscribe', { name: NAME, delivery: receiver.delivery() });
  return {
    ...shop,
    client,
    receiver,
    granted,
    options: server,
    emit: (id) => shipped.emit({}, 'everyone', { id }),
  };
}

test('a subscription lasts a day with a grant, and revoke ends it and the streams', async () => {
  const { client, receiver, granted, emit, login } = await subscribed();
  expect(Date.parse(granted.refreshBefore) - Date.now()).toBeCloseTo(DAY, -5);
  const stream = client.send('events/stream', { name: NAME });
  await stream.inbox.take('notifications/events/active');
  await login.revoke({ subject: 'ada' });
  const { params } = await stream.inbox.take('notifications/events/terminated');
  expect(params.error).toMatchObject({ code: -32024, data: { reason: 'Access revoked' } });
  await stream.inbox.closed();
  await emit('a');
  expect(await receiver.inbox.take()).toMatchObject({ kind: 'terminated', error: { kind: 'forbidden' } });
});

test('a delivery outlives the token, and goes by what recheck says now', async () => {
  let changes = {};
  const recheck = vi.fn((auth) => changes && { ...auth, ...changes });
  const { receiver, emit } = await subscribed({ recheck });
  pass(DAY / 2);
  await emit('a');
  await receiver.take('a');

  changes = { claims: { role: 'guest' } };
  recheck.mockClear();
  await emit('b');
  await expect.poll(() => recheck).toHaveBeenCalled();
  changes = { scopes: ['books:write'] };
  await emit('c');
  await receiver.inbox.take();
  expect(receiver.ids()).toEqual(['a', 'terminated']);
});

test('a worker that cannot recheck delivers for ten minutes, and then leaves that to one that can', async () => {
  const { receiver, emit, close, options } = await subscribed();
  await close();
  const logger = recordingLogger();
  const worker = createServer({ ...options, logger });
  onTestFinished(() => worker.close());
  await worker.start();
  await emit('a');
  await receiver.take('a');
  pass(10 * MINUTE);
  await emit('b');
  await expect.poll(() => logger.lines.at(-1)?.err.message).toContain('no mount with appLogin');
  expect(receiver.ids()).toEqual(['a']);
  await worker.close();
  await startShop({ server: options });
  await receiver.take('b');
});
