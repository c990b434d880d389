import { expect, onTestFinished, test, vi } from 'vitest';
import { Lease } from './lease.js';

const LOCK_MS = 10_000;

test.each([
  ['trusts an answer that came at once', 0, true],
  ['asks again after an answer that waited while its process was frozen', LOCK_MS, false],
])('a lease that is confirmed %s', async (_, frozenMs, isHeld) => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  // The store grants the first beat, and another worker has the task by the second.
  const answers = [true, false];
  const records = {
    save: async () => true,
    update: async () => (vi.advanceTimersByTime(frozenMs), answers.shift()),
  };
  const lease = await Lease.take(records, {}, { taskId: 'task' }, LOCK_MS);
  onTestFinished(() => lease.stopBeating());
  expect(await lease.confirm()).toBe(isHeld);
});
