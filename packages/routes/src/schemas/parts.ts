import { isObject, listOf, objectOf } from '#core';
import type { LinkedSchema } from '../route.js';

/** A schema and all that it is composed of by `allOf` or by a reference, outermost first. */
export function partsOf(schema: LinkedSchema): LinkedSchema[] {
  if (!schema.allOf) return [schema];
  const parts = new Set([schema]);
  for (const { allOf } of parts) for (const part of listOf(allOf)) if (isObject(part)) parts.add(part);
  return [...parts];
}

/** The value that the outermost of a schema's parts gives to a keyword. */
export function keywordOf(schema: LinkedSchema, keyword: string): unknown {
  return keyword in schema ? schema[keyword] : partsOf(schema).find((part) => keyword in part)?.[keyword];
}

/** The branches of a union, apart from `null`. */
export function branchesOf(anyOf: unknown): LinkedSchema[] {
  return listOf(anyOf)
    .filter(isObject)
    .filter((branch) => branch.type !== 'null');
}

/** A schema, and the branches of its unions at any depth. */
export function variantsOf(schema: LinkedSchema): LinkedSchema[] {
  const variants = new Set([schema]);
  for (const variant of variants) {
    for (const branch of partsOf(variant).flatMap(({ anyOf }) => listOf(anyOf)))
      variants.add(objectOf(branch));
  }
  return [...variants];
}

/** What any item of an array may be, in any variant. */
export function itemsOf(schema: LinkedSchema): LinkedSchema {
  const parts = variantsOf(schema).flatMap(partsOf);
  const anyOf = parts.flatMap(({ items, prefixItems }) => [items, ...listOf(prefixItems)]).filter(isObject);
  return anyOf.length === 1 ? anyOf[0]! : { anyOf };
}

export function mayBeObject(schema: LinkedSchema): boolean {
  return [keywordOf(schema, 'type') ?? 'object'].flat().includes('object');
}

/** A parent may have a thousand subtypes, each of which asks about it. */
const partsOfBranches = new WeakMap<LinkedSchema, Set<LinkedSchema>>();

/**
 * Whether a part is a union of which the whole has already chosen a branch. That is how documents write
 * inheritance: `Pet` is one of `Cat` and `Dog`, and `Cat` is all of `Pet` and more.
 */
export function isDecidedUnion(part: LinkedSchema, parts: readonly LinkedSchema[]): boolean {
  if (parts.length === 1 || !part.anyOf) return false;
  if (!partsOfBranches.has(part)) partsOfBranches.set(part, new Set(branchesOf(part.anyOf).flatMap(partsOf)));
  const inBranches = partsOfBranches.get(part)!;
  return parts.some((each) => each !== part && inBranches.has(each) && partsOf(each).includes(part));
}
