import type { StandardSchemaV1 } from '@standard-schema/spec';
import { countValues } from '../support/count-values.js';
import { copyJson, isObject, type JsonObject } from '../support/json.js';
import { onFirstUse } from '../support/on-first-use.js';
import { compileAjv } from './ajv.js';
import { USE_ZOD_4 } from './generated.js';
import { hasRecursion } from './references.js';
import { refinementKeyword, withRefinementIndexes, type Refinement } from './typebox.js';
import type { Validate } from './types.js';
import { descendants } from './walk.js';
import { isZod3 } from './zod.js';

/** Listing every issue takes much time and memory, so with more values than this a check stops at the first. */
export const FEW_VALUES = 1000;

export function isStandardSchema(value: unknown): value is StandardSchemaV1 {
  return (isObject(value) || typeof value === 'function') && '~standard' in value;
}

/** The JSON text of a plain schema, whose refinements are added to the list. Throws for whatever only looks like one. */
export function plainText(schema: unknown, subject: string, refinements: Refinement[]): string {
  if (!isObject(schema)) {
    throw new Error(
      `${subject} is not a schema. Pass one such as z.object({ ... }), or a plain JSON Schema.`,
    );
  }
  if (isZod3(schema)) throw new Error(`${subject} cannot give its JSON Schema. ${USE_ZOD_4}`);
  let lastKey = '';
  try {
    return JSON.stringify(schema, function (this: JsonObject, key: string, value: unknown) {
      lastKey = key;
      if (typeof this[key] === 'string') return value;
      if (isZod3(this[key]) || isLibrarySchema(this[key])) throw rawShapeError(subject, this, key);
      return withRefinementIndexes(key, value, refinements);
    });
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    throw new Error(
      `${subject} is not JSON at "${lastKey}". Use numbers for bigints, and $ref for recursion.`,
    );
  }
}

/** The official SDK takes an object of fields as a schema, so this error spells out the line to write instead. */
function rawShapeError(subject: string, fields: object, key: string): Error {
  const field: unknown = Reflect.get(fields, key);
  const vendor = isStandardSchema(field) ? field['~standard'].vendor : 'zod';
  const line = `z.object({ ${Object.keys(fields)
    .map((name) => `${name}: ...`)
    .join(', ')} })`;
  return new Error(
    `${subject} is a plain object that holds a ${vendor} schema at "${key}". ` +
      `Wrap the fields in an object schema, as in \`${line}\`.` +
      (isZod3(field) ? ` It must also give its JSON Schema: ${USE_ZOD_4}` : ''),
  );
}

/** What `z.toJSONSchema` gives is plain JSON, although it carries a hidden `~standard`. */
function isLibrarySchema(value: unknown): value is StandardSchemaV1 {
  if (!isStandardSchema(value)) return false;
  return Object.getPrototypeOf(value) !== Object.prototype || Object.keys(value).includes('~standard');
}

/** Compiles a 2020-12 schema. The validator fills in defaults on a copy. */
export function compilePlain(
  json: JsonObject,
  subject: string,
  refinements: readonly Refinement[],
): Validate {
  const keywords = refinements.length > 0 ? [refinementKeyword(refinements)] : [];
  const useDefaults = hasDefaults(json);
  const firstIssue = compileAjv(json, subject, { keywords, useDefaults });
  const allIssues = onFirstUse(() => compileAjv(json, subject, { useDefaults, allErrors: true }));
  const issueAsSent = onFirstUse(() => compileAjv(json, subject, { keywords }));
  // Collecting every error follows every branch of every union, which recursion makes exponential.
  // It would also give a refinement values of the wrong type.
  const canListAll = !hasRecursion(json) && refinements.length === 0;

  return (sent) => {
    const value: unknown = useDefaults ? copyJson(sent) : sent;
    const first = firstIssue(value);
    if (!first) return { value };
    // This also fills in the defaults that come after the first issue.
    const issues = (canListAll && countValues(value) <= FEW_VALUES && allIssues(value)) || first;
    // A default need not fit its own schema (`default: null` is common), which is not the sender's fault.
    return useDefaults && !issueAsSent(sent) ? { value } : { issues };
  };
}

export function hasDefaults(json: JsonObject): boolean {
  return descendants(json).some(({ schema }) => 'default' in schema);
}
