import type { JsonObject } from '../support/json.js';
import { descendants } from './walk.js';

// The size of a value is the number of values that it is made of, itself included.

/** Each value can break each subschema. Where that makes more issues than this, the value is large. */
const MAX_POSSIBLE_ISSUES = 200_000;

/** A tool's result may hold a cycle, so counting goes no deeper than this. */
const MAX_DEPTH = 256;
const MANY_KEYS = 1000;

/** How many keys an object is known to have. Listing a great many is slow, and each level above would ask again. */
const hugeObjects = new WeakMap<object, number>();

/** The size past which a value is large for this schema. */
export function largeSizeFor(json: JsonObject): number {
  return MAX_POSSIBLE_ISSUES / descendants(json).length;
}

export function isLargerThan(value: unknown, size: number): boolean {
  return sizeOf(value, size) > size;
}

/** A test that is quick enough for every result, since it does not look into lists. */
export function holdsLongList(value: unknown, length: number, levels = 3): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (Array.isArray(value)) return value.length > length;
  if (levels === 0 || (value as JsonObject).constructor !== Object) return false;
  for (const key in value) if (holdsLongList((value as JsonObject)[key], length, levels - 1)) return true;
  return false;
}

/** The keys in order, in groups whose members come to at most `size`. A larger member is a group by itself. */
export function* batchesOf<Key extends PropertyKey>(
  container: object,
  keys: Iterable<Key>,
  size: number,
): Generator<Key[]> {
  let batch: Key[] = [];
  let room = size;
  for (const key of keys) {
    const taken = sizeOf((container as Record<Key, unknown>)[key], size);
    if (taken > room && batch.length > 0) {
      yield batch;
      [batch, room] = [[], size];
    }
    batch.push(key);
    room -= taken;
  }
  if (batch.length > 0) yield batch;
}

/** Counting stops once it is past `room`. An instance of a class, such as a row of an ORM, counts as one value. */
function sizeOf(value: unknown, room: number, depth = 0): number {
  let size = 1;
  if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return size;
  if (Array.isArray(value)) {
    if (value.length > room) return Infinity;
    for (let index = 0; index < value.length && size <= room; index++)
      size += sizeOf(value[index], room - size, depth + 1);
  } else if (isPlain(value)) {
    if ((hugeObjects.get(value) ?? 0) > room) return Infinity;
    const keys = Object.keys(value);
    if (keys.length > MANY_KEYS) hugeObjects.set(value, keys.length);
    for (const key of keys) {
      if (size > room) break;
      size += sizeOf(value[key], room - size, depth + 1);
    }
  }
  return size;
}

function isPlain(value: object): value is JsonObject {
  const prototype: unknown = Object.getPrototypeOf(value);
  // Jest's sandbox has an `Object.prototype` of its own.
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
