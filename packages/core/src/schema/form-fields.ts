import { isObject, isStringArray, type JsonObject } from '../support/json.js';
import { includeBounds } from './portable.js';
import { allowedValues, listOf, objectOf, omit } from './walk.js';

const FORMATS: readonly unknown[] = ['email', 'uri', 'date', 'date-time'];

interface Choice {
  readonly const: string;
  readonly title?: unknown;
}

/** The form field that asks for a schema's values, with only the keywords of a form; `undefined` if there is none. */
export function toField(original: JsonObject): JsonObject | undefined {
  const schema = withoutNull(original);
  const control = toControl(schema);
  if (!control) return undefined;
  const field: JsonObject = { ...control, title: schema.title, description: schema.description };
  if (isValueOf(control, schema.default)) field.default = schema.default;
  return Object.fromEntries(Object.entries(field).filter(([, value]) => value !== undefined));
}

/** Whether clients can show a hand-written field as it stands. They ignore keywords that a form lacks. */
export function isField(schema: JsonObject): boolean {
  const field = toField(schema);
  if (!field || field.type !== schema.type) return false;
  if (['format', 'default'].some((keyword) => keyword in schema && !(keyword in field))) return false;
  if ('oneOf' in field) return areTitled(schema.oneOf);
  if ('enum' in field) return isStringArray(schema.enum);
  const items = objectOf(schema.items);
  return (
    field.type !== 'array' || areTitled(items.anyOf) || (items.type === 'string' && isStringArray(items.enum))
  );
}

function areTitled(options: unknown): boolean {
  return (
    Array.isArray(options) && options.every((option) => isObject(option) && option.title && 'const' in option)
  );
}

/** A form cannot send `null`, so a nullable field asks for its other values. */
function withoutNull(schema: JsonObject): JsonObject {
  const types = listOf(schema.type).filter((type) => type !== 'null');
  if (types.length === 1) return { ...schema, type: types[0] };
  const options = listOf(schema.anyOf).filter((option) => objectOf(option).type !== 'null');
  if (options.length === listOf(schema.anyOf).length) return schema;
  if (options.length > 1) return { ...schema, anyOf: options };
  return { ...objectOf(options[0]), ...omit(schema, ['anyOf']) };
}

function toControl(schema: JsonObject): JsonObject | undefined {
  const choices = choicesOf(schema);
  if (choices) {
    const enumNames = isStringArray(schema.enumNames) ? schema.enumNames : undefined;
    const oneOf = titled(choices);
    return oneOf ? { type: 'string', oneOf } : { type: 'string', enum: valuesOf(choices), enumNames };
  }
  const { type, minLength, maxLength, format } = schema;
  if (type === 'boolean') return { type };
  if (allowedValues(schema)) return undefined;
  if (type === 'string')
    return { type, minLength, maxLength, format: FORMATS.includes(format) ? format : undefined };
  if (type === 'number' || type === 'integer') return toNumberControl(schema);
  return type === 'array' ? toMultiSelect(schema) : undefined;
}

function toNumberControl(schema: JsonObject): JsonObject {
  const { type, minimum, maximum } = includeBounds({ ...schema });
  // zod bounds every integer by the safe range, which is no use to a person.
  return {
    type,
    minimum: minimum === Number.MIN_SAFE_INTEGER ? undefined : minimum,
    maximum: maximum === Number.MAX_SAFE_INTEGER ? undefined : maximum,
  };
}

function toMultiSelect({ items, prefixItems, minItems, maxItems }: JsonObject): JsonObject | undefined {
  const choices = choicesOf(objectOf(items));
  if (!choices || prefixItems) return undefined;
  const anyOf = titled(choices);
  return {
    type: 'array',
    minItems,
    maxItems,
    items: anyOf ? { anyOf } : { type: 'string', enum: valuesOf(choices) },
  };
}

/** The strings that a schema allows, if it lists them all. */
function choicesOf(schema: JsonObject): Choice[] | undefined {
  const options = schema.oneOf ?? schema.anyOf;
  if (!Array.isArray(options)) {
    const values = allowedValues(schema);
    return isStringArray(values) && values.length > 0 ? values.map((value) => ({ const: value })) : undefined;
  }
  const choices: Choice[] = [];
  for (const option of options.map(objectOf)) {
    const within = choicesOf(option);
    if (!within) return undefined;
    choices.push(
      ...within.map((choice) => (within.length === 1 ? { title: option.title, ...choice } : choice)),
    );
  }
  return choices;
}

function titled(choices: readonly Choice[]): Choice[] | undefined {
  if (choices.every(({ title }) => title === undefined)) return undefined;
  return choices.map((choice) => ({ const: choice.const, title: choice.title ?? choice.const }));
}

function valuesOf(choices: readonly Choice[]): string[] {
  return choices.map((choice) => choice.const);
}

function isValueOf({ type }: JsonObject, value: unknown): boolean {
  return type === 'array' ? isStringArray(value) : typeof value === (type === 'integer' ? 'number' : type);
}
