import { isObject, isStringArray, type JsonObject } from '../support/json.js';
import { resolverFor } from './references.js';
import { allowsType, objectOf } from './walk.js';

type Test = (value: unknown, schema: JsonObject) => boolean;

const TYPES: readonly unknown[] = ['null', 'boolean', 'object', 'array', 'number', 'string', 'integer'];

/** Keywords whose mistakes only Ajv can find. It looks for identifiers even inside unknown keywords. */
const RARE_KEYWORD =
  /"(?:\$(?:id|anchor|dynamic\w+|recursive\w+|vocabulary|async)|format(?:Exclusive)?M(?:in|ax)imum)":/;
const SIMPLE_ID = /^(?:https?:\/\/)?[\w./-]+$/;
const SIMPLE_POINTER = /^#(?:\/[\w$.~-]+)*$/;

const isString: Test = (value) => typeof value === 'string';
const isBoolean: Test = (value) => typeof value === 'boolean';
const isNumber: Test = (value) => typeof value === 'number';
const isCount: Test = (value) => Number.isInteger(value) && (value as number) >= 0;
const isFilledList = (value: unknown): value is unknown[] => Array.isArray(value) && value.length > 0;
const isNameList = (value: unknown): value is string[] =>
  isStringArray(value) && new Set(value).size === value.length;

/** Ajv takes OpenAPI's `nullable` only beside a `type` that does not contradict it. */
export const isNullableUsable: Test = (value, schema) =>
  'type' in schema && (value === true || (value === false && !allowsType(schema, 'null')));

export function isPattern(value: unknown): boolean {
  try {
    return typeof value === 'string' && Boolean(new RegExp(value, 'u'));
  } catch {
    return false;
  }
}

function each<Rule>(keywords: string, rule: Rule): [string, Rule][] {
  return keywords.split(' ').map((keyword) => [keyword, rule]);
}

/** What the value of each keyword must be, apart from the subschemas in it. */
const VALUE_TESTS = new Map<string, Test>([
  ...each('title description format contentEncoding contentMediaType $comment $schema', isString),
  ...each('uniqueItems deprecated readOnly writeOnly', isBoolean),
  ...each('minimum maximum exclusiveMinimum exclusiveMaximum', isNumber),
  ...each('minLength maxLength minItems maxItems minContains maxContains', isCount),
  ...each('minProperties maxProperties', isCount),
  ...each('enum allOf anyOf oneOf prefixItems', isFilledList),
  ...each('properties dependentSchemas dependencies $defs definitions', isObject),
  ['type', (value) => isType(value) || (isNameList(value) && isFilledList(value) && value.every(isType))],
  ['required', isNameList],
  ['examples', Array.isArray],
  ['multipleOf', (value) => typeof value === 'number' && value > 0],
  ['pattern', isPattern],
  ['patternProperties', (value) => isObject(value) && Object.keys(value).every(isPattern)],
  ['dependentRequired', (value) => isObject(value) && Object.values(value).every(isNameList)],
  ['nullable', isNullableUsable],
  ['$ref', (value) => typeof value === 'string' && SIMPLE_POINTER.test(value)],
]);

const SUBSCHEMAS = new Map<string, (value: unknown) => unknown[]>([
  ...each('not if then else items contains propertyNames contentSchema', (value: unknown) => [value]),
  ...each('additionalProperties unevaluatedProperties unevaluatedItems', (value: unknown) => [value]),
  ...each('allOf anyOf oneOf prefixItems', (value: unknown) => value as unknown[]),
  ...each('properties patternProperties dependentSchemas dependencies $defs definitions', (value: unknown) =>
    Object.values(objectOf(value)),
  ),
]);

function isType(value: unknown): boolean {
  return TYPES.includes(value);
}

/**
 * Whether a 2020-12 schema is sure to compile, so that compiling it can wait for its first use.
 * False means that it has a mistake or a rare keyword, and that Ajv must judge it.
 */
export function isOrdinary(root: JsonObject): boolean {
  const { $id = 'root', ...rest } = root;
  if (typeof $id !== 'string' || !SIMPLE_ID.test($id) || RARE_KEYWORD.test(JSON.stringify(rest)))
    return false;

  const schemas = new Set<unknown>([root]);
  const referring: JsonObject[] = [];
  for (const schema of schemas) {
    if (typeof schema === 'boolean') continue;
    if (!isObject(schema)) return false;
    for (const keyword of Object.keys(schema)) {
      if (VALUE_TESTS.get(keyword)?.(schema[keyword], schema) === false) return false;
      for (const child of SUBSCHEMAS.get(keyword)?.(schema[keyword]) ?? []) schemas.add(child);
    }
    if ('$ref' in schema) referring.push(schema);
  }

  const resolve = resolverFor(root);
  // A chain of references that is longer than their number is a loop.
  const arrives = (schema: unknown, hopsLeft: number): boolean =>
    isObject(schema) &&
    schemas.has(schema) &&
    (!('$ref' in schema) || (hopsLeft > 0 && arrives(resolve(schema.$ref), hopsLeft - 1)));
  return referring.every((schema) => arrives(schema, referring.length));
}
