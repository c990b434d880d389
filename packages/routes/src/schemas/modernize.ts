import { isObject, upgradeKeywords, type JsonObject } from '#core';
import { toJson } from '../text.js';

type Test = (value: unknown) => boolean;

const TYPES: readonly unknown[] = ['null', 'boolean', 'object', 'array', 'number', 'string', 'integer'];
/** A longer default would cost a model more to read than it tells. */
const LONGEST_DEFAULT = 200;

/** Documents often quote the numbers of these keywords. */
const NUMERIC = /^(?:min|max|exclusive|multipleOf)/;
/** A pattern as JavaScript writes it, between slashes and with flags. */
const PATTERN_LITERAL = /^\/(.+)\/([dgimsuvy]*)$/s;
const INT64_PATTERN = '^-?\\d{1,20}$';

/** The `default` of a linked schema. It is published as a sentence, since clients fill in the keyword. */
export interface Default {
  readonly get: () => unknown;
  readonly sentence: string | undefined;
}

const isType: Test = (value) => TYPES.includes(value);
const isString: Test = (value) => typeof value === 'string';
const isSchema: Test = (value) => isObject(value) || typeof value === 'boolean';
const isSchemaList: Test = (value) => Array.isArray(value) && value.length > 0 && value.every(isSchema);
const isCount: Test = (value) => Number.isSafeInteger(value) && (value as number) >= 0;
const isPlain: Test = (value) => value === null || typeof value !== 'object';

function each(keywords: string, test: Test): [string, Test][] {
  return keywords.split(' ').map((keyword) => [keyword, test]);
}

/** The keywords that are kept as they are, if their value is of the right kind. */
const KEPT = new Map<string, Test>([
  ...each('title description format pattern contentEncoding contentMediaType', isString),
  ...each('uniqueItems deprecated readOnly', (value) => value === true),
  ...each('minimum maximum exclusiveMinimum exclusiveMaximum', Number.isFinite),
  ...each('minLength maxLength minItems maxItems minProperties maxProperties', isCount),
  ...each('items additionalProperties propertyNames contains not if then else', isSchema),
  ...each('allOf anyOf prefixItems', isSchemaList),
  ['multipleOf', (value) => typeof value === 'number' && value > 0],
  ['const', (value) => value !== undefined],
  ['enum', (value) => Array.isArray(value) && value.length > 0],
  ['examples', (value) => Array.isArray(value) && value.every(isPlain)],
]);

/**
 * One level of a schema from draft 4 to 2020-12 or any version of OpenAPI, in 2020-12. What is unknown or
 * malformed is left out. That only loosens the schema, and the route's own validation has the last word.
 */
export function modernize(original: JsonObject): JsonObject {
  const source = upgradeKeywords(original);
  const schema: JsonObject = {};
  const types = typesOf(source);
  if (types.size > 0) schema.type = types.size === 1 ? [...types][0] : [...types];

  for (const keyword in source) {
    const given = source[keyword];
    const value = typeof given === 'string' && NUMERIC.test(keyword) && given !== '' ? Number(given) : given;
    if (KEPT.get(keyword)?.(value)) schema[keyword] = value;
  }
  for (const keyword of ['properties', 'patternProperties', 'dependentSchemas']) {
    const members = source[keyword];
    if (!isObject(members)) continue;
    schema[keyword] = Object.fromEntries(
      Object.entries(members).map(([name, member]) => [name, asSchema(member)]),
    );
  }
  if (source.unevaluatedProperties || source['x-kubernetes-preserve-unknown-fields'] === true)
    schema.additionalProperties ??= true;
  if (Array.isArray(source.required)) schema.required = [...new Set(source.required.filter(isString))];
  if (Array.isArray(schema.enum)) schema.enum = enumOf(schema.enum, types);
  if (source.example != null && isPlain(source.example)) schema.examples ??= [source.example];
  if (typeof schema.pattern === 'string') unwrapPattern(schema, schema.pattern);

  // The branches of real documents overlap, since a discriminator is meant to tell them apart.
  if (isSchemaList(source.oneOf)) {
    if (schema.anyOf)
      schema.allOf = [...((schema.allOf as unknown[] | undefined) ?? []), { anyOf: source.oneOf }];
    else schema.anyOf = source.oneOf;
  }
  if (mayPassSafeIntegers(schema, types))
    Object.assign(schema, { type: [...types, 'string'], pattern: INT64_PATTERN });
  if (isFile(source)) markAsBytes(schema);
  // Documents write `default: null` for a field that has none.
  if (source.default != null || (source.default === null && (types.size === 0 || types.has('null'))))
    schema.default = readDefault(source.default);
  if (source.nullable === true && types.size === 0 && (source.$ref || schema.allOf || schema.anyOf))
    schema.nullable = true;
  return schema;
}

function typesOf(source: JsonObject): Set<unknown> {
  const isIntOrString = source.format === 'int-or-string' || source['x-kubernetes-int-or-string'] === true;
  const types = new Set(isIntOrString ? ['integer', 'string'] : [source.type].flat().filter(isType));
  if (types.size > 0 && (source.nullable === true || source['x-nullable'] === true)) types.add('null');
  return types;
}

function asSchema(member: unknown): JsonObject {
  if (isObject(member)) return member;
  return member === false ? { not: {} } : {};
}

/** YAML reads an unquoted `1` as a number even among strings, and few documents list `null` where it is allowed. */
function enumOf(values: readonly unknown[], types: ReadonlySet<unknown>): unknown[] {
  const isText = types.has('string') && types.size === (types.has('null') ? 2 : 1);
  const read = values.map((value) =>
    isText && value !== null && isPlain(value) ? String(value as string) : value,
  );
  return [...new Set(types.has('null') ? [...read, null] : read)];
}

/** JSON Schema has no flags, so a pattern that has some is left to the route. */
function unwrapPattern(schema: JsonObject, pattern: string): void {
  const [, inner = pattern, flags = ''] = PATTERN_LITERAL.exec(pattern) ?? [];
  if (/[ims]/.test(flags)) delete schema.pattern;
  else schema.pattern = inner;
}

/** JSON would round such an integer on its way from the model, so it may be given as a string of digits. */
function mayPassSafeIntegers(schema: JsonObject, types: ReadonlySet<unknown>): boolean {
  const isInteger = (types.has('integer') || types.has('number')) && !types.has('string');
  const isBounded = Number.isSafeInteger(schema.maximum) || 'enum' in schema || 'const' in schema;
  return isInteger && !isBounded && (schema.format === 'int64' || schema.format === 'uint64');
}

/** Whether a string that this schema takes stands for an integer. */
export function takesIntegerAsText({ pattern, type }: JsonObject): boolean {
  return pattern === INT64_PATTERN && Array.isArray(type);
}

/** `isFile` is the keyword of `@fastify/multipart`. */
function isFile({ type, format, contentEncoding, isFile: isMarked }: JsonObject): boolean {
  return type === 'file' || format === 'binary' || contentEncoding === 'binary' || isMarked === true;
}

/** JSON has no bytes, so the model gives a file in base64, whose length is not that of the file. */
export function markAsBytes(schema: JsonObject): JsonObject {
  delete schema.minLength;
  delete schema.maxLength;
  return Object.assign(schema, {
    type: [schema.type].flat().includes('null') ? ['string', 'null'] : 'string',
    format: 'binary',
    contentEncoding: 'base64',
    note: "The file's bytes, in base64.",
  });
}

function readDefault(given: unknown): Default {
  const get = typeof given === 'function' ? (given as Default['get']) : (): unknown => given;
  const text = toJson(get());
  return { get, sentence: text?.length <= LONGEST_DEFAULT ? `Default: ${text}.` : undefined };
}
