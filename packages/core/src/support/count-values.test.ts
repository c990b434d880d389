import fc from 'fast-check';
import { expect, test } from 'vitest';
import { countValues, scanJson } from './count-values.js';

test('arrays and objects are values, and keys are not', () => {
  expect(countValues({ a: [1, 'two', null], b: {} })).toBe(6);
});

test('text has as many values as what it parses to, and its id is found', () => {
  const awkward = fc.string({ unit: fc.constantFrom('"', '\\', ',', '[', '{', '}', ':', 'id', '"id":') });
  const member = fc.oneof(fc.jsonValue(), awkward, fc.record({ id: awkward }));
  const message = fc.dictionary(fc.oneof(fc.constant('id'), awkward), member);
  fc.assert(
    fc.property(message, fc.constantFrom('', '\t', ' \r\n'), (value, indent) => {
      const text = JSON.stringify(value, null, indent);
      const { values, idAt } = scanJson(text);
      expect(values).toBe(countValues(value));
      expect(idAt !== undefined).toBe('id' in value);
      if ('id' in value && typeof value.id !== 'object')
        expect(text.slice(idAt).trimStart().startsWith(JSON.stringify(value.id))).toBe(true);
    }),
    { seed: 1, numRuns: 500 },
  );
});
