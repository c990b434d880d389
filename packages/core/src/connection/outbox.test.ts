import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Outbox } from './outbox.js';

const KIB = 1024;

/** An outbox whose client is behind by exactly 64 KiB, and reads nothing until `readAll`. */
function behind() {
  const sink = new PassThrough({ highWaterMark: 0 });
  const outbox = new Outbox('\n');
  outbox.attach(sink);
  outbox.offer('x'.repeat(64 * KIB - 3));
  outbox.offer('');
  expect(outbox.whenWritable()).toBeUndefined();
  outbox.offer('');
  expect(outbox.whenWritable()).toBeDefined();

  async function readAll() {
    outbox.whenCaughtUp(() => sink.end());
    return (await text(sink)).split('\n').slice(3, -1);
  }
  return { outbox, sink, readAll };
}

test('log messages wait up to 384 KiB, and progress and results pass that bound', async () => {
  const { outbox, readAll } = behind();
  // With what an entry costs, each is 1 KiB.
  const accepted = Array.from({ length: 400 }, () => outbox.offer('x'.repeat(KIB - 96)));
  expect(accepted.indexOf(false)).toBe(385);
  expect([outbox.offer('half', 'progress'), outbox.offer('nearly', 'progress')]).toEqual([true, true]);
  outbox.push('result');
  expect((await readAll()).slice(385)).toEqual(['nearly', 'result']);
});

test('a client far behind has stalled after 8,000 repeats, not counting those of the first turn', async () => {
  const { outbox } = behind();
  const notify = (count: number) =>
    Array.from({ length: count }, (_, index) => outbox.offer('x'.repeat(KIB), String(index % 1000)));
  expect(notify(20_000)).not.toContain(false);
  await nextTurn();
  expect(notify(8001).indexOf(false)).toBe(8000);
});

test('a sender that waits goes on when the client has caught up, or has gone', async () => {
  const [reading, leaving] = [behind(), behind()];
  const waits = [reading.outbox.whenWritable(), leaving.outbox.whenWritable()];
  leaving.outbox.discard();
  await once(reading.sink.resume(), 'drain');
  for (const wait of waits) await expect(wait).resolves.toBeUndefined();
});

test.each([
  [0, 60_000, false],
  [1, 5000, false],
  [1, 5001, true],
])('with 384 KiB and %i bytes of notices unread for %i ms, a stall is %s', async (over, ms, hasStalled) => {
  const now = vi.spyOn(performance, 'now').mockReturnValue(0);
  onTestFinished(() => now.mockRestore());
  const { outbox } = behind();
  const notify = (key: number) => outbox.offer('x'.repeat(KIB - 96 + (key === 0 ? over : 0)), String(key));
  for (let key = 0; key < 384; key++) notify(key);
  await nextTurn();
  now.mockReturnValue(ms);
  expect(notify(1)).toBe(!hasStalled);
});
