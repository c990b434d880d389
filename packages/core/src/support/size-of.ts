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
  if (value instanceof Uint8Array) return bytes + value.length;
  for (const key in value) {
    bytes += KEY_BYTES + 2 * key.length + sizeOf(value[key as keyof object], levelsLeft - 1);
  }
  return bytes;
}
