import { isObject, type JsonObject } from '../support/json.js';
import { makePortable } from './portable.js';
import { allowsType, anyOf, listOf, objectOf, omit, rewrite } from './walk.js';

// Clients check a result against the published output schema, and throw after the tool has done its work.
// Their validators differ from the server's, so that schema promises only what holds by both.

/** Left where a transformation hides the type of a value, with the type that the value had before. */
export const FORMER_TYPE = 'x-former-type';

/** The keywords that narrow a type. */
const BOUNDS = [
  'minLength maxLength pattern format',
  'minimum maximum exclusiveMinimum exclusiveMaximum multipleOf',
  'minItems maxItems uniqueItems contains minContains minProperties maxProperties',
].flatMap((line) => line.split(' '));

/** Keywords through which a looser subschema can make the whole stricter. */
const NEGATING = ['not', 'if', 'then', 'else', 'maxContains', 'unevaluatedProperties', 'unevaluatedItems'];

/** A library's output schema publishes its shape, enums and descriptions, and no bounds. */
export function loosenGenerated(json: JsonObject): JsonObject {
  // An object that is transformed as a whole stays the tool's object.
  const root = json[FORMER_TYPE] === 'object' ? { ...json, type: 'object' } : json;
  const loosen = (schema: JsonObject): JsonObject =>
    unrequireUntyped(widenItems(withoutNegation(omit(schema, [...BOUNDS, FORMER_TYPE]))));
  return makePortable(rewrite(root, loosen));
}

/** A plain one is published as it is, unless it has one of the two things that clients are known to get wrong. */
export function loosenPlain(json: JsonObject): JsonObject {
  const loosened = rewrite(json, (schema) => {
    // Clients divide in floating point, by which 19.99 is no multiple of 0.01.
    if (!Number.isInteger(schema.multipleOf) || !allowsType(schema, 'integer')) delete schema.multipleOf;
    return widenItems(schema);
  });
  return JSON.stringify(loosened) === JSON.stringify(json) ? json : rewrite(loosened, withoutNegation);
}

/** A client that validates results as draft-07 applies `items` to a tuple's prefix too. */
function widenItems(schema: JsonObject): JsonObject {
  const { prefixItems, items = true } = schema;
  if (listOf(prefixItems).length === 0 || items === true) return schema;
  return { ...schema, items: anyOf([...listOf(prefixItems), ...(items ? [items] : [])]) };
}

/** A field of any type may hold `undefined`, which JSON leaves out. */
function unrequireUntyped(schema: JsonObject): JsonObject {
  if (!Array.isArray(schema.required)) return schema;
  const fieldOf = (name: string): unknown => objectOf(schema.properties)[name] ?? schema.additionalProperties;
  return { ...schema, required: schema.required.filter((name: string) => !isUntyped(fieldOf(name))) };
}

function isUntyped(schema: unknown): boolean {
  if (!isObject(schema)) return false;
  if (Array.isArray(schema.anyOf)) return schema.anyOf.some(isUntyped);
  return !['type', 'const', 'enum', '$ref', 'allOf'].some((keyword) => keyword in schema);
}

/** Loosened options may overlap, so `oneOf` also becomes `anyOf`. */
function withoutNegation(schema: JsonObject): JsonObject {
  const { oneOf, ...rest } = omit(schema, NEGATING);
  return oneOf === undefined || 'anyOf' in rest ? rest : { ...rest, anyOf: oneOf };
}
