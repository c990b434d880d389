import { expect, test } from 'vitest';
import { Counters } from './counters.js';

test('in an outage, it remembers the 10,000 counters that were used last', async () => {
  const down = new Error('Down.');
  const host = { replicas: { increment: () => Promise.reject(down) }, log: { warn() {} } };
  const counters = new Counters(host as never, 600_000);
  for (let index = 0; index <= 10_000; index++) await counters.increment(`key${index}`);
  expect((await counters.increment('key1')).count).toBe(2);
  expect((await counters.increment('key0')).count).toBe(1);
});
