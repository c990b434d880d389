import { isObject, objectOf, type JsonObject } from '#core';
import type { LinkedSchema } from './route.js';
import { defaultOf, fieldsOfParts, isReadOnly } from './schemas/fields.js';
import { takesIntegerAsText } from './schemas/modernize.js';
import { branchesOf, isDecidedUnion, keywordOf, partsOf } from './schemas/parts.js';
import { hasMembers } from './styles.js';

/** Which absent fields are sent with their default. A route may tell the others from fields that were set. */
export type SentDefaults = 'all' | 'required' | 'none';

const DIGITS = /^-?\d+$/;

/** False where a branch's type, or a constant such as a discriminator, rules the value out. */
function mayTake(branch: LinkedSchema, value: unknown): boolean {
  const type = Array.isArray(value) ? 'array' : typeof value;
  if (![keywordOf(branch, 'type') ?? type].flat().includes(type)) return false;
  return [...fieldsOfParts(partsOf(branch)).properties].every(([name, field]) => {
    const given = objectOf(value)[name];
    const allowed = (keywordOf(field, 'enum') ?? [keywordOf(field, 'const') ?? given]) as unknown[];
    return given === undefined || typeof given === 'object' || allowed.includes(given);
  });
}

/** The one branch that may take the value, or else the one that lists most of the `unlisted` keys. */
function branchFor(anyOf: unknown, value: unknown, unlisted: readonly string[]): LinkedSchema | undefined {
  const [best, next] = branchesOf(anyOf)
    .filter((branch) => mayTake(branch, value))
    .map((branch) => {
      const { properties } = fieldsOfParts(partsOf(branch));
      return { branch, count: unlisted.filter((key) => properties.has(key)).length };
    })
    .toSorted((first, second) => second.count - first.count);
  return best?.count === next?.count ? undefined : best!.branch;
}

/** The parts of a schema, and those of each branch that the value has clearly chosen. */
function partsFor(schema: LinkedSchema, value: unknown): LinkedSchema[] {
  const parts = [...partsOf(schema)];
  for (const part of parts) {
    if (!part.anyOf || isDecidedUnion(part, parts)) continue;
    const { properties } = fieldsOfParts(parts);
    const unlisted = Object.keys(objectOf(value)).filter((key) => !properties.has(key));
    const branch = branchFor(part.anyOf, value, unlisted);
    if (branch) parts.push(...partsOf(branch).filter((each) => !parts.includes(each)));
  }
  return parts;
}

function completeObject(object: object, schema: LinkedSchema, defaults: SentDefaults): JsonObject {
  const { properties, required, others } = fieldsOfParts(partsFor(schema, object));
  const members = new Map<string, unknown>(Object.entries(object));
  for (const name of new Set([...members.keys(), ...properties.keys()])) {
    const field = properties.get(name) ?? others?.additionalProperties;
    if (!isObject(field)) continue;
    const isWanted = required.has(name) && !isReadOnly(field);
    const value = complete(members.get(name), field, defaults, isWanted);
    if (value !== undefined) members.set(name, value);
  }
  return Object.fromEntries(members);
}

/**
 * An argument as it is sent: with the defaults that are due, at any depth, and with a bigint for each
 * integer that was given as text. The argument itself is not changed.
 */
export function complete(
  given: unknown,
  schema: LinkedSchema,
  defaults: SentDefaults,
  isRequired = false,
): unknown {
  const isDue = given === undefined && (defaults === 'all' || (defaults === 'required' && isRequired));
  const value = isDue ? defaultOf(schema)?.get() : given;
  if (typeof value === 'string')
    return DIGITS.test(value) && partsFor(schema, value).some(takesIntegerAsText) ? BigInt(value) : value;
  if (!Array.isArray(value)) return hasMembers(value) ? completeObject(value, schema, defaults) : value;
  const { prefixItems = [], items } =
    partsFor(schema, value).find((part) => part.items ?? part.prefixItems) ?? {};
  return value.map((item, index) =>
    complete(item, objectOf((prefixItems as unknown[])[index] ?? items), defaults),
  );
}
