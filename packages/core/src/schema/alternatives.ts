import { isObject, type JsonObject } from '../support/json.js';
import { resolverFor } from './references.js';
import { listOf } from './walk.js';

/** One way to satisfy a schema: subschemas that all apply, with references followed and unions decided. */
export type Alternative = readonly JsonObject[];

/** Lists the ways to satisfy all of the given subschemas at once. */
export type Expand = (schemas: readonly unknown[]) => readonly Alternative[];

/** Intersected unions multiply. Past this many ways, a further union is left undecided. */
const MAX_ALTERNATIVES = 256;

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
    const parts = [resolve(schema), ...listOf(schema.allOf)].map(expandOne);
    alternatives = [...parts, ...unions].reduce(combine, [[schema]]);
    known.set(schema, alternatives);
    return alternatives;
  };

  return (schemas) => schemas.map(expandOne).reduce(combine, ANYTHING);
}

const undecided = new WeakMap<object, JsonObject>();

function combine(left: readonly Alternative[], right: readonly Alternative[]): readonly Alternative[] {
  if (left === ANYTHING) return right;
  if (right === ANYTHING) return left;
  if (left.length > 1 && right.length > 1 && left.length * right.length > MAX_ALTERNATIVES) {
    // Written as a condition, its options still declare their fields and no longer multiply.
    if (!undecided.has(right)) undecided.set(right, { if: { anyOf: right.map((allOf) => ({ allOf })) } });
    return combine(left, [[undecided.get(right)!]]);
  }
  return left.flatMap((first) => right.map((second) => [...new Set([...first, ...second])]));
}
