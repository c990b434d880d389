import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { prepareInput } from './input.js';

// This heap leaves 1 MiB for arguments, so a few thousand items are enough to fill it.
vi.mock('node:v8', () => ({ getHeapStatistics: () => ({ heap_size_limit: 4 * 2 ** 20 }) }));

const check = (item, sent) =>
  prepareInput(z.object({ items: z.array(item) }), 'Tool "t"').check(
    { items: Array.from({ length: 2000 }, () => ({ ...sent })) },
    true,
  );
const settings = Object.fromEntries(Array.from({ length: 30 }, (_, n) => [`f${n}`, z.number().default(0)]));

test('the defaults of a branch of a union count only for the items that take it', () => {
  const shape = z.discriminatedUnion('kind', [
    z.object({ kind: z.literal('dot') }),
    z.object({ kind: z.literal('chart'), ...settings }),
  ]);
  expect(check(shape, { kind: 'dot' }).value.items).toHaveLength(2000);
  expect(check(shape, { kind: 'chart' }).problem).toMatch(/Send fewer items/);
});
