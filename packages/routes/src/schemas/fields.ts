import { isObject, objectOf } from '#core';
import type { LinkedSchema } from '../route.js';
import { keywordOf, partsOf } from './link.js';

/** The members of an object, however its schema is composed. */
export interface Fields {
  readonly properties: ReadonlyMap<string, LinkedSchema>;
  readonly required: ReadonlySet<string>;
  /** The schema of members with other names, if the object is meant to have them. */
  readonly others: LinkedSchema | undefined;
}

function optionsOf({ anyOf }: LinkedSchema): LinkedSchema[] {
  return Array.isArray(anyOf) ? anyOf.filter(isObject).filter((option) => option.type !== 'null') : [];
}

/**
 * Whether a part is a union of which the whole has already chosen a branch. That is how documents write
 * inheritance: `Pet` is one of `Cat` and `Dog`, and `Cat` is all of `Pet` and more.
 */
export function isDecidedUnion(part: LinkedSchema, parts: readonly LinkedSchema[]): boolean {
  const isHeir = (each: LinkedSchema): boolean =>
    each !== part && parts.includes(each) && partsOf(each).includes(part);
  return parts.length > 1 && optionsOf(part).some((option) => partsOf(option).some(isHeir));
}

/** Whether a schema stands for objects, or for objects and `null`. */
export function isObjectSchema(schema: LinkedSchema, known = new Map<LinkedSchema, boolean>()): boolean {
  const type = keywordOf(schema, 'type');
  if (type !== undefined) return /^(?:null,)?object(?:,null)?$/.test([type as string].flat().join());
  if (!known.has(schema)) {
    known.set(schema, true);
    const describesObject = (part: LinkedSchema): boolean =>
      'anyOf' in part && !('properties' in part)
        ? optionsOf(part).every((option) => isObjectSchema(option, known))
        : 'properties' in part || 'additionalProperties' in part;
    known.set(schema, partsOf(schema).some(describesObject));
  }
  return known.get(schema)!;
}

export function isReadOnly(schema: LinkedSchema): boolean {
  return keywordOf(schema, 'readOnly') === true;
}

function combine(
  keyword: 'allOf' | 'anyOf',
  groups: readonly ReadonlyMap<string, LinkedSchema>[],
): Map<string, LinkedSchema> {
  const schemas = new Map<string, Set<LinkedSchema>>();
  for (const group of groups) {
    for (const [name, schema] of group)
      schemas.set(name, (schemas.get(name) ?? new Set<LinkedSchema>()).add(schema));
  }
  return new Map(
    [...schemas].map(([name, set]) => [name, set.size === 1 ? [...set][0]! : { [keyword]: [...set] }]),
  );
}

function ownFields({ properties, required, additionalProperties, patternProperties }: LinkedSchema): Fields {
  const others = patternProperties || additionalProperties === true ? {} : additionalProperties;
  return {
    properties: new Map(Object.entries(objectOf(properties) as Record<string, LinkedSchema>)),
    required: new Set(required as string[] | undefined),
    others: isObject(others) && !('not' in others) ? others : undefined,
  };
}

function merge(keyword: 'allOf' | 'anyOf', all: readonly Fields[]): Fields {
  const required = all.flatMap((fields) => [...fields.required]);
  const properties = combine(
    keyword,
    all.map((fields) => fields.properties),
  );
  return {
    properties,
    required: new Set(
      required.filter((name) => keyword === 'allOf' || all.every((each) => each.required.has(name))),
    ),
    others: all.find((fields) => fields.others)?.others,
  };
}

function gather(schema: LinkedSchema, known: Map<LinkedSchema, Fields>): Fields {
  if (!known.has(schema)) {
    // A union that is a branch of itself finds this, and adds nothing twice.
    known.set(schema, ownFields({}));
    const parts = partsOf(schema);
    const unions = parts
      .filter((part) => !isDecidedUnion(part, parts))
      .map((part) =>
        merge(
          'anyOf',
          optionsOf(part).map((option) => gather(option, known)),
        ),
      );
    known.set(schema, merge('allOf', [...parts.map(ownFields), ...unions]));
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
    others: others ?? (isFreeForm ? {} : undefined),
  };
}
