import { isObject, objectOf, quote, ToolError } from '#core';
import type { LinkedSchema } from './route.js';
import { fieldsOf } from './schemas/fields.js';
import { itemsOf, mayBeObject, variantsOf } from './schemas/parts.js';

const MOST_NAMED = 30;

/** Whether an object may have fields of any name, if only in one branch of a union. */
function isOpen(schema: LinkedSchema): boolean {
  return variantsOf(schema).some((variant) => mayBeObject(variant) && fieldsOf(variant).others);
}

/** Throws for a key that the whole schema does not list. Validation cannot, below where a published schema is cut. */
export function refuseUnknownFields(value: unknown, schema: LinkedSchema, path = ''): void {
  if (Array.isArray(value)) {
    const items = itemsOf(schema);
    value.forEach((item, index) => refuseUnknownFields(item, items, `${path}[${index}]`));
  }
  if (!isObject(value)) return;
  const { properties, others } = fieldsOf(schema);
  for (const [key, member] of Object.entries(value)) {
    const name = path ? `${path}.${key}` : key;
    if (!properties.has(key) && !others && !isOpen(schema)) {
      const known = [...properties.keys()].slice(0, MOST_NAMED).map(quote).join(', ');
      throw new ToolError(`${quote(name)} is not a known field. The fields there are ${known || 'none'}.`);
    }
    refuseUnknownFields(member, properties.get(key) ?? objectOf(others?.additionalProperties), name);
  }
}
