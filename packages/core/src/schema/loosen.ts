import { isObject, type JsonObject } from '../support/json.js';
import { giveItems, makePortable } from './portable.js';
import { allowsType, listOf, mapValues, objectOf, omit, rewrite } from './walk.js';

// Clients check a result against the published output schema, and throw after the tool has done its work.
// Their validators differ from the server's, so that schema promises only what holds by both.

/** Left where a transformation hides the type of a value, with the type that the value had before. */
export const FORMER_TYPE = 'x-former-type';

type Holds = (value: never, bound: never) => boolean;

/** The keywords that narrow a type, each with the type that it is about and a test that it surely holds. */
const CONSTRAINTS: Record<string, readonly [type: string, holds: Holds]> = {
  minLength: ['string', (value: string, bound: number) => Array.from(value).length >= bound],
  maxLength: ['string', (value: string, bound: number) => value.length <= bound],
  pattern: ['string', (value: string, pattern: string) => new RegExp(pattern, 'u').test(value)],
  format: ['string', () => false],
  minimum: ['number', (value: number, bound: number) => value >= bound],
  maximum: ['number', (value: number, bound: number) => value <= bound],
  exclusiveMinimum: ['number', (value: number, bound: number) => value > bound],
  exclusiveMaximum: ['number', (value: number, bound: number) => value < bound],
  multipleOf: ['number', (value: number, step: number) => value % step === 0],
  minItems: ['array', (value: unknown[], bound: number) => value.length >= bound],
  maxItems: ['array', (value: unknown[], bound: number) => value.length <= bound],
};

/** The formats in which zod takes nothing that clients refuse. */
const SHARED_FORMATS: readonly unknown[] = ['date', 'date-time', 'uuid', 'ipv4'];
/** The formats that zod checks with a function, which takes more than their published pattern does. */
const INEXACT_PATTERNS: readonly unknown[] = ['ipv6', 'cidrv6', 'base64', 'base64url'];
const NOT_RFC_3339 = ['2020-01-01T00:00Z', '2020-01-01T00:00:00'];

/** Keywords through which a looser subschema can make the whole stricter. */
const NEGATING = ['not', 'if', 'then', 'else', 'maxContains', 'unevaluatedProperties', 'unevaluatedItems'];

/** The output schema to publish. Without `vendor` it is a plain one, and mostly stays as it is. */
export function loosenForClients(json: JsonObject, vendor: string | undefined): JsonObject {
  if (vendor) {
    // An object that is transformed as a whole stays the tool's object.
    const root = json[FORMER_TYPE] === 'object' ? { ...json, type: 'object' } : json;
    const portable = makePortable(
      rewrite(root, (schema) => omit(schema, [FORMER_TYPE])),
      'output',
    );
    return rewrite(portable, (schema) => withoutNegation(loosenGenerated(schema, vendor)));
  }
  const loosened = rewrite(json, (schema) => {
    if ('prefixItems' in schema && 'items' in schema) giveItems(schema, 'output');
    return dropInexactMultiple(schema);
  });
  return JSON.stringify(loosened) === JSON.stringify(json) ? json : rewrite(loosened, withoutNegation);
}

/** Takes away, in place, all that narrows the schema's type. */
export function dropConstraints(schema: JsonObject): JsonObject {
  for (const keyword of [...Object.keys(CONSTRAINTS), 'allOf']) delete schema[keyword];
  return schema;
}

/** For a library that counts UTF-16 units, of which one character can take two. */
export function halveMinLength(schema: JsonObject): void {
  if (typeof schema.minLength === 'number') schema.minLength = Math.ceil(schema.minLength / 2);
}

function loosenGenerated(schema: JsonObject, vendor: string): JsonObject {
  const { format, pattern } = schema;
  const isLocal = (source: string): boolean => NOT_RFC_3339.some((text) => new RegExp(source).test(text));
  const isShared = vendor === 'zod' && SHARED_FORMATS.includes(format) && typeof pattern === 'string';
  if (!isShared || (format === 'date-time' && isLocal(pattern))) delete schema.format;
  if (typeof pattern === 'string' && (INEXACT_PATTERNS.includes(format) || dependsOnUnicodeMode(pattern)))
    delete schema.pattern;
  if (vendor !== 'zod') halveMinLength(schema);
  // Libraries give a default or a fallback without checking it.
  return dropInexactMultiple('default' in schema ? (allowing(schema, schema.default) as JsonObject) : schema);
}

/** Clients divide in floating point, by which 19.99 is no multiple of 0.01. */
function dropInexactMultiple(schema: JsonObject): JsonObject {
  const isExact = Number.isInteger(schema.multipleOf) && allowsType(schema, 'integer');
  if (!isExact) delete schema.multipleOf;
  return schema;
}

/** Clients match in Unicode mode, where `.` and its like take a whole emoji. */
function dependsOnUnicodeMode(pattern: string): boolean {
  const atoms = pattern.match(/(?:\\.|\[(?:\\.|[^\]\\])*\]|\.)[*+]?/g) ?? [];
  return (
    atoms.some((atom) => /^(?:\.|\[\^|\\[SWD]|\[.*\\[SWD])/.test(atom) && !/[*+]$/.test(atom)) ||
    /\\ud[89a-f]/i.test(pattern)
  );
}

/** A copy of the schema without the constraints that this value may break. */
function allowing(schema: unknown, value: unknown): unknown {
  if (!isObject(schema)) return schema;
  const type = Array.isArray(value) ? 'array' : typeof value;
  const broken = Object.entries(CONSTRAINTS).filter(
    ([keyword, [about, holds]]) =>
      about === type && keyword in schema && !holds(value as never, schema[keyword] as never),
  );
  const copy = omit(
    schema,
    broken.map(([keyword]) => keyword),
  );
  if (value === null && listOf(copy.anyOf).some((option) => allowsType(objectOf(option), 'null')))
    return copy;
  // JSON writes a fallback of `NaN` as `null`.
  if (value === null && typeof copy.type === 'string' && copy.type !== 'null')
    return { anyOf: [omit(copy, ['default']), { type: 'null' }], default: null };
  if (type === 'number' && copy.type === 'integer' && !Number.isInteger(value)) copy.type = 'number';
  for (const keyword of ['allOf', 'anyOf']) {
    if (keyword in copy) copy[keyword] = listOf(copy[keyword]).map((part) => allowing(part, value));
  }
  if (Array.isArray(value)) {
    if ('items' in copy) copy.items = value.reduce(allowing, copy.items);
    if ('prefixItems' in copy)
      copy.prefixItems = listOf(copy.prefixItems).map((item, index) => allowing(item, value[index]));
  } else if (isObject(value)) {
    if ('properties' in copy)
      copy.properties = mapValues(objectOf(copy.properties), (field, key) => allowing(field, value[key]));
    if ('additionalProperties' in copy)
      copy.additionalProperties = Object.values(value).reduce(allowing, copy.additionalProperties);
  }
  return copy;
}

function withoutNegation(schema: JsonObject): JsonObject {
  const { oneOf, ...rest } = omit(schema, NEGATING);
  return oneOf === undefined || 'anyOf' in rest ? rest : { ...rest, anyOf: oneOf };
}
