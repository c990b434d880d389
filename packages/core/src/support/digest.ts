import { hash } from 'node:crypto';
import { isObject, type JsonObject } from './json.js';
import { pooledRandomBytes } from './random.js';

/** An object made from this can hold a `__proto__` key, and is quicker than one with no prototype at all. */
const NO_MEMBERS = Object.create(null) as object;

/**
 * A copy, since `JSON.stringify` takes three times as long with a replacer. What is in order already is
 * shared, or the many small objects in a call's arguments would take their room twice.
 */
function withSortedKeys(given: unknown): unknown {
  const value: unknown = isObject(given) && typeof given.toJSON === 'function' ? given.toJSON() : given;
  if (Array.isArray(value)) {
    const items = value.map(withSortedKeys);
    return items.every((item, index) => item === value[index]) ? value : items;
  }
  if (!isObject(value)) return value;
  const keys = Object.keys(value);
  const sorted = Object.create(NO_MEMBERS) as JsonObject;
  let isSame = Object.getPrototypeOf(value) === Object.prototype;
  keys.toSorted().forEach((key, index) => {
    sorted[key] = withSortedKeys(value[key]);
    isSame &&= key === keys[index] && sorted[key] === value[key];
  });
  return isSame ? value : sorted;
}

/**
 * A 132-bit fingerprint of a JSON value that ignores the order of keys.
 * Sealed tokens and stored tasks hold these, so the result may never change.
 */
export function digest(value: unknown): string {
  return hash('sha256', JSON.stringify(withSortedKeys(value)), 'base64url').slice(0, 22);
}

/** 128 random bits, safe in a URL, a header or a key. */
export function randomId(): string {
  return pooledRandomBytes(16).toString('base64url');
}
