import fc from 'fast-check';
import { expect, test } from 'vitest';
import { resultJson } from './encode.js';

test('a result is encoded whole, whether or not it is only text', () => {
  const block = fc.record(
    {
      type: fc.constantFrom('text', 'image'),
      text: fc.oneof(fc.string({ unit: 'binary' }), fc.jsonValue()),
      annotations: fc.constant({ priority: 1 }),
    },
    { requiredKeys: ['type'] },
  );
  const result = fc.record(
    { content: fc.array(block, { maxLength: 2 }), isError: fc.boolean() },
    { requiredKeys: ['content'] },
  );
  fc.assert(
    fc.property(result, (value) => {
      expect(resultJson(value)).toBe(JSON.stringify(value));
    }),
    { seed: 1, numRuns: 1000 },
  );
});
