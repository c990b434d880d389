import { isObject } from './json.js';

const VALUE_BYTES = 24;
const OBJECT_BYTES = 64;
const KEY_BYTES = 48;
/** A message that is nested deeper is refused, so its size does not matter. */
const LEVELS = 256;

/**
 * About what text, bytes or parsed JSON take in memory. A character counts as two bytes, as V8 stores it
 * once any in its string needs that.
 */
export function sizeOf(value: unknown, levelsLeft: number = LEVELS): number {
  if (typeof value === 'string') return VALUE_BYTES + 2 * value.length;
  return typeof value === 'object' && value !== null ? sizeOfObject(value, levelsLeft) : VALUE_BYTES;
}

function sizeOfObject(value: object, levelsLeft: number): number {
  let bytes = OBJECT_BYTES;
  if (levelsLeft === 0) return bytes;
  if (Array.isArray(value)) {
    for (const item of value) bytes += sizeOf(item, levelsLeft - 1);
    return bytes;
  }
  if (ArrayBuffer.isView(value)) return bytes + value.byteLength;
  for (const key in value) {
    bytes += KEY_BYTES + 2 * key.length + sizeOf(value[key as keyof object], levelsLeft - 1);
  }
  return bytes;
}

/**
 * About what the fields take that `parsed` has beyond those of `json`, at any depth. It follows `json`, since a
 * schema's transform may have put anything into `parsed`, such as a cycle.
 */
export function sizeOfAddedFields(json: unknown, parsed: unknown): number {
  if (Array.isArray(json) && Array.isArray(parsed))
    return json.reduce<number>((bytes, item, index) => bytes + sizeOfAddedFields(item, parsed[index]), 0);
  if (!isObject(json) || !isObject(parsed)) return 0;
  const keys = Object.keys(json);
  const added = Math.max(Object.keys(parsed).length - keys.length, 0);
  return keys.reduce((bytes, key) => bytes + sizeOfAddedFields(json[key], parsed[key]), added * VALUE_BYTES);
}
