import { isObject, type JsonObject } from '#core';
import type { LinkedSchema } from './route.js';
import { fieldsOf, type Fields } from './schemas/fields.js';
import { keywordOf, partsOf } from './schemas/link.js';
import { hasDefault } from './schemas/modernize.js';

const knownFields = new WeakMap<LinkedSchema, Fields>();

function propertiesOf(schema: LinkedSchema): Fields['properties'] {
  if (!knownFields.has(schema)) knownFields.set(schema, fieldsOf(schema));
  return knownFields.get(schema)!.properties;
}

/** The schema of an array's items, also where the array is one branch of a union. */
function itemsOf(schema: LinkedSchema): unknown {
  const options = (keywordOf(schema, 'anyOf') ?? []) as unknown[];
  return [schema, ...options]
    .filter(isObject)
    .map((each) => keywordOf(each, 'items'))
    .find(isObject);
}

/**
 * Removes from validated arguments, in place, the defaults that validation filled in. The route may
 * tell an absent field from one with its default value, as a PATCH does. `kept` names fields that stay.
 */
export function removeDefaults(
  parsed: unknown,
  sent: unknown,
  schema: unknown,
  kept: readonly string[] = [],
): void {
  if (typeof parsed !== 'object' || parsed === null || !isObject(schema)) return;
  const given = typeof sent === 'string' ? parseOrNull(sent) : sent;
  if (Array.isArray(parsed) && Array.isArray(given)) {
    const items = itemsOf(schema);
    parsed.forEach((item, index) => removeDefaults(item, given[index], items));
  }
  if (!isObject(parsed) || !isObject(given)) return;
  for (const [name, member] of propertiesOf(schema)) {
    const isFilledIn =
      given[name] == null && parsed[name] !== given[name] && partsOf(member).some(hasDefault);
    if (isFilledIn && !kept.includes(name)) delete parsed[name];
    else removeDefaults(parsed[name], given[name], member);
  }
}

/** A model may send an object as its JSON text, which validation has read. */
function parseOrNull(text: string): JsonObject | null {
  try {
    return JSON.parse(text) as JsonObject;
  } catch {
    return null;
  }
}
