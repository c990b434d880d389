import { expect, test } from 'vitest';
import { quote } from './json.js';

test('quote names a value that JSON cannot hold', () => {
  const cycle: { self?: unknown } = {};
  cycle.self = cycle;
  expect(quote(5n)).toBe('5n');
  expect(quote({ id: 5n })).toBe('{ id: 5n }');
  expect(quote(cycle)).toContain('Circular');
});
