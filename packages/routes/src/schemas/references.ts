import { isObject, quote, type JsonObject, type References } from '#core';
import { UnsupportedRoute } from '../route.js';

export function isReference(value: unknown): value is JsonObject & { $ref: string } {
  return isObject(value) && typeof value.$ref === 'string';
}

/** What the `$ref` of `holder` points to. Throws if that is nothing, or only a way back to `holder`. */
export function targetOf(holder: JsonObject, references: References): unknown {
  const target = references.resolve(holder.$ref, holder);
  if (target === undefined) throw new UnsupportedRoute(`its $ref ${quote(holder.$ref)} points to nothing.`);
  const seen = new Set<unknown>([holder]);
  for (let next: unknown = target; isReference(next); next = references.resolve(next.$ref, next)) {
    if (seen.has(next)) throw new UnsupportedRoute(`its $ref ${quote(next.$ref)} refers to itself.`);
    seen.add(next);
  }
  return target;
}
