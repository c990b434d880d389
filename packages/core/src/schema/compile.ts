import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isObject, type JsonObject } from '../support/json.js';
import { andThen } from '../support/maybe-promise.js';
import { WeakCache } from '../support/weak-cache.js';
import { inCurrentDialect } from './draft-07.js';
import { generateJson, USE_ZOD_4 } from './generated.js';
import { isOrdinary } from './ordinary.js';
import { assertValid, compilePlain } from './plain.js';
import { lossesAfterPreprocessing } from './preprocessed.js';
import { isRefined, textWithRefinements, withoutRefinements, type Refinement } from './typebox.js';
import type { Schema, Side, Validate } from './types.js';
import { isZod3, isZodNode, zodValidator } from './zod.js';

/** Any kind of schema, reduced to its JSON Schema and its validator. */
export interface CompiledSchema {
  /** In 2020-12, and not yet loosened for publishing. */
  readonly json: JsonObject;
  /** The library that generated `json`. A plain JSON Schema has none. */
  readonly vendor?: string;
  /** Builds the validator. That can take milliseconds, so it waits for the first use. */
  readonly validator: () => Validate;
}

/** The tools of many tenants mostly have the same schemas, and a source makes them anew at each load. */
const sharedValidators = new WeakCache<Validate>();

/** Throws for any mistake in the schema. `subject` begins the error, as in `Tool "search_books": the input schema`. */
export function compileSchema(schema: Schema, side: Side, subject: string): CompiledSchema {
  return isStandardSchema(schema) ? fromLibrary(schema, side, subject) : fromPlain(schema, subject);
}

function fromLibrary(schema: StandardSchemaV1, side: Side, subject: string): CompiledSchema {
  const standard = schema['~standard'];
  if (typeof standard.validate !== 'function') {
    const advice =
      standard.vendor === 'effect'
        ? 'Pass it through Schema.toStandardSchemaV1() too'
        : 'Pass a Standard Schema';
    throw new Error(
      `${subject} has no validate function, so no value could be checked. ${advice}, or pass a plain JSON Schema.`,
    );
  }
  const json = generateJson(schema, side, subject);
  return { json, vendor: standard.vendor, validator: () => libraryValidator(schema) };
}

function libraryValidator(schema: StandardSchemaV1): Validate {
  if (isZodNode(schema)) return zodValidator(schema, lossesAfterPreprocessing);
  const standard = schema['~standard'];
  if (standard.vendor !== 'effect') return (value) => standard.validate(value);
  // Effect reports a refinement that throws as an issue with no path, whose message is the stack. No client may see that.
  return (value) =>
    andThen(standard.validate(value), (verdict) => {
      const defect = verdict.issues?.find(({ path }) => !path);
      if (defect) throw new Error(defect.message);
      return verdict;
    });
}

function fromPlain(schema: Schema, subject: string): CompiledSchema {
  const refinements: Refinement[] = [];
  const checked = inCurrentDialect(
    JSON.parse(plainText(schema, subject, refinements)) as JsonObject,
    subject,
  );
  const json = refinements.length > 0 ? withoutRefinements(checked) : checked;
  const compile = (): Validate => compilePlain(checked, subject, refinements);
  const validator = (): Validate =>
    refinements.length > 0 ? compile() : sharedValidators.get(JSON.stringify(checked), compile);
  if (isOrdinary(checked)) return { json, validator };
  assertValid(checked, subject);
  const compiled = validator();
  return { json, validator: () => compiled };
}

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
  const seen = new Set<unknown>();
  const inspect = (holder: object, above: readonly unknown[]): void => {
    for (const [key, value] of Object.entries(holder) as [string, unknown][]) {
      if (isZod3(value) || isLibrarySchema(value)) throw rawShapeError(subject, holder, key);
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
  return [schema, ...seen].some(isRefined)
    ? textWithRefinements(schema, refinements)
    : JSON.stringify(schema);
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
