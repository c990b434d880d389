import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decode, encode, indexed } from './text.js';

const text = fc.string({ unit: fc.constantFrom('\0', '\x01', '0', '1', '#', '📚') });

test('encoded text has no NUL, and decodes to itself', () => {
  fc.assert(
    fc.property(text, (value) => {
      expect([encode(value).includes('\0'), decode(encode(value))]).toEqual([false, value]);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test('no key stands for a long one in an index', () => {
  const long = 'x'.repeat(5000);
  expect(new Set([long, `${long}x`, indexed(long)].map(indexed)).size).toBe(3);
});
