import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LruMap } from './lru-map.js';

const KEYS = 'a b c d e f g'.split(' ');
const action = fc.constantFrom('get', 'get', 'get', 'set', 'set', 'set', 'set', 'delete', 'clear');
const steps = fc.array(fc.tuple(action, fc.constantFrom(...KEYS)), { maxLength: 60, size: 'max' });

test('keeps what a list in the order of use would keep', () => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 5 }), steps, (capacity, actions) => {
      const map = new LruMap(capacity);
      let list = [];
      for (const [value, [name, key]] of [...actions, ...KEYS.map((each) => ['get', each])].entries()) {
        const found = list.filter((entry) => entry.key === key);
        const others = list.filter((entry) => entry.key !== key);
        const after = {
          get: [...others, ...found],
          set: [...others, { key, value }],
          delete: others,
          clear: [],
        };
        list = after[name].slice(-capacity);
        expect(map[name](key, value)).toBe(name === 'get' ? found[0]?.value : undefined);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});
