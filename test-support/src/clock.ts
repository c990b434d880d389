import { onTestFinished, vi } from 'vitest';

/**
 * Stops the date and `setTimeout` until the test ends, while sockets go on working. Gives the function that
 * moves them. Call it after starting the hosts, so that they stop in real time. `expect.poll` moves them too.
 */
export function stopClock() {
  vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  return (ms) => vi.advanceTimersByTimeAsync(ms);
}

/** A whole further request, by which time the client has all that the server had written to it. */
export const catchUp = (client) => client.request('tools/list');
