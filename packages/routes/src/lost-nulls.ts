import { isObject, listOf, objectOf } from '#core';
import { parseJson } from './reply-body.js';
import type { LinkedSchema } from './route.js';
import { fieldsOf } from './schemas/fields.js';
import { itemsOf, partsOf, variantsOf } from './schemas/parts.js';

function declaresNull(schema: LinkedSchema): boolean {
  return variantsOf(schema)
    .flatMap(partsOf)
    .some(({ type, nullable }) => nullable === true || [type].flat().includes('null'));
}

/**
 * The paths of the nulls that validation has taken for absent fields. A null that `schema` declares is not
 * among them, whatever a transform has made of it.
 */
export function lostNulls(path: string, sent: unknown, checked: unknown, schema: LinkedSchema): string[] {
  if (sent === null) return checked === null || declaresNull(schema) ? [] : [path];
  if (typeof checked !== 'object' || checked === null) return [];
  // Validation also reads an object or an array from its JSON text.
  const value = typeof sent === 'string' ? parseJson(sent) : sent;
  if (Array.isArray(value)) {
    const items = itemsOf(schema);
    return value.flatMap((item, index) =>
      lostNulls(`${path}[${index}]`, item, listOf(checked)[index], items),
    );
  }
  if (!isObject(value)) return [];
  const { properties, others } = fieldsOf(schema);
  return Object.entries(value).flatMap(([key, member]) => {
    const field = properties.get(key) ?? objectOf(others?.additionalProperties);
    return lostNulls(`${path}.${key}`, member, objectOf(checked)[key], field);
  });
}
