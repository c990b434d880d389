import { isDeepStrictEqual } from 'node:util';
import { isObject, type JsonObject } from '../support/json.js';
import { resolverFor } from './references.js';
import { allowedValues, allowsType, itemSchema, listOf, memberSchemas, objectOf } from './walk.js';

/** One way to satisfy a schema: subschemas that all apply, with references followed and unions decided. */
export type Alternative = readonly JsonObject[];

/** Lists the ways to satisfy all of the given subschemas at once. */
export type Expand = (schemas: readonly unknown[]) => readonly Alternative[];

/** Intersected unions multiply. Past this many ways, a further union counts as allowing anything. */
const MAX_ALTERNATIVES = 1024;

const ANYTHING: readonly Alternative[] = [[]];

export function expanderFor(root: JsonObject): Expand {
  const resolve = resolverFor(root);
  const known = new Map<JsonObject, readonly Alternative[]>();

  const expandOne = (schema: unknown): readonly Alternative[] => {
    if (!isObject(schema)) return schema === false ? [] : ANYTHING;
    let alternatives = known.get(schema);
    if (alternatives) return alternatives;
    known.set(schema, ANYTHING); // Ends a schema that refers to itself without descending into the value.
    const unions = [schema.anyOf, schema.oneOf]
      .filter(Array.isArray)
      .map((options) => options.flatMap(expandOne));
    const parts = [resolve(schema.$ref), ...listOf(schema.allOf)].map(expandOne);
    alternatives = [...parts, ...unions].reduce(combine, [[schema]]);
    known.set(schema, alternatives);
    return alternatives;
  };

  return (schemas) => schemas.map(expandOne).reduce(combine, ANYTHING);
}

function combine(left: readonly Alternative[], right: readonly Alternative[]): readonly Alternative[] {
  if (left === ANYTHING) return right;
  if (right === ANYTHING) return left;
  if (left.length > 1 && left.length * right.length > MAX_ALTERNATIVES) return left;
  return left.flatMap((first) => right.map((second) => [...first, ...second]));
}

/** Whether the value has the type, and is among the constants, that the alternative asks for. Members are not looked at. */
export function admits(alternative: Alternative, value: unknown): boolean {
  const type = value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
  return alternative.every((schema) => {
    const hasType =
      !('type' in schema) ||
      allowsType(schema, type) ||
      (Number.isInteger(value) && allowsType(schema, 'integer'));
    if (!hasType) return false;
    return type === 'object' || type === 'array' || (allowedValues(schema)?.includes(value) ?? true);
  });
}

/** The subschemas that an alternative gives to one member of an object. */
export function schemasOfMember(alternative: Alternative, key: string): unknown[] {
  return alternative.flatMap((schema) => memberSchemas(schema, key));
}

/** Those that it gives to a member of an object, or to an item of an array. */
export function schemasAt(alternative: Alternative, key: string | number): unknown[] {
  return typeof key === 'string'
    ? schemasOfMember(alternative, key)
    : alternative.map((schema) => itemSchema(schema, key));
}

export function requiredKeys(alternative: Alternative): string[] {
  return alternative.flatMap((schema) => listOf(schema.required) as string[]);
}

/** A required field with the constants that it may hold, and the JSON text of each, which repair would decode. */
type Tag = readonly [key: string, spellings: ReadonlySet<unknown>];

/** Large arguments ask the same few alternatives about each of their objects. */
const knownTags = new WeakMap<Alternative, readonly Tag[]>();

/** False where a required constant, such as a discriminator, rules this branch of a union out. */
export function matchesTags(alternative: Alternative, object: JsonObject): boolean {
  let tags = knownTags.get(alternative);
  if (!tags) knownTags.set(alternative, (tags = tagsOf(alternative)));
  return tags.every(([key, spellings]) => {
    const sent = object[key];
    if (typeof sent !== 'object' || sent === null) return spellings.has(sent);
    return [...spellings].some((each) => isDeepStrictEqual(each, sent));
  });
}

function tagsOf(alternative: Alternative): Tag[] {
  return requiredKeys(alternative).flatMap((key) =>
    schemasOfMember(alternative, key).flatMap((schema): Tag[] => {
      const values = allowedValues(objectOf(schema));
      return values ? [[key, new Set(values.flatMap((value) => [value, JSON.stringify(value)]))]] : [];
    }),
  );
}

/** The distinct alternatives that a value may take, by its type and, in a union of objects, by its tags. */
export function waysFor(value: unknown, alternatives: readonly Alternative[]): Alternative[] {
  const admitting = [...new Set(alternatives)].filter((way) => admits(way, value));
  return isObject(value) && admitting.length > 1
    ? admitting.filter((way) => matchesTags(way, value))
    : admitting;
}
