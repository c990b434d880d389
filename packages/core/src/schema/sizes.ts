// The size of a JSON value is the number of values that it is made of, itself included.

/** How many keys an object is known to have. Listing a great many is slow, and each level above would ask again. */
const hugeObjects = new WeakMap<object, number>();

export function isLargerThan(value: unknown, size: number): boolean {
  return sizeOf(value, size) > size;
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

/** Counting stops once it is past `room`. */
function sizeOf(value: unknown, room: number): number {
  let size = 1;
  if (typeof value !== 'object' || value === null) return size;
  if ((hugeObjects.get(value) ?? 0) > room) return Infinity;
  const keys = Array.isArray(value) ? value.keys() : Object.keys(value);
  if (Array.isArray(keys) && keys.length > room) hugeObjects.set(value, keys.length);
  for (const key of keys) {
    if (size > room) break;
    size += sizeOf((value as Record<PropertyKey, unknown>)[key], room - size);
  }
  return size;
}
