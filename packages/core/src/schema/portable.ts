import { isObject, type JsonObject } from '../support/json.js';
import { PREPROCESSED } from './shape.js';
import { allowsType, anyOf, descendants, listOf, objectOf, omit, rewrite } from './walk.js';

/**
 * Rewrites a generated schema into what clients and model providers accept.
 * It only ever loosens the schema: the library's own validator still has the last word.
 */
export function makePortable(json: JsonObject): JsonObject {
  // Closed objects under `allOf` refuse each other's keys, whereas the libraries pool them.
  const mustOpen = descendants(json).some(({ schema }) => listOf(schema.allOf).some(mayBeObject));
  return rewrite(json, (schema) => {
    if (mustOpen && schema.additionalProperties === false) delete schema.additionalProperties;
    if (allowsType(schema, 'array')) giveItems(schema);
    delete schema[PREPROCESSED];
    includeBounds(schema);
    dropRefusedPatterns(schema);
    return schema;
  });
}

function mayBeObject(schema: unknown): boolean {
  return isObject(schema) && ['type', '$ref', 'anyOf', 'oneOf', 'allOf'].some((keyword) => keyword in schema);
}

/** Model providers refuse an array without a schema for its items. */
function giveItems(schema: JsonObject): void {
  const prefix = listOf(schema.prefixItems);
  if (prefix.length === 0) delete schema.prefixItems;
  if (schema.items === false) schema.maxItems ??= prefix.length;
  if (!isObject(schema.items))
    schema.items = schema.items === false && prefix.length > 0 ? anyOf(prefix) : {};
}

/** Model providers refuse exclusive bounds. For a fraction, the validator still refuses the bound itself. */
export function includeBounds(schema: JsonObject): JsonObject {
  const { exclusiveMinimum: low, exclusiveMaximum: high, minimum = -Infinity, maximum = Infinity } = schema;
  const isWhole = allowsType(schema, 'integer') && !allowsType(schema, 'number');
  if (typeof low === 'number')
    schema.minimum = Math.max(Number(minimum), isWhole ? Math.floor(low) + 1 : low);
  if (typeof high === 'number')
    schema.maximum = Math.min(Number(maximum), isWhole ? Math.ceil(high) - 1 : high);
  delete schema.exclusiveMinimum;
  delete schema.exclusiveMaximum;
  return schema;
}

function acceptsAnything(schema: unknown): boolean {
  return isObject(schema) && Object.keys(omit(schema, ['title', 'description'])).length === 0;
}

function dropRefusedPatterns(schema: JsonObject): void {
  if (typeof schema.pattern === 'string' && (schema.format === 'email' || isRefused(schema.pattern))) {
    delete schema.pattern;
  }
  if (Object.keys(objectOf(schema.patternProperties)).some(isRefused)) {
    delete schema.patternProperties;
    schema.additionalProperties = true;
  }
  // A member that held nothing but a pattern is empty by now.
  const members = listOf(schema.allOf).filter((member) => !acceptsAnything(member));
  if (members.length > 0) schema.allOf = members;
  else delete schema.allOf;
}

/** Model providers refuse look-around, and validators compile patterns in Unicode mode. */
function isRefused(pattern: string): boolean {
  try {
    const syntax = new RegExp(pattern, 'u').source.replace(/\\.|\[(?:\\.|[^\]\\])*\]/g, '_');
    return /\(\?<?[=!]/.test(syntax);
  } catch {
    return true;
  }
}
