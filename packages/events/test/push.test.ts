import { expect, test } from 'vitest';
import { targetsOf } from '@mcp-mount/test-support/hosts';
import { MODERN, SUBSCRIPTION_ID } from '@mcp-mount/test-support/messages';
import { DONE, drain, NAME, serveBoard } from './support.js';

test('a stream replays from its cursor and goes on live, with a cursor after each event', async () => {
  const board = await serveBoard();
  const client = await board.join();
  const { cursor } = await client.poll();
  await board.emit('a');
  const stream = await client.stream({ cursor, arguments: { status: 'done' } });
  const _meta = { [SUBSCRIPTION_ID]: stream.id };
  expect(stream.active).toEqual({ cursor: expect.any(String), truncated: false, heartbeatMs: 30_000, _meta });
  await board.emit('b', { id: 5, status: 'todo' });
  await board.emit('c', DONE, 'everyone');

  const [a, c] = [await stream.next(), await stream.next()];
  expect(a).toMatchObject({ eventId: 'a', name: NAME, data: DONE, _meta });
  expect(await drain(client, stream.active.cursor)).toEqual(['a', 'b', 'c']);
  expect(await drain(client, a.cursor)).toEqual(['b', 'c']);
  expect([c.eventId, await drain(client, c.cursor)]).toEqual(['c', []]);
  expect((await client.stream({ cursor, maxAgeMs: 0 })).active.truncated).toBe(true);

  await board.server.close();
  expect((await stream.reply()).result).toEqual({ resultType: 'complete', _meta });
});

test('a heartbeat carries the cursor past events that do not match', async () => {
  const board = await serveBoard();
  const client = await board.join();
  const stream = await client.stream({ heartbeatMs: 1, arguments: { status: 'todo' } });
  await board.emit('a');
  expect(stream.active.heartbeatMs).toBe(1000);
  expect(await drain(client, (await stream.next('heartbeat')).cursor)).toEqual([]);
});

test.each([
  ['a client that is behind', () => true],
  ['a slow match', ({ id }) => new Promise((resolve) => setTimeout(resolve, id % 3, true))],
])('%s gets a burst whole and in order', async (_, match) => {
  const board = await serveBoard({ event: { match } });
  const stream = await (await board.join()).stream();
  const ids = Array.from({ length: 120 }, (_, i) => `e${i}`);
  await Promise.all(ids.map((id, i) => board.emit(id, { id: i, status: 'x'.repeat(30_000) })));
  for (const id of ids) expect((await stream.next()).eventId).toBe(id);
});

test('a stream ends once its event is hidden from its caller', async () => {
  let isVisible = true;
  const board = await serveBoard({ event: { visible: () => isVisible } });
  const stream = await (await board.join()).stream();
  isVisible = false;
  await board.emit('a');
  expect((await stream.next('terminated')).error.code).toBe(-32024);
  await stream.inbox.closed();
  expect(JSON.stringify(stream.inbox.messages)).not.toContain('eventId');
});

test.each(targetsOf(MODERN))('on $name, cancelling one stream leaves another', async ({ connect }) => {
  const client = await connect(new URL('bell.js', import.meta.url));
  const [cancelled, kept] = [0, 1].map(() => client.send('events/stream', { name: 'rang' }));
  for (const { inbox } of [cancelled, kept]) await inbox.take('notifications/events/active');
  await cancelled.cancel();
  await client.call('ring');
  await kept.inbox.take('notifications/events/event');
  expect(cancelled.inbox.messages).toHaveLength(1);
});
