import { isObject, type JsonObject } from '../support/json.js';
import { inlineReferences, resolverFor, type Resolve } from './references.js';
import { allowedValues, anyOf, distinct, listOf, objectOf, omit } from './walk.js';

const COMPOSITION = ['$ref', 'allOf', 'anyOf', 'oneOf'];

/** Whether the schema stands for objects alone, by its `type` or through all that it is composed of. */
export function describesObject(root: JsonObject): boolean {
  const resolve = resolverFor(root);
  const test = (schema: unknown, above: readonly unknown[]): boolean => {
    if (!isObject(schema) || above.includes(schema)) return false;
    if ('type' in schema) return distinct([schema.type, 'object'].flat()).length === 1;
    const testPart = (part: unknown): boolean => test(part, [...above, schema]);
    return (
      isObject(schema.properties) ||
      [resolve(schema.$ref), ...listOf(schema.allOf)].some(testPart) ||
      [schema.anyOf, schema.oneOf].some((options) => Array.isArray(options) && options.every(testPart))
    );
  };
  return test(root, []);
}

/** Says the same in the form that clients demand of a root: `type: 'object'`, and no `true` or `false` for a field. */
export function asObjectRoot(root: JsonObject): JsonObject {
  if (Object.values(objectOf(root.properties)).every(isObject)) return { ...root, type: 'object' };
  const fields = Object.entries(objectOf(root.properties)).map(([name, schema]) => [
    name,
    typeof schema === 'boolean' ? { ...(!schema && { not: {} }) } : schema,
  ]);
  return { ...root, type: 'object', properties: Object.fromEntries(fields) };
}

/**
 * Merges the unions and intersections at the root of a generated schema into one object,
 * since model providers refuse a tool whose root is composed.
 */
export function flattenRoot(root: JsonObject): JsonObject {
  if (!COMPOSITION.some((keyword) => keyword in root)) return root;
  // Inlining again drops the definitions that only the root's branches used.
  return inlineReferences({ ...omit(root, COMPOSITION), ...flatten(root, resolverFor(root)) });
}

function flatten(schema: JsonObject, resolve: Resolve): JsonObject {
  const flattenAll = (parts: readonly unknown[]): JsonObject[] =>
    parts.filter(isObject).map((part) => flatten(part, resolve));
  const unions = [schema.anyOf, schema.oneOf]
    .filter(Array.isArray)
    .map((options) => unite(flattenAll(options)));
  const parts = [...flattenAll([resolve(schema.$ref), ...listOf(schema.allOf)]), ...unions];
  if ('type' in schema || parts.length === 0) parts.unshift(schema);
  return intersect(parts);
}

function intersect(parts: readonly JsonObject[]): JsonObject {
  const required = distinct(parts.flatMap((part) => listOf(part.required)));
  return merge(parts, required, (schemas) => (schemas.length === 1 ? schemas[0] : { allOf: schemas }));
}

function unite(options: readonly JsonObject[]): JsonObject {
  const required = listOf(options[0]?.required).filter((name) =>
    options.every((option) => listOf(option.required).includes(name)),
  );
  return merge(options, required, (schemas) => asOneEnum(schemas.map(objectOf)) ?? anyOf(schemas));
}

function merge(
  objects: readonly JsonObject[],
  required: readonly unknown[],
  combine: (schemas: readonly unknown[]) => unknown,
): JsonObject {
  const members = objects.flatMap((object) => Object.entries(objectOf(object.properties)));
  const properties = distinct(members.map(([name]) => name)).map((name) => {
    const schemas = members.filter(([other]) => other === name).map(([, schema]) => schema);
    return [name, combine(distinct(schemas))];
  });
  const [others, ...differing] = distinct(objects.map((object) => object.additionalProperties));
  return {
    type: 'object',
    properties: Object.fromEntries(properties),
    ...(required.length > 0 && { required }),
    ...(others !== undefined && differing.length === 0 && { additionalProperties: others }),
  };
}

/** The constants that several branches give to one field, such as a discriminator, as one enum. */
function asOneEnum(schemas: readonly JsonObject[]): JsonObject | undefined {
  if (schemas.length === 1 || !schemas.every(allowedValues)) return undefined;
  const shared = Object.entries(omit(schemas[0] ?? {}, ['const'])).filter(([keyword, value]) =>
    schemas.every((schema) => schema[keyword] === value),
  );
  const descriptions = distinct(schemas.map(({ description }) => description)).filter(
    (description) => typeof description === 'string',
  );
  return {
    ...Object.fromEntries(shared),
    ...(descriptions.length > 0 && { description: descriptions.join('\n') }),
    enum: distinct(schemas.flatMap((schema) => allowedValues(schema) ?? [])),
  };
}
