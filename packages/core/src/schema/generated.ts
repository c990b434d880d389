import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import type { JsonObject } from '../support/json.js';
import { FORMER_TYPE } from './loosen.js';
import { inlineReferences } from './references.js';
import { PREPROCESSED } from './shape.js';
import type { Side } from './types.js';
import { assertFinite } from './validity.js';
import { descendants, fieldName, listOf, objectOf, omit, stepsTo } from './walk.js';
import { flaggedPatterns, isPreprocess, mayBeUndefined, type ZodSchema } from './zod.js';

/** Left by a library's hook on a type that JSON cannot carry, so that its field can be named afterwards. */
const MARK = 'x-not-json';

/** Keeps zod from merging a loose object with those that it is intersected with, which would close it. */
const UNMERGED = 'x-unmerged';

export const USE_ZOD_4 =
  "zod 3, zod before 4.2 and zod/mini do not provide it. Run `npm install zod@4`, and write `import { z } from 'zod'`.";

/** What to use in place of each type that JSON cannot carry. */
const ADVICE = new Map([
  ['date', 'Use an ISO string, such as z.iso.datetime(), and convert it.'],
  ['bigint', 'Use an integer, such as z.int(), or a string of digits for larger values.'],
  ['map', 'Use a record, such as z.record(z.string(), value).'],
  ['set', 'Use an array, such as z.array(item).'],
  ['file', 'Use a base64 string, such as z.base64(), or a URI.'],
  ['undefined', 'Make the field optional instead.'],
  ['void', 'Make the field optional instead.'],
  ['nan', 'Use null instead.'],
  ['symbol', 'Use a string instead.'],
  ['function', 'Use a name that stands for the function instead.'],
  ['custom', 'Describe its JSON form, and add the check with .refine().'],
  ['transform', 'Say what it gives with .pipe(), or transform the value in the handler.'],
]);

interface ZodVisit {
  readonly zodSchema: ZodSchema;
  readonly jsonSchema: JsonObject;
}

function reviewZodNode({ zodSchema, jsonSchema }: ZodVisit, side: Side): void {
  const { def } = zodSchema._zod;
  const kinds = def.type === 'literal' ? listOf(def.values).map((value) => typeof value) : [def.type];
  const kind = kinds.find((candidate) => ADVICE.has(candidate));
  if (kind) jsonSchema[MARK] = kind;
  if (def.type === 'object' && jsonSchema.additionalProperties) jsonSchema[UNMERGED] = true;

  if (side === 'output') {
    // JSON writes `undefined` as `null` in an array, and leaves it out of an object.
    const orNull = (item: ZodSchema | undefined, json: unknown): unknown =>
      mayBeUndefined(item) ? { anyOf: [json, { type: 'null' }] } : json;
    const { items, prefixItems } = jsonSchema;
    if (items) jsonSchema.items = orNull(def.element ?? def.rest, items);
    if (prefixItems)
      jsonSchema.prefixItems = listOf(prefixItems).map((json, at) => orNull(def.items?.[at], json));
    if (mayBeUndefined(def.valueType)) delete jsonSchema.required;
    return;
  }
  if (isPreprocess(def)) jsonSchema[PREPROCESSED] = true;
  // A published pattern has no flags, and would refuse strings that the expression accepts.
  const flagged = flaggedPatterns(zodSchema);
  for (const holder of [jsonSchema, ...listOf(jsonSchema.allOf).map(objectOf)]) {
    if (flagged.includes(holder.pattern as string)) delete holder.pattern;
  }
}

interface ValibotVisit {
  readonly valibotSchema: { readonly type: string };
  readonly valibotAction: { readonly kind: string; readonly type: string };
  readonly jsonSchema: JsonObject;
  readonly errors?: readonly string[];
}

/** Valibot's transformations that give the same value, and those that give one of the same type. */
const KEEPS_VALUE = /^(?:brand|flavor|readonly|guard)$/;
const KEEPS_TYPE = /^(?:trim.*|normalize|to_.*_case|to_m.._value|(?:filter|sort)_items)$/;

function reviewValibotSchema({ valibotSchema, jsonSchema, errors }: ValibotVisit): unknown {
  if (errors) return { [MARK]: valibotSchema.type };
  // Valibot describes an object that keeps other keys as it does one that drops them.
  return valibotSchema.type === 'loose_object' ? { ...jsonSchema, additionalProperties: true } : undefined;
}

/** Valibot describes a pipe's output as if its transformations changed nothing. */
function reviewValibotAction({ valibotAction, jsonSchema, errors }: ValibotVisit, side: Side): unknown {
  const { kind, type } = valibotAction;
  if (side === 'input' || kind !== 'transformation' || KEEPS_VALUE.test(type)) {
    return errors && { ...jsonSchema, pattern: undefined };
  }
  const { title, description } = jsonSchema;
  if (KEEPS_TYPE.test(type)) return omit(jsonSchema, ['enum', 'const']);
  return { title, description, [FORMER_TYPE]: jsonSchema.type ?? jsonSchema[FORMER_TYPE] };
}

/** Each library's own options: mark what JSON cannot carry, and pass over checks that only the server can make. */
const LIBRARY_OPTIONS: Record<string, ((side: Side) => JsonObject) | undefined> = {
  zod: (side) => ({ unrepresentable: 'any', override: (visit: ZodVisit) => reviewZodNode(visit, side) }),
  valibot: (side) => ({
    errorMode: 'ignore',
    overrideSchema: reviewValibotSchema,
    overrideAction: (visit: ValibotVisit) => reviewValibotAction(visit, side),
  }),
  arktype: () => ({
    fallback: {
      date: () => ({ [MARK]: 'date' }),
      domain: ({ domain }: { domain: string }) => ({ [MARK]: domain }),
      proto: ({ proto }: { proto: { name: string } }) => ({ [MARK]: proto.name.toLowerCase() }),
      unit: ({ unit }: { unit: unknown }) => ({ [MARK]: typeof unit }),
    },
  }),
};

/** The JSON Schema that a library gives for one side of its schema, with references only for recursion. */
export function generateJson(schema: StandardSchemaV1, side: Side, subject: string): JsonObject {
  const json = inlineReferences(convert(schema, side, subject));
  if ('$defs' in json) assertFinite(json, subject);
  const isEffect = schema['~standard'].vendor === 'effect';
  for (const found of descendants(json)) {
    const node = found.schema;
    // Effect writes this for a struct that takes unknown keys and drops them. Left in, it would say that they are kept.
    if (isEffect && node.additionalProperties === true) delete node.additionalProperties;
    delete node[UNMERGED];
    const kind = node[MARK];
    if (typeof kind !== 'string') continue;
    const field = fieldName(stepsTo(found));
    const advice = ADVICE.get(kind) ?? 'Use strings, numbers, booleans, arrays and objects.';
    throw new Error(
      `${subject} has the type "${kind}"${field && ` at "${field}"`}, which JSON Schema cannot describe. ${advice}`,
    );
  }
  return json;
}

function convert(schema: StandardSchemaV1, side: Side, subject: string): JsonObject {
  const { vendor, jsonSchema }: Partial<StandardJSONSchemaV1.Props> & { vendor: string } =
    schema['~standard'];
  if (!jsonSchema) throw new Error(`${subject} cannot give its JSON Schema. ${howToGetJsonSchema(vendor)}`);
  try {
    const json = jsonSchema[side]({
      target: 'draft-2020-12',
      libraryOptions: LIBRARY_OPTIONS[vendor]?.(side),
    });
    return JSON.parse(JSON.stringify(json)) as JsonObject;
  } catch (cause) {
    throw new Error(
      `${subject} cannot be written as JSON Schema (${String(cause)}). Change that part, or pass a plain JSON Schema.`,
      { cause },
    );
  }
}

function howToGetJsonSchema(vendor: string): string {
  if (vendor === 'zod') return USE_ZOD_4;
  if (vendor === 'valibot') return "Wrap it in toStandardJsonSchema() from '@valibot/to-json-schema'.";
  return `Use a version of ${vendor} that implements Standard JSON Schema, or pass a plain JSON Schema.`;
}
