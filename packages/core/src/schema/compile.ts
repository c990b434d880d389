import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { JsonObject } from '../support/json.js';
import { andThen } from '../support/maybe-promise.js';
import { WeakCache } from '../support/weak-cache.js';
import { parseInCurrentDialect } from './draft-07.js';
import { generateJson } from './generated.js';
import { compilePlain, isStandardSchema, plainText } from './plain.js';
import { zodValidatorWithLosses } from './preprocessed.js';
import { withoutRefinements, type Refinement } from './typebox.js';
import type { Schema, Side, Validate } from './types.js';
import { assertFinite, findMistake, isSureToCompile } from './validity.js';
import { isZod4 } from './zod.js';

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
  const validator = libraryValidator(schema, subject);
  return { json: generateJson(schema, side, subject), vendor: schema['~standard'].vendor, validator };
}

/** Throws at once for a schema that cannot validate. */
export function libraryValidator(schema: StandardSchemaV1, subject: string): CompiledSchema['validator'] {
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
  return () => buildValidator(schema);
}

function buildValidator(schema: StandardSchemaV1): Validate {
  if (isZod4(schema)) return zodValidatorWithLosses(schema);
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
  const text = plainText(schema, subject, refinements);
  const checked = parseInCurrentDialect(text, subject);
  const mistake = findMistake(checked);
  if (mistake) throw new Error(`${subject} is not valid JSON Schema 2020-12. Correct this: ${mistake}`);
  if (text.includes('"$ref"')) assertFinite(checked, subject);
  const json = refinements.length > 0 ? withoutRefinements(checked) : checked;
  const compile = (): Validate => compilePlain(checked, subject, refinements);
  const validator = (): Validate =>
    refinements.length > 0 ? compile() : sharedValidators.get(JSON.stringify(checked), compile);
  if (isSureToCompile(checked, text)) return { json, validator };
  const compiled = validator();
  return { json, validator: () => compiled };
}
