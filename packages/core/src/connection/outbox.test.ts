import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, test, vi } from 'vitest';
import { Outbox } from './outbox.js';

const KIB = 1024;

/** An outbox whose client is behind by exactly 64 KiB, and reads nothing until `readAll`. */
function behind() {
  const log = { debug() {}, info() {}, warn: vi.fn(), error() {} };
  const sink = new PassThrough({ highWaterMark: 0 });
  const outbox = new Outbox('\n', log);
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
  return { outbox, sink, log, readAll };
}

test('log messages wait up to 512 KiB, and progress and results pass that bound', async () => {
  const { outbox, log, readAll } = behind();
  // With what an entry costs, each is 2 KiB.
  const accepted = Array.from({ length: 400 }, () => outbox.offer('x'.repeat(KIB - 48)));
  expect(accepted.indexOf(false)).toBe(257);
  expect(log.warn).toHaveBeenCalledOnce();
  expect([outbox.offer('half', 'progress'), outbox.offer('nearly', 'progress')]).toEqual([true, true]);
  outbox.push('result');
  expect((await readAll()).slice(257)).toEqual(['nearly', 'result']);
});

test('a sender that waits goes on when the client has caught up, or has gone', async () => {
  const [reading, leaving] = [behind(), behind()];
  const waits = [reading.outbox.whenWritable(), leaving.outbox.whenWritable()];
  leaving.outbox.discard();
  await once(reading.sink.resume(), 'drain');
  for (const wait of waits) await expect(wait).resolves.toBeUndefined();
});
