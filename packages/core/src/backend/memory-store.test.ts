import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import type { Holding } from './backend.js';
import { MemoryStore } from './memory-store.js';

const HOUR_MS = 60 * 60 * 1000;
const DAY_MS = 24 * HOUR_MS;
const LARGE = 'x'.repeat(4000);

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

async function fullStore(ttlMs: number): Promise<MemoryStore> {
  const store = new MemoryStore(10_000);
  for (const key of ['first', 'second']) await store.write(key, 'field', LARGE, ttlMs);
  await expect(store.write('third', 'field', LARGE, ttlMs)).rejects.toThrow('limit of 10000 bytes');
  return store;
}

test('a full store takes what needs no more room, and what never expires', async () => {
  const store = await fullStore(DAY_MS);
  await store.write('first', 'field', LARGE.toUpperCase(), DAY_MS);
  await store.write('lasting', 'field', LARGE);
  expect((await store.read('lasting')).size).toBe(1);
});

test('expiry makes room', async () => {
  const store = await fullStore(1000);
  vi.advanceTimersByTime(1000);
  await expect(store.write('third', 'field', LARGE, 1000)).resolves.toBeUndefined();
});

test('a full store gives up a record that has been idle for an hour, and keeps one in use', async () => {
  const store = await fullStore(DAY_MS);
  vi.advanceTimersByTime(HOUR_MS);
  await store.read('first');
  await store.write('third', 'field', LARGE, DAY_MS);
  expect([(await store.read('first')).size, (await store.read('second')).size]).toEqual([1, 0]);
});

/** Writes records of 1,000 characters until one is refused, and gives their number. */
async function fill(store: MemoryStore, holding: Holding, text = 'x'.repeat(1000)): Promise<number> {
  for (let count = 0; ; count++) {
    try {
      await store.write(`${holding.owner} ${count}`, 'field', text, DAY_MS, holding);
    } catch {
      return count;
    }
  }
}

test('a record that is to be kept stays however long it is idle, until it expires', async () => {
  const store = new MemoryStore(100_000);
  await store.write('grant', 'field', LARGE, DAY_MS, { keep: true });
  vi.advanceTimersByTime(2 * HOUR_MS);
  await fill(store, {});
  expect(await store.get('grant', 'field')).toBe(LARGE);
  vi.advanceTimersByTime(DAY_MS);
  expect(await store.get('grant', 'field')).toBeUndefined();
});

test('an expired record makes room although an older one is still alive', async () => {
  const store = new MemoryStore(10_000);
  await store.write('long', 'field', LARGE, DAY_MS);
  await store.write('short', 'field', LARGE, 5000);
  vi.advanceTimersByTime(5000);
  await store.write('third', 'field', LARGE, DAY_MS);
  expect(await store.get('long', 'field')).toBe(LARGE);
});

test('text that takes two bytes a character counts twice', async () => {
  const count = (text: string): Promise<number> => fill(new MemoryStore(1_000_000), {}, text);
  expect(await count(`${'x'.repeat(99_000)}€`)).toBe(5);
  expect(await count('x'.repeat(99_001))).toBe(10);
});

test('twenty owners who take all that they can leave room for one who holds little', async () => {
  const store = new MemoryStore(1_000_000);
  for (let n = 0; n < 20; n++) await fill(store, { owner: `greedy ${n}` });
  await expect(store.getForWrite('new', 'field', { owner: 'greedy 0' })).rejects.toThrow('for this caller');
  await expect(store.getForWrite('new', 'field', { owner: 'modest' })).resolves.toBeUndefined();
  await expect(store.add('new', 'field', 1, DAY_MS, { owner: 'modest' })).resolves.toBe(true);
});

test("a large holder gives up its own idle records, and not another's", async () => {
  const store = new MemoryStore(1_000_000);
  await store.write('modest', 'field', 'value', DAY_MS, { owner: 'modest' });
  await fill(store, { owner: 'greedy' });
  vi.advanceTimersByTime(HOUR_MS);
  await store.write('more', 'field', LARGE, DAY_MS, { owner: 'greedy' });
  expect([await store.get('modest', 'field'), await store.get('greedy 0', 'field')]).toEqual([
    'value',
    undefined,
  ]);
});

test('an owner gets its share back when its records are removed', async () => {
  const store = new MemoryStore(100_000);
  const count = await fill(store, { owner: 'ada' });
  for (let n = 0; n < count; n++) await store.remove(`ada ${n}`, n % 2 ? 'field' : undefined);
  await fill(store, { owner: 'greedy' });
  await expect(store.write('again', 'field', 'value', DAY_MS, { owner: 'ada' })).resolves.toBeUndefined();
});

const MIB = 1024 * 1024;
/** What the store counts for a record `k` with a field `f`, beside the value. */
const OVERHEAD = 562;

test.each([
  ['a step of a large holder', 48, { owner: 'ada' }, 'getForWrite'],
  ['a write of a large holder', 56, { owner: 'ada' }, 'write'],
  ['a step of an anonymous call', 62, { owner: 'call', isAnonymous: true }, 'getForWrite'],
  ['a write without an owner', 64, {}, 'write'],
] as const)('by default %s may fill %i MiB, and not a byte more', async (_, mebibytes, holding, method) => {
  async function tryAfter(usedBytes: number): Promise<unknown> {
    const store = new MemoryStore();
    await store.write('a', 'f', 'x'.repeat(32 * MIB - OVERHEAD), DAY_MS, { owner: 'ada' });
    await store.write('b', 'f', 'x'.repeat(usedBytes - 32 * MIB - OVERHEAD), DAY_MS);
    return method === 'write'
      ? store.write('k', 'f', '', DAY_MS, holding)
      : store.getForWrite('k', 'f', holding);
  }
  await expect(tryAfter(mebibytes * MIB - OVERHEAD)).resolves.toBeUndefined();
  await expect(tryAfter(mebibytes * MIB - OVERHEAD + 1)).rejects.toThrow('limit of 67108864 bytes');
});

test('the last part is for an owner who holds an eighth of what is free, and not a byte more', async () => {
  async function tryHolding(bytes: number): Promise<void> {
    const store = new MemoryStore(80_000);
    await store.write('a', 'f', 'x'.repeat(bytes - OVERHEAD), DAY_MS, { owner: 'ada' });
    await store.write('b', 'f', 'x'.repeat(72_000 - bytes - OVERHEAD), DAY_MS);
    return store.write('k', 'f', '', DAY_MS, { owner: 'ada' });
  }
  await expect(tryHolding(1000)).resolves.toBeUndefined();
  await expect(tryHolding(1001)).rejects.toThrow('no more room for this caller');
});

test('a full store gives up a record after an hour without use, and not a millisecond earlier', async () => {
  const store = await fullStore(DAY_MS);
  vi.advanceTimersByTime(HOUR_MS - 1);
  await expect(store.write('third', 'field', LARGE, DAY_MS)).rejects.toThrow('limit of 10000 bytes');
  vi.advanceTimersByTime(1);
  await expect(store.write('third', 'field', LARGE, DAY_MS)).resolves.toBeUndefined();
});
