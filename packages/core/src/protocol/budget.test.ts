import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Budget, type Charge, type Evictable } from './budget.js';

const NO_ROOM = /no room for this in its memory budget of 8000 bytes/;

/** A budget of 8,000 bytes, and the names of what it has evicted. */
function setUp(): { budget: Budget; evicted: string[]; named(name: string, isInUse?: boolean): Evictable } {
  const evicted: string[] = [];
  const named = (name: string, isInUse = false): Evictable => ({ isInUse, evict: () => evicted.push(name) });
  return { budget: new Budget(8000), evicted, named };
}

test('one caller keeps three quarters and can still make requests, and another is served beside them', () => {
  const { budget } = setUp();
  const held = budget.reserve('ada', 6000);
  expect(() => budget.reserve('ada', 1)).toThrow(NO_ROOM);
  expect(() => held.grow(1)).toThrow(NO_ROOM);
  budget.admit('ada', 1000);
  held.resize(7000);
  expect(() => budget.admit('ada', 1)).toThrow(NO_ROOM);
  budget.reserve('bob', 100);
  expect(budget.used).toBe(7100);
});

test('the oldest of the caller who holds most is evicted first', () => {
  const { budget, evicted, named } = setUp();
  budget.reserve('bob', 1500, named('bob'));
  const first = budget.reserve('ada', 1500, named('first'));
  budget.reserve('ada', 1500, named('second'));
  budget.reserve('ada', 1500, named('third'));
  first.setEvictable(named('first'));
  budget.reserve('eve', 1500);
  budget.reserve('ada', 1500);
  expect(evicted).toEqual(['second', 'third']);
});

test('nothing is evicted for a caller who holds more, or for what could never fit', () => {
  const { budget, evicted, named } = setUp();
  budget.reserve('bob', 1000, named('bob'));
  budget.reserve('ada', 5000);
  expect(() => budget.reserve('ada', 100)).toThrow(NO_ROOM);
  expect(() => budget.reserve('bob', 6001)).toThrow(NO_ROOM);
  expect(evicted).toEqual([]);
});

test('spare copies make way for anyone, the largest holder first, before any caller loses work', () => {
  const { budget, evicted, named } = setUp();
  budget.reserve('max', 4000, named('work'));
  budget.chargeSpare('ada', 500, named('ada'));
  budget.chargeSpare('bob', 1500, named('bob'));
  budget.reserve('max', 1000);
  expect(evicted).toEqual(['bob']);
  budget.reserve('max', 1000);
  expect(evicted).toEqual(['bob', 'ada']);
});

test('what is in use gives way to another caller, and to its own only past twice the capacity', async () => {
  const { budget, evicted, named } = setUp();
  for (const name of ['a', 'b', 'c', 'd', 'e']) budget.charge('ada', 4000, named(name, true));
  expect(evicted).toEqual([]);
  await nextTurn();
  expect(() => budget.admit('ada', 10)).toThrow(NO_ROOM);
  expect(evicted).toEqual(['a']);
  budget.admit('bob', 10);
  expect(evicted).toEqual(['a', 'b', 'c', 'd']);
});

test('anonymous requests are admitted beside what anonymous callers keep, and leave room for those who sign in', () => {
  const { budget } = setUp();
  const held = budget.charge('', 7000);
  expect(() => budget.reserve('', 10)).toThrow(NO_ROOM);
  budget.admit('', 10);
  held.resize(7750);
  expect(() => budget.admit('', 10)).toThrow(NO_ROOM);
  budget.admit('ada', 10);
});

test('a charge is released when its holder is collected', async () => {
  const { budget } = setUp();
  budget.charge('ada', 100).releaseWith({});
  await expect.poll(() => (gc!(), budget.used)).toBe(0);
});

test('whatever is reserved, grown and released, the total is that of the live charges and within the capacity', () => {
  const step = fc.record({
    action: fc.constantFrom('reserve', 'keep', 'grow', 'release'),
    owner: fc.constantFrom('', 'ada', 'bob'),
    bytes: fc.nat(3000),
  });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 60, size: 'max' }), (steps) => {
      const { budget, named } = setUp();
      const charges: Charge[] = [];
      for (const { action, owner, bytes } of steps) {
        const earlier = charges[bytes % charges.length];
        try {
          if (action === 'grow') earlier?.grow(bytes);
          else if (action === 'release') earlier?.release();
          else charges.push(budget.reserve(owner, bytes, action === 'keep' ? named(owner) : undefined));
        } catch (error) {
          expect(String(error)).toMatch(NO_ROOM);
        }
        expect(budget.used).toBe(charges.reduce((sum, charge) => sum + charge.bytes, 0));
        expect(budget.used).toBeLessThanOrEqual(budget.capacity);
      }
    }),
    { seed: 1 },
  );
});
