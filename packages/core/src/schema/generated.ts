import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import type { JsonObject } from '../support/json.js';
import { dropConstraints, FORMER_TYPE } from './loosen.js';
import { PREPROCESSED } from './losses.js';
import { inlineReferences } from './references.js';
import type { Side } from './types.js';
import { descendants, fieldName, listOf, objectOf } from './walk.js';
import { isZodNode, type ZodNode } from './zod-nodes.js';
import { reviewZodOutput } from './zod-output.js';

/** Left by a library's hook on a type that JSON cannot carry, so that its field can be named afterwards. */
const MARK = 'x-not-json';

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
  readonly zodSchema: ZodNode;
  readonly jsonSchema: JsonObject;
}

function reviewZodNode({ zodSchema, jsonSchema }: ZodVisit, side: Side): void {
  const { def } = zodSchema._zod;
  const { type, values = [], checks = [] } = def;
  const kinds = type === 'literal' ? values.map((value) => typeof value) : [type];
  const kind = kinds.find((candidate) => ADVICE.has(candidate));
  if (kind) jsonSchema[MARK] = kind;

  // A published pattern has no flags, and would refuse strings that the expression accepts.
  for (const { pattern } of [zodSchema, ...checks].map((node) => node._zod.def)) {
    if (!pattern || !/[ims]/.test(pattern.flags)) continue;
    for (const holder of [jsonSchema, ...listOf(jsonSchema.allOf).map(objectOf)]) {
      if (holder.pattern === pattern.source) delete holder.pattern;
    }
  }

  if (side === 'output') reviewZodOutput(zodSchema, jsonSchema);
  else if (isZodNode(def.in) && def.in._zod.def.type === 'transform') jsonSchema[PREPROCESSED] = true;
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

/** Valibot describes a pipe's output as if its transformations changed nothing. */
function reviewValibotAction({ valibotAction, jsonSchema, errors }: ValibotVisit, side: Side): unknown {
  const { kind, type } = valibotAction;
  if (side === 'input' || kind !== 'transformation' || KEEPS_VALUE.test(type)) {
    return errors && { ...jsonSchema, pattern: undefined };
  }
  const { title, description } = jsonSchema;
  if (KEEPS_TYPE.test(type)) return dropConstraints({ ...jsonSchema });
  return { title, description, [FORMER_TYPE]: jsonSchema.type ?? jsonSchema[FORMER_TYPE] };
}

/** Each library's own options: mark what JSON cannot carry, and pass over checks that only the server can make. */
const LIBRARY_OPTIONS: Record<string, ((side: Side) => JsonObject) | undefined> = {
  zod: (side) => ({ unrepresentable: 'any', override: (visit: ZodVisit) => reviewZodNode(visit, side) }),
  valibot: (side) => ({
    errorMode: 'ignore',
    overrideSchema: ({ valibotSchema, errors }: ValibotVisit) => errors && { [MARK]: valibotSchema.type },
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
  const isEffectInput = schema['~standard'].vendor === 'effect' && side === 'input';
  for (const { schema: node, steps } of descendants(json)) {
    // Effect writes this for a struct that takes unknown keys and drops them. Left in, it would say that they are kept.
    if (isEffectInput && node.additionalProperties === true) delete node.additionalProperties;
    const kind = node[MARK];
    if (typeof kind !== 'string') continue;
    const field = fieldName(steps);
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
