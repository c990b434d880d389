import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Budget } from '../protocol/budget.js';
import { MemoryStore } from './memory-store.js';

const HOUR_MS = 60 * 60 * 1000;
const LARGE = { set: { field: 'x'.repeat(11_000) }, ttlMs: 24 * HOUR_MS, owner: 'ada' };

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test('a full budget evicts a record that was idle for an hour, and none that is in use or to be kept', async () => {
  const store = new MemoryStore(new Budget(100_000));
  await store.update('kept', { ...LARGE, keep: true });
  for (const key of ['used', 'idle']) await store.update(key, LARGE);
  await expect(store.update('new', LARGE)).rejects.toThrow('memory budget of 100000 bytes');

  vi.advanceTimersByTime(HOUR_MS);
  await store.read('used');
  await store.update('new', LARGE);
  const sizes = await Promise.all(['kept', 'used', 'idle'].map(async (key) => (await store.read(key)).size));
  expect(sizes).toEqual([1, 1, 0]);
});

test('records give back all that they paid, and leave no timer, once they have expired unread', async () => {
  const budget = new Budget(100_000);
  const store = new MemoryStore(budget);
  await store.update('record', { ...LARGE, ttlMs: 5000 });
  await store.update('record', { set: { field: null, other: 'value' } });
  await store.increment('counter', 1000);
  expect(budget.used).toBeGreaterThan(0);
  vi.advanceTimersByTime(6000);
  expect([budget.used, vi.getTimerCount()]).toEqual([0, 0]);
});
