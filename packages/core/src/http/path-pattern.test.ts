import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PathPattern } from './path-pattern.js';

const SEEDED = { seed: 1, numRuns: 500 };
const pattern = new PathPattern('/t/:tenant/a:b/:team');
const value = fc.oneof(fc.string({ minLength: 1 }), fc.string({ unit: 'binary', minLength: 1 }));

test('any values come back from the path that they fill, which is safe in a quoted header', () => {
  fc.assert(
    fc.property(fc.record({ tenant: value, team: value }), (params) => {
      const path = pattern.fill((name) => params[name as keyof typeof params]);
      expect(path).toMatch(/^[\w/:%.!~*'()-]+$/);
      expect(pattern.match(path)).toEqual({ ...params });
    }),
    SEEDED,
  );
});

test('a path matches only if each of its segments does', () => {
  const near = (right: string) => fc.constantFrom(right, right, right, '', '%', '%2F', 'T', 'a:c', 'x/y');
  fc.assert(
    fc.property(fc.tuple(near('t'), near('acme'), near('a:b'), near('red')), (segments) => {
      const path = `/${segments.join('/')}`;
      const isRight = /^\/t\/(?!%\/)[^/]+\/a:b\/(?!%$)[^/]+$/.test(path);
      expect(pattern.match(path) !== undefined).toBe(isRight);
    }),
    SEEDED,
  );
});
