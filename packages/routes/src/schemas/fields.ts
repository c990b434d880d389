import { isObject, listOf, objectOf, type JsonObject } from '#core';
import type { LinkedSchema } from '../route.js';
import type { Default } from './modernize.js';
import { branchesOf, isDecidedUnion, keywordOf, partsOf } from './parts.js';

/** The members of an object, however its schema is composed. */
export interface Fields {
  readonly properties: ReadonlyMap<string, LinkedSchema>;
  readonly required: ReadonlySet<string>;
  /** `additionalProperties` or `patternProperties`, if the object is meant to have members with other names. */
  readonly others: JsonObject | undefined;
}

const ANY_OTHERS = { additionalProperties: true };

/** Whether a schema stands for objects, or for objects and `null`. */
export function isObjectSchema(schema: LinkedSchema, known = new Map<LinkedSchema, boolean>()): boolean {
  const type = keywordOf(schema, 'type');
  if (type !== undefined) return /^(?:null,)?object(?:,null)?$/.test([type as string].flat().join());
  if (!known.has(schema)) {
    known.set(schema, true);
    const describesObject = (part: LinkedSchema): boolean =>
      'anyOf' in part && !('properties' in part)
        ? branchesOf(part.anyOf).every((branch) => isObjectSchema(branch, known))
        : 'properties' in part || 'additionalProperties' in part;
    known.set(schema, partsOf(schema).some(describesObject));
  }
  return known.get(schema)!;
}

/** Whether a schema says nothing of what kind of value it takes. */
export function isUntyped(schema: LinkedSchema): boolean {
  return !keywordOf(schema, 'type') && !keywordOf(schema, 'anyOf') && !isObjectSchema(schema);
}

export function isReadOnly(schema: LinkedSchema): boolean {
  return keywordOf(schema, 'readOnly') === true;
}

/** The default of a field, also where that is the one branch of a nullable union. */
export function defaultOf(schema: LinkedSchema): Default | undefined {
  const branches = branchesOf(keywordOf(schema, 'anyOf'));
  const found = keywordOf(schema, 'default') ?? (branches.length === 1 && keywordOf(branches[0]!, 'default'));
  return (found || undefined) as Default | undefined;
}

function combine(keyword: 'allOf' | 'anyOf', all: readonly Fields[]): Map<string, LinkedSchema> {
  const schemas = new Map<string, Set<LinkedSchema>>();
  for (const { properties } of all) {
    for (const [name, schema] of properties)
      schemas.set(name, (schemas.get(name) ?? new Set<LinkedSchema>()).add(schema));
  }
  return new Map(
    [...schemas].map(([name, set]) => [name, set.size === 1 ? [...set][0]! : { [keyword]: [...set] }]),
  );
}

function othersOf({ additionalProperties: others, patternProperties }: LinkedSchema): Fields['others'] {
  if (!others || (isObject(others) && 'not' in others))
    return patternProperties ? { patternProperties } : undefined;
  return patternProperties || Object.keys(others).length === 0
    ? ANY_OTHERS
    : { additionalProperties: others };
}

function ownFields(schema: LinkedSchema): Fields {
  return {
    properties: new Map(Object.entries(objectOf(schema.properties) as Record<string, LinkedSchema>)),
    required: new Set(schema.required as string[] | undefined),
    others: othersOf(schema),
  };
}

function merge(keyword: 'allOf' | 'anyOf', all: readonly Fields[]): Fields {
  if (all.length === 1) return all[0]!;
  const required = new Set(all.flatMap((fields) => [...fields.required]));
  return {
    properties: combine(keyword, all),
    required: new Set(
      [...required].filter((name) => keyword === 'allOf' || all.every((each) => each.required.has(name))),
    ),
    others: all.find((fields) => fields.others)?.others,
  };
}

/** The fields that these schemas list themselves, without those of their unions. */
export function fieldsOfParts(parts: readonly LinkedSchema[]): Fields {
  return merge('allOf', parts.map(ownFields));
}

const OF_FIELDS = /^(?:properties|required|(?:additional|pattern)Properties|then|else|dependentSchemas)$/;

/** The branches of a union. One that is only a further union gives its own, since a chain of those can fill the stack. */
function optionsOf(union: LinkedSchema): LinkedSchema[] {
  const unions = new Set([union]);
  const options: LinkedSchema[] = [];
  for (const { anyOf } of unions) {
    for (const branch of branchesOf(anyOf)) {
      const parts = partsOf(branch);
      const inner = parts.filter((part) => part.anyOf);
      const hasFields = parts.some((part) => Object.keys(part).some((keyword) => OF_FIELDS.test(keyword)));
      if (inner.length === 1 && !hasFields) unions.add(inner[0]!);
      else options.push(branch);
    }
  }
  return options;
}

function gather(schema: LinkedSchema, known: Map<LinkedSchema, Fields>): Fields {
  if (!known.has(schema)) {
    // A union that is a branch of itself finds this, and adds nothing twice.
    known.set(schema, ownFields({}));
    const parts = partsOf(schema);
    const unions = parts.filter((part) => !isDecidedUnion(part, parts)).map(optionsOf);
    const conditional = parts
      .flatMap((part) => [part.then, part.else, ...Object.values(objectOf(part.dependentSchemas))])
      .filter(isObject);
    const listed = fieldsOfParts(parts);
    const ofUnions = unions.map((branches) =>
      merge(
        'anyOf',
        branches.map((branch) => gather(branch, known)),
      ),
    );
    // What a condition says of a listed field holds only under that condition, so it adds only new fields.
    const maybe = merge('anyOf', [ownFields({}), ...conditional.map((each) => gather(each, known))]);
    const fields = merge('allOf', [listed, ...ofUnions]);
    const added = [...maybe.properties].filter(([name]) => !fields.properties.has(name));
    known.set(schema, { ...fields, properties: new Map([...fields.properties, ...added]) });
  }
  return known.get(schema)!;
}

/** The fields of an object, with those of every branch of a union. */
export function fieldsOf(schema: LinkedSchema): Fields {
  const { properties, required, others } = gather(schema, new Map());
  const undeclared = [...required].filter((name) => !properties.has(name)).map((name) => [name, {}] as const);
  const isFreeForm =
    properties.size === 0 &&
    keywordOf(schema, 'additionalProperties') !== false &&
    !keywordOf(schema, 'properties');
  return {
    properties: new Map([...properties, ...undeclared]),
    required,
    others: others ?? (isFreeForm ? ANY_OTHERS : undefined),
  };
}

/** Whether a caller may give none of an object's fields. */
export function mayBeEmpty(schema: LinkedSchema): boolean {
  const needsNone = (each: LinkedSchema): boolean => {
    const { properties, required } = fieldsOf(each);
    const needed = [...required].map((name) => properties.get(name)!);
    return (
      !keywordOf(each, 'minProperties') && needed.every((field) => isReadOnly(field) || defaultOf(field))
    );
  };
  const branches = listOf(keywordOf(schema, 'anyOf'));
  return needsNone(schema) && (branches.length === 0 || branchesOf(branches).some(needsNone));
}
