import { isObject, rewrite, type JsonObject } from '#core';
import { UnsupportedRoute } from '../route.js';

/** What `z.toJSONSchema` gives is plain JSON, although it carries a hidden `~standard`. */
interface LibrarySchema {
  readonly '~standard': {
    readonly vendor: string;
    readonly jsonSchema?: { input(options: object): JsonObject };
  };
}

interface ZodDefinition {
  readonly type: string;
  readonly checks?: readonly { _zod: { def: { pattern?: RegExp } } }[];
  /** A getter, which calls a default that is a function. */
  readonly defaultValue?: unknown;
}

interface ZodVisit {
  readonly zodSchema: { _zod: { def: ZodDefinition } };
  readonly jsonSchema: JsonObject;
}

interface ValibotVisit {
  readonly valibotSchema: { readonly default?: unknown };
  readonly jsonSchema: JsonObject;
}

/** Notes the function that gives a schema's default, which may give a new value at each call. */
type NoteDefault = (jsonSchema: JsonObject, get: () => unknown) => void;

/** A library hands out only JSON, so a schema holds the index of its default's function under this keyword. */
const DEFAULT_INDEX = 'x-default-index';

function reviewZodNode({ zodSchema, jsonSchema }: ZodVisit, noteDefault: NoteDefault): void {
  const { def } = zodSchema._zod;
  const { type, checks = [] } = def;
  // A route can only get these by coercion, as in `z.coerce.date()`.
  if (type === 'date')
    Object.assign(jsonSchema, {
      type: 'string',
      description: jsonSchema.description ?? 'A date in ISO 8601.',
    });
  if (type === 'bigint') jsonSchema.type = ['integer', 'string'];
  // A published pattern has lost its flags, and would refuse strings that the route takes.
  const hasFlags = checks.some((check) => /[ims]/.test(check._zod.def.pattern?.flags ?? ''));
  if (hasFlags || 'format' in jsonSchema) delete jsonSchema.pattern;
  if (hasFlags && type === 'string') delete jsonSchema.allOf;
  if (jsonSchema.format === 'uri' || jsonSchema.format === 'date-time') {
    // zod accepts more than these formats do, such as a local time.
    jsonSchema.description ??= jsonSchema.format === 'uri' ? 'A URL.' : 'A date and time in ISO 8601.';
    delete jsonSchema.format;
  }
  // zod publishes no default for a transform, such as `z.stringbool()`. A plain value can still be sent.
  if ('defaultValue' in def && ('default' in jsonSchema || typeof def.defaultValue !== 'object'))
    noteDefault(jsonSchema, () => def.defaultValue);
}

const LIBRARY_OPTIONS: Record<string, ((noteDefault: NoteDefault) => object) | undefined> = {
  zod: (noteDefault) => ({
    unrepresentable: 'any',
    reused: 'ref',
    override: (visit: ZodVisit) => reviewZodNode(visit, noteDefault),
  }),
  valibot: (noteDefault) => ({
    errorMode: 'ignore',
    overrideSchema({ valibotSchema, jsonSchema }: ValibotVisit): void {
      if (typeof valibotSchema.default === 'function')
        noteDefault(jsonSchema, valibotSchema.default as () => unknown);
    },
  }),
};

function generate({ vendor, jsonSchema }: LibrarySchema['~standard']): JsonObject {
  const defaults: (() => unknown)[] = [];
  const libraryOptions = LIBRARY_OPTIONS[vendor]?.((schema, get) => {
    schema[DEFAULT_INDEX] = defaults.push(get) - 1;
  });
  try {
    return rewrite(jsonSchema!.input({ target: 'draft-2020-12', libraryOptions }), (schema) =>
      DEFAULT_INDEX in schema ? { ...schema, default: defaults[schema[DEFAULT_INDEX] as number] } : schema,
    );
  } catch (cause) {
    throw new UnsupportedRoute(`its schema cannot be written as JSON Schema (${String(cause)}).`, { cause });
  }
}

/** The JSON Schema of what a schema takes, whichever library wrote it. A `default` in it may be a function. */
export function jsonOf(schema: unknown): unknown {
  const standard = (schema as Partial<LibrarySchema> | undefined)?.['~standard'];
  if (standard?.jsonSchema) return generate(standard);
  if (!isObject(schema)) return schema;
  if (schema.isFluentSchema) return schema.valueOf();
  const isValidator = ['validate', 'parse'].some((method) => typeof schema[method] === 'function');
  if (!isValidator) return schema;
  throw new UnsupportedRoute(
    `its ${standard?.vendor ?? 'validator'} schema cannot give its JSON Schema. Give the tool an input of its own.`,
  );
}
