import { getHeapStatistics } from 'node:v8';
import { isObject, type JsonObject } from '../support/json.js';
import { schemasAt, waysFor, type Alternative, type Expand } from './alternatives.js';
import { descendants, objectOf } from './walk.js';

// Three bytes of a body, `{},`, become an object with every default of its schema. These are the sizes in V8.

const CONTAINER_BYTES = 56;
/** An object has room for this many fields from the start. */
const INLINE_FIELDS = 4;
const FIELD_BYTES = 12;
/** An object that is given more fields than this becomes a hash table. */
const MAX_FAST_FIELDS = 19;
const HASHED_FIELD_BYTES = 56;
/** The heap's limit includes the space for new objects, and the app needs some too. */
const RESERVED_BYTES = 96 * 2 ** 20;

/** Says whether arguments of `size` values would be too large for the heap once their defaults are filled in. */
export type Outgrows = (args: JsonObject, size: number) => boolean;

/** Gives nothing for a schema without defaults. A library makes a parsed copy, and Ajv fills defaults in place. */
export function growthCheckFor(root: JsonObject, expand: Expand, makesCopy: boolean): Outgrows | undefined {
  const defaults = defaultsOf(descendants(root).map(({ schema }) => schema));
  if (defaults.length === 0) return undefined;
  const limit = getHeapStatistics().heap_size_limit;
  const room = Math.max(limit - RESERVED_BYTES, limit / 4);
  const mostPerValue = defaults.reduce(
    (sum, [, bytes]) => sum + bytes + HASHED_FIELD_BYTES,
    2 * CONTAINER_BYTES,
  );

  return (args, size) => {
    if (size * mostPerValue <= room) return false;
    const { containers, added } = measure(args, expand([root]), expand);
    const held = containers * CONTAINER_BYTES * (makesCopy ? 2 : 1);
    // Where defaults add little, they are not what decides whether the arguments fit.
    return held + added > room && added > room / 16;
  };
}

/** Counts the arrays and objects that the schema describes, and the bytes that defaults add to them. */
function measure(
  args: JsonObject,
  ways: readonly Alternative[],
  expand: Expand,
): { containers: number; added: number } {
  const total = { containers: 0, added: 0 };
  const known = new WeakMap<Alternative, [string, number][]>();
  const growthOf = (object: JsonObject, way: Alternative): number => {
    if (!known.has(way)) known.set(way, defaultsOf(way));
    const absent = (known.get(way) ?? []).filter(([name]) => !Object.hasOwn(object, name));
    const fields = Object.keys(object).length;
    return absent.reduce(
      (sum, [, bytes]) => sum + bytes,
      fieldBytes(fields + absent.length) - fieldBytes(fields),
    );
  };
  const visit = (value: object, alternatives: readonly Alternative[]): void => {
    const admitting = waysFor(value, alternatives).filter((way) => way.length > 0);
    if (admitting.length === 0) return;
    total.containers++;
    if (isObject(value)) total.added += Math.max(...admitting.map((way) => growthOf(value, way)));
    for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
      const member: unknown = Reflect.get(value, key);
      if (typeof member === 'object' && member !== null)
        visit(
          member,
          admitting.flatMap((way) => expand(schemasAt(way, key))),
        );
    }
  };
  visit(args, ways);
  return total;
}

/** The name of each field that has a default, with the bytes of a copy of it. */
function defaultsOf(schemas: readonly JsonObject[]): [string, number][] {
  return schemas
    .flatMap((schema) => Object.entries(objectOf(schema.properties)))
    .filter(([, field]) => isObject(field) && 'default' in field)
    .map(([name, field]) => [name, filledBytes(objectOf(field))]);
}

/** A default of `{}` gets the defaults of its own fields in turn. */
function filledBytes(field: JsonObject): number {
  const value = field.default;
  if (!isObject(value)) return bytesOf(value);
  const absent = defaultsOf([field]).filter(([name]) => !Object.hasOwn(value, name));
  return absent.reduce((sum, [, bytes]) => sum + bytes, bytesOf(value) + fieldBytes(absent.length));
}

/** Copies share their strings. */
function bytesOf(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  return Object.values(value).reduce(
    (sum: number, member) => sum + FIELD_BYTES + bytesOf(member),
    CONTAINER_BYTES,
  );
}

function fieldBytes(count: number): number {
  return count > MAX_FAST_FIELDS
    ? count * HASHED_FIELD_BYTES
    : Math.max(0, count - INLINE_FIELDS) * FIELD_BYTES;
}
