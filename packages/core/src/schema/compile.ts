import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isObject, type JsonObject } from '../support/json.js';
import { generateJson } from './generated.js';
import { plainValidator, inCurrentDialect } from './plain.js';
import type { Schema, Side, Validate } from './types.js';

/** Any kind of schema, reduced to its JSON Schema and its validator. */
export interface CompiledSchema {
  /** In 2020-12, and not yet loosened for publishing. */
  readonly json: JsonObject;
  /** The library that generated `json`. A plain JSON Schema has none. */
  readonly vendor?: string;
  readonly validate: Validate;
}

/** `subject` begins every error, as in `Tool "search_books": the input schema`. */
export function compileSchema(schema: Schema, side: Side, subject: string): CompiledSchema {
  if (isStandardSchema(schema)) {
    const standard = schema['~standard'];
    const json = generateJson(schema, side, subject);
    return { json, vendor: standard.vendor, validate: (value) => standard.validate(value) };
  }
  const json = inCurrentDialect(JSON.parse(plainText(schema, subject)) as JsonObject, subject);
  return { json, validate: plainValidator(json, subject) };
}

export function isStandardSchema(value: unknown): value is StandardSchemaV1 {
  return (isObject(value) || typeof value === 'function') && '~standard' in value;
}

/** The JSON text of a plain schema. Throws for whatever only looks like one. */
export function plainText(schema: unknown, subject: string): string {
  if (!isObject(schema)) {
    throw new Error(
      `${subject} is not a schema. Pass one such as z.object({ ... }), or a plain JSON Schema.`,
    );
  }
  const seen = new Set<unknown>();
  const inspect = (holder: object, above: readonly unknown[]): void => {
    for (const [key, value] of Object.entries(holder) as [string, unknown][]) {
      if (isLibrarySchema(value)) {
        throw new Error(
          `${subject} is a plain object that holds a ${value['~standard'].vendor} schema at "${key}". ` +
            `Wrap the fields in an object schema, as in z.object({ ${key}: ... }).`,
        );
      }
      if (typeof value === 'bigint' || above.includes(value)) {
        throw new Error(
          `${subject} is not JSON at "${key}". Use numbers for bigints, and $ref for recursion.`,
        );
      }
      if (typeof value !== 'object' || value === null || seen.has(value)) continue;
      seen.add(value);
      inspect(value, [...above, value]);
    }
  };
  inspect(schema, [schema]);
  return JSON.stringify(schema);
}

/** What `z.toJSONSchema` gives is plain JSON, although it carries a hidden `~standard`. */
function isLibrarySchema(value: unknown): value is StandardSchemaV1 {
  if (!isStandardSchema(value)) return false;
  return Object.getPrototypeOf(value) !== Object.prototype || Object.keys(value).includes('~standard');
}
