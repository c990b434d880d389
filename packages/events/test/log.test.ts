import { expect, onTestFinished, test, vi } from 'vitest';
import { stopClock } from '@mcp-mount/test-support/clock';
import { ACME, DONE, drain, HOUR, idsOf, NAME, serveBoard } from './support.js';

function pass(ms) {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + ms });
  onTestFinished(() => vi.useRealTimers());
}

async function polling(options) {
  const board = await serveBoard(options);
  const client = await board.join();
  return { ...board, client, cursor: (await client.poll()).cursor };
}

test('a poll gives what came after its cursor, checked and stripped, in pages', async () => {
  const { client, emit, moved } = await polling();
  await emit('early');
  const start = await client.poll({ cursor: null });
  expect(start).toMatchObject({ events: [], truncated: false, hasMore: false });
  await emit('a', { ...DONE, password: 'x' });
  await emit('b', { id: 5, status: 'todo' }, 'everyone');
  await emit('c', DONE, { ...ACME, subject: 'ann' });
  await moved.emit(DONE, ACME);

  const first = await client.poll({ cursor: start.cursor, maxEvents: 2 });
  expect(first.events[0]).toEqual({ eventId: 'a', name: NAME, timestamp: expect.any(String), data: DONE });
  expect([idsOf(first), first.hasMore]).toEqual([['a', 'b'], true]);
  const second = await client.poll({ cursor: first.cursor, maxEvents: 2 });
  expect([idsOf(second), second.hasMore]).toEqual([['c', expect.any(String)], false]);
  expect(idsOf(await client.poll({ cursor: second.cursor }))).toEqual([]);
  expect(idsOf(await client.poll({ cursor: start.cursor, arguments: { status: 'todo' } }))).toEqual(['b']);
});

test('a repeated id is dropped for the same audience only', async () => {
  const { client, cursor, emit } = await polling();
  await Promise.all([emit('a'), emit('a')]);
  await emit('a');
  await emit('a', DONE, 'everyone');
  expect(await drain(client, cursor)).toEqual(['a', 'a']);
});

test('maxAgeMs and the retention pass events over, and say so', async () => {
  const { client, cursor, emit } = await polling({ retentionMs: 3 * HOUR });
  for (const id of ['a', 'b', 'c']) {
    await emit(id);
    pass(HOUR - 1000);
  }
  const poll = async (params) => {
    const page = await client.poll({ cursor, ...params });
    expect((await client.poll({ cursor: page.cursor })).truncated).toBe(false);
    return [idsOf(page), page.truncated];
  };
  expect(await poll({ maxAgeMs: 3 * HOUR })).toEqual([['a', 'b', 'c'], false]);
  expect(await poll({ maxAgeMs: HOUR })).toEqual([['c'], true]);
  pass(HOUR / 2);
  expect(await poll()).toEqual([['b', 'c'], true]);
  await emit('d');
  expect(await poll()).toEqual([['b', 'c', 'd'], true]);
  pass(4 * HOUR);
  expect(await poll()).toEqual([[], true]);
  await emit('a');
  expect(await poll()).toEqual([['a'], true]);
});

test('a stream that begins with a gap is told of it once', async () => {
  const { client, cursor, emit } = await polling();
  pass(25 * HOUR);
  await emit('a');
  const stream = await client.stream({ cursor });
  const { cursor: after } = await stream.next();
  expect(stream.inbox.messages.map(({ params }) => params.truncated)).toEqual([true, undefined]);
  pass(HOUR);
  for (const each of [stream.active.cursor, after])
    expect((await client.poll({ cursor: each })).truncated).toBe(false);
});

test('a cursor from a store that has been lost is told of the gap', async () => {
  const { cursor } = await polling();
  pass(1000);
  const { client } = await polling();
  expect((await client.poll({ cursor })).truncated).toBe(true);
});

test('a full log refuses its own audience until events expire, and loses none', async () => {
  const { client, cursor, emit } = await polling();
  const large = { id: 1, status: 'x'.repeat(260_000) };
  for (let i = 0; i < 257; i++) await emit(`large-${i}`, large);
  pass(HOUR);
  await emit('small');
  await expect(emit('more', large)).rejects.toThrow('has reached its limit of 67108864 bytes');
  await emit('other', large, { tenant: 'globex' });
  const page = await client.poll({ cursor });
  expect([idsOf(page)[0], page.events.length, page.hasMore]).toEqual(['large-0', 5, true]);
  pass(23 * HOUR + 1000);
  await emit('more', large);
  expect(await drain(client, cursor)).toEqual(['small', 'more']);
});

test('a match that throws gives no event, a gap and a line in the log', async () => {
  const match = async ({ id }) => id === 4 || Promise.reject(new Error('No database'));
  const { client, cursor, emit, logger } = await polling({ event: { match } });
  const stream = await client.stream();
  await emit('a', { ...DONE, id: 1 });
  await emit('b');
  const page = await client.poll({ cursor });
  expect([idsOf(page), page.truncated]).toEqual([['b'], true]);
  expect([(await stream.next('active')).truncated, (await stream.next()).eventId]).toEqual([true, 'b']);
  expect(logger.lines.filter(({ err }) => err?.message === 'No database')).toHaveLength(2);
});

test('a match has ten seconds to answer', async () => {
  const match = vi.fn(() => new Promise(() => {}));
  const { client, cursor, emit, logger } = await polling({ event: { match } });
  await emit('a');
  const advance = stopClock();
  const page = client.poll({ cursor });
  while (match.mock.calls.length === 0) await new Promise(setImmediate);
  await advance(10_000);
  expect(await page).toMatchObject({ events: [], truncated: true });
  expect(logger.lines.find(({ level }) => level === 'error').err.message).toContain('over 10000 ms');
});
