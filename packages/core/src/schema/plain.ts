import type { Ajv2020, Options, ValidateFunction } from 'ajv/dist/2020.js';
import { countValues } from '../support/count-values.js';
import { copyJson, quote, type JsonObject } from '../support/json.js';
import { createAjv, createCompiler, toIssue } from './ajv.js';
import { isNullableUsable, isPattern } from './ordinary.js';
import { describeIssues } from './problems.js';
import { hasRecursion } from './references.js';
import { refinementKeyword, type Refinement } from './typebox.js';
import type { Validate } from './types.js';
import { descendants, fieldName, objectOf, omit } from './walk.js';

/** Listing every issue takes much time and memory, so with more values than this a check stops at the first. */
export const FEW_VALUES = 1000;

let metaValidator: Ajv2020 | undefined;

export function assertValid(json: JsonObject, subject: string): void {
  metaValidator ??= createAjv({});
  const problem =
    metaValidator.validateSchema(omit(json, ['$schema', '$async'])) === true
      ? findUncompilable(json)
      : describeIssues((metaValidator.errors ?? []).map(toIssue));
  if (problem === undefined) return;
  throw new Error(`${subject} is not valid JSON Schema 2020-12. Correct this: ${problem}`);
}

/** The mistakes that the meta-schema allows, and for which Ajv's own error names no field. */
function findUncompilable(json: JsonObject): string | undefined {
  for (const { schema, steps } of descendants(json)) {
    const [first] = steps;
    const name = fieldName(steps) || (first?.key === undefined ? '(root)' : `${first.keyword}.${first.key}`);
    if ('nullable' in schema && !isNullableUsable(schema.nullable, schema)) {
      return `"${name}" has a "nullable" without a "type" that it fits. Write anyOf: [..., { type: 'null' }] instead.`;
    }
    const patterns = [schema.pattern ?? '', ...Object.keys(objectOf(schema.patternProperties))];
    const pattern = patterns.find((each) => !isPattern(each));
    if (pattern !== undefined) {
      return `"${name}" has the pattern ${quote(pattern)}, which is no regular expression with the flag u.`;
    }
    if (Array.isArray(schema.enum) && schema.enum.length === 0) return `"${name}" has an empty "enum".`;
  }
  return undefined;
}

/** Compiles a 2020-12 schema. The validator fills in defaults on a copy. */
export function compilePlain(
  json: JsonObject,
  subject: string,
  refinements: readonly Refinement[],
): Validate {
  const keywords = refinements.length > 0 ? [refinementKeyword(refinements)] : [];
  const useDefaults = hasDefaults(json);
  const accepts = compileAjv(json, subject, { keywords, useDefaults });
  // Collecting every error follows every branch of every union, which recursion makes exponential.
  // It would also give a refinement values of the wrong type.
  const canExplain = !hasRecursion(json) && refinements.length === 0;
  let asSent: ValidateFunction | undefined;
  let explains: ValidateFunction | undefined;

  // A default need not fit its own schema (`default: null` is common), which is not the sender's fault.
  const fitsAsSent = (sent: unknown): boolean =>
    useDefaults && (asSent ??= compileAjv(json, subject, { keywords }))(sent);

  return (sent) => {
    const value: unknown = useDefaults ? copyJson(sent) : sent;
    if (accepts(value)) return { value };
    let { errors } = accepts;
    if (canExplain && countValues(value) <= FEW_VALUES) {
      explains ??= compileAjv(json, subject, { useDefaults, allErrors: true });
      explains(value);
      ({ errors } = explains);
    }
    return fitsAsSent(sent) ? { value } : { issues: (errors ?? []).map(toIssue) };
  };
}

export function hasDefaults(json: JsonObject): boolean {
  return descendants(json).some(({ schema }) => 'default' in schema);
}

export function compileAjv(json: JsonObject, subject: string, options: Options): ValidateFunction {
  try {
    return createCompiler(options).compile(omit(json, ['$schema', '$async']));
  } catch (cause) {
    const { missingRef } = cause as { missingRef?: string };
    const message = missingRef
      ? `has a $ref to ${quote(missingRef)}, which is not part of it. Nothing is fetched: put that schema in $defs.`
      : `is not valid JSON Schema 2020-12. Correct this: ${String(cause)}`;
    throw new Error(`${subject} ${message}`, { cause });
  }
}
