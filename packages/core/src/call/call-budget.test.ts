import { expect, onTestFinished, test, vi } from 'vitest';
import { reserveMemory, reserveUntil } from './call-budget.js';

test('a handler that never returns keeps its room for 60 s after its call has ended', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const onEnd = vi.fn();
  const call = { auth: null, onEnd };
  reserveMemory(call, Infinity);
  reserveUntil(call, new Promise(() => {}));
  onEnd.mock.calls[0][0]();

  const reserveAgain = () => reserveMemory({ auth: null, onEnd }, Infinity);
  await vi.advanceTimersByTimeAsync(59_999);
  expect(reserveAgain).toThrow('a quarter of its heap');
  await vi.advanceTimersByTimeAsync(1);
  expect(reserveAgain).not.toThrow();
});
