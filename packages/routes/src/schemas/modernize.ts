import { isObject, type JsonObject } from '#core';

type Test = (value: unknown) => boolean;

const TYPES: readonly unknown[] = ['null', 'boolean', 'object', 'array', 'number', 'string', 'integer'];
/** A longer default would cost a model more to read than it tells. */
const LONGEST_DEFAULT = 200;

/** Documents often quote the numbers of these keywords. */
const NUMERIC = /^(?:min|max|exclusive|multipleOf)/;
const HAS_DEFAULT = Symbol('has a default');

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
export function modernize(source: JsonObject): JsonObject {
  const schema: JsonObject = {};
  const types = new Set([source.type].flat().filter((type) => TYPES.includes(type)));
  if (types.size > 0 && (source.nullable === true || source['x-nullable'] === true)) types.add('null');
  if (types.size > 0) schema.type = types.size === 1 ? [...types][0] : [...types];

  for (const keyword in source) {
    const given = source[keyword];
    const value = typeof given === 'string' && NUMERIC.test(keyword) && given !== '' ? Number(given) : given;
    if (KEPT.get(keyword)?.(value)) schema[keyword] = value;
  }
  for (const keyword of ['properties', 'patternProperties']) {
    const members = source[keyword];
    if (!isObject(members)) continue;
    schema[keyword] = Object.fromEntries(
      Object.entries(members).map(([name, member]) => [name, asSchema(member)]),
    );
  }
  if (Array.isArray(source.required)) schema.required = [...new Set(source.required.filter(isString))];
  if (Array.isArray(schema.enum)) schema.enum = enumOf(schema.enum, types);
  if (source.example != null && isPlain(source.example)) schema.examples ??= [source.example];

  // The branches of real documents overlap, since a discriminator is meant to tell them apart.
  if (isSchemaList(source.oneOf)) {
    if (schema.anyOf)
      schema.allOf = [...((schema.allOf as unknown[] | undefined) ?? []), { anyOf: source.oneOf }];
    else schema.anyOf = source.oneOf;
  }
  if (isSchemaList(source.items)) {
    schema.prefixItems = source.items;
    if (isSchema(source.additionalItems)) schema.items = source.additionalItems;
  }
  upgradeBound(source, schema, 'minimum', 'exclusiveMinimum');
  upgradeBound(source, schema, 'maximum', 'exclusiveMaximum');
  if (source.type === 'file' || source.format === 'binary') markAsBytes(schema);
  if (source.default !== undefined) describeDefault(schema, source.default);
  if (source.nullable === true && types.size === 0 && (source.$ref || schema.allOf || schema.anyOf))
    schema.nullable = true;
  return schema;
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

function upgradeBound(source: JsonObject, schema: JsonObject, bound: string, exclusive: string): void {
  if (source[exclusive] !== true || !(bound in schema)) return;
  schema[exclusive] = schema[bound];
  delete schema[bound];
}

/** JSON has no bytes, so the model gives a file in base64, and it is decoded on the way. */
export function markAsBytes(schema: JsonObject): JsonObject {
  addSentence(schema, "The file's bytes, in base64.");
  return Object.assign(schema, { type: 'string', format: 'binary', contentEncoding: 'base64' });
}

/** As a keyword, a default would be filled in by our validator and by clients' forms, and so be sent. */
function describeDefault(schema: JsonObject, value: unknown): void {
  Object.assign(schema, { [HAS_DEFAULT]: true });
  const text = typeof value === 'bigint' ? String(value) : JSON.stringify(value);
  if (text?.length <= LONGEST_DEFAULT) addSentence(schema, `Default: ${text}.`);
}

export function hasDefault(schema: JsonObject): boolean {
  return HAS_DEFAULT in schema;
}

function addSentence(schema: JsonObject, sentence: string): void {
  const before = typeof schema.description === 'string' ? schema.description.trimEnd() : '';
  schema.description = before === '' ? sentence : `${before}${/[.!?]$/.test(before) ? '' : '.'} ${sentence}`;
}
