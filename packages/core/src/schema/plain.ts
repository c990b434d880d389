import type { Ajv2020, Options, ValidateFunction } from 'ajv/dist/2020.js';
import { copyJson, quote, type JsonObject } from '../support/json.js';
import { createAjv, createCompiler, toIssue } from './ajv.js';
import { upgradeDraft07, upgradeTuples } from './draft-07.js';
import { describeIssues } from './problems.js';
import { hasRecursion } from './references.js';
import { refinementKeyword, type Refinement } from './typebox.js';
import type { Validate } from './types.js';
import { descendants, omit } from './walk.js';

/** Collecting every error can take quadratic time, so a value longer than this reports only its first. */
const MAX_EXPLAINED_LENGTH = 16_384;

let metaValidator: Ajv2020 | undefined;

/** A plain schema in 2020-12: itself, or the equivalent of a draft-07 one. */
export function inCurrentDialect(json: JsonObject, subject: string): JsonObject {
  const { $schema } = json;
  if ($schema === undefined) return upgradeTuples(json);
  const dialect = typeof $schema === 'string' && $schema.replace(/^https?:\/\/|#$/g, '');
  if (dialect === 'json-schema.org/draft/2020-12/schema') return json;
  if (dialect === 'json-schema.org/draft-07/schema') return upgradeDraft07(json);
  throw new Error(
    `${subject} is in the unsupported dialect ${quote($schema)}. Write it in JSON Schema 2020-12 or draft-07.`,
  );
}

export function assertValid(json: JsonObject, subject: string): void {
  metaValidator ??= createAjv({});
  if (metaValidator.validateSchema(omit(json, ['$schema', '$async'])) === true) return;
  const problem = describeIssues((metaValidator.errors ?? []).map(toIssue));
  throw new Error(`${subject} is not valid JSON Schema 2020-12. Correct this: ${problem}`);
}

/** Compiles a 2020-12 schema. The validator fills in defaults on a copy, or in place for a large value. */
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

  return (sent, isLarge) => {
    const didFit = isLarge ? fitsAsSent(sent) : undefined;
    const value: unknown = useDefaults && !isLarge ? copyJson(sent) : sent;
    if (accepts(value)) return { value };
    let { errors } = accepts;
    if (canExplain && !isLarge && JSON.stringify(value).length <= MAX_EXPLAINED_LENGTH) {
      explains ??= compileAjv(json, subject, { useDefaults, allErrors: true });
      explains(value);
      ({ errors } = explains);
    }
    return (didFit ?? fitsAsSent(sent)) ? { value } : { issues: (errors ?? []).map(toIssue) };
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
