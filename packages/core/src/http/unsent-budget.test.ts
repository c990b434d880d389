import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { unsentBudget, type Unsent } from './unsent-budget.js';

const MIB = 1024 * 1024;
let responses: Unsent[];
let closed: string[];

function holding(name: string, bytes: number): void {
  const response = { cutOff: () => void closed.push(name) };
  responses.push(response);
  unsentBudget.set(response, bytes);
}

beforeEach(() => {
  [responses, closed] = [[], []];
  vi.useFakeTimers();
});
afterEach(() => {
  for (const response of responses) unsentBudget.delete(response);
  vi.runAllTimers();
  vi.useRealTimers();
});

test('64 MiB may wait for any time, and a byte more closes the stalest', () => {
  holding('stalest', 32 * MIB);
  holding('stale', 32 * MIB);
  vi.advanceTimersByTime(60_000);
  expect(closed).toEqual([]);
  holding('newest', 1);
  vi.advanceTimersByTime(60_000);
  expect(closed).toEqual(['stalest']);
});

test('past 64 MiB a client has 2 s to read, which is checked four times a second', () => {
  holding('stale', 64 * MIB + 1);
  vi.advanceTimersByTime(1999);
  expect(closed).toEqual([]);
  vi.advanceTimersByTime(251);
  expect(closed).toEqual(['stale']);
});

test('a byte past 256 MiB closes the stalest at once, and one reply alone may be larger', () => {
  holding('stalest', 128 * MIB);
  holding('stale', 128 * MIB);
  expect(closed).toEqual([]);
  holding('newest', 1);
  expect(closed).toEqual(['stalest']);
  holding('huge', 300 * MIB);
  expect(closed).toEqual(['stalest', 'stale', 'newest']);
});
