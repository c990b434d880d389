import { isObject, type JsonObject } from '../support/json.js';
import { inlineReferences } from './references.js';
import { shapeOf } from './shape.js';
import { allowedValues, anyOf, distinct, listOf, objectOf, omit } from './walk.js';

const COMPOSITION = ['$ref', 'allOf', 'anyOf', 'oneOf'];

const hasType = (schema: JsonObject): boolean => 'type' in schema;

/** Whether the schema stands for objects alone, by its `type` or through all that it is composed of. */
export function describesObject(root: JsonObject): boolean {
  const isObjectType = ({ type }: JsonObject): boolean => [type].flat().join() === 'object';
  if ('type' in root) return isObjectType(root);
  return shapeOf(root).every(({ schemas }) =>
    schemas.some(hasType)
      ? schemas.some(isObjectType)
      : schemas.some(({ properties }) => isObject(properties)),
  );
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
  const merged = unite(shapeOf(root).map(({ schemas }) => intersect(schemas.filter(hasType))));
  // Inlining again drops the definitions that only the root's branches used.
  return inlineReferences({ ...omit(root, COMPOSITION), ...merged });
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
