import type { Ajv2020, ErrorObject, KeywordDefinition, Options, ValidateFunction } from 'ajv/dist/2020.js';
import { digest } from '../support/digest.js';
import { quote, type JsonObject } from '../support/json.js';
import type { Issue } from './types.js';
import { listOf, omit } from './walk.js';

/** Ajv's own compares every pair of objects, which takes seconds for 100 kB. */
const UNIQUE_ITEMS: KeywordDefinition = {
  keyword: 'uniqueItems',
  type: 'array',
  schemaType: 'boolean',
  errors: false,
  error: { message: 'must NOT have duplicate items' },
  validate: (isRequired: boolean, items: unknown[]) =>
    !isRequired || items.length < 2 || new Set(items.map(digest)).size === items.length,
};

/** Gives the issues of a value, or `undefined` if it has none. */
export type FindIssues = (value: unknown) => Issue[] | undefined;

/** Compiles a 2020-12 schema. Unless `options` say otherwise, its check stops at the first issue. */
export function compileAjv(json: JsonObject, subject: string, options: Options = {}): FindIssues {
  let accepts: ValidateFunction;
  try {
    accepts = createAjv(options).compile(omit(json, ['$schema', '$async']));
  } catch (cause) {
    const { missingRef } = cause as { missingRef?: string };
    const message = missingRef
      ? `has a $ref to ${quote(missingRef)}, which is not part of it. Nothing is fetched: put that schema in $defs.`
      : `is not valid JSON Schema 2020-12. Correct this: ${String(cause)}`;
    throw new Error(`${subject} ${message}`, { cause });
  }
  return (value) => (accepts(value) ? undefined : withEnums(accepts.errors!).map(toIssue));
}

/** TypeBox writes a choice as a union of constants, for each of which Ajv would say that the value must be it. */
function withEnums(errors: readonly ErrorObject[]): ErrorObject[] {
  const merged: ErrorObject[] = [];
  for (const error of errors) {
    const options = error.keyword === 'anyOf' || error.keyword === 'oneOf' ? optionsOf(error, merged) : [];
    const allowedValues = options.length > 0 ? constantsOf(options) : undefined;
    if (allowedValues)
      merged.splice(-options.length, Infinity, { ...error, keyword: 'enum', params: { allowedValues } });
    else merged.push(error);
  }
  return merged;
}

/** Ajv lists the errors of a union's options just before the union's own. */
function optionsOf(
  { instancePath, schemaPath }: ErrorObject,
  earlier: readonly ErrorObject[],
): ErrorObject[] {
  const isOption = (each: ErrorObject): boolean =>
    each.instancePath === instancePath && each.schemaPath.startsWith(`${schemaPath}/`);
  return earlier.slice(earlier.findLastIndex((each) => !isOption(each)) + 1);
}

/** The values that the options allow, if each of them is a constant. */
function constantsOf(options: readonly ErrorObject[]): unknown[] | undefined {
  const branchOf = ({ schemaPath }: ErrorObject): string => schemaPath.replace(/\/\w+$/, '');
  const constants = options.filter(({ keyword }) => keyword === 'const');
  const branches = new Set(constants.map(branchOf));
  if (!options.every((each) => branches.has(branchOf(each)))) return undefined;
  return constants.map(({ params }): unknown => params.allowedValue);
}

/**
 * An Ajv for one schema, which is cheap without meta-schemas: `$id`s cannot clash, and nothing is retained.
 * It is loaded here, so a server that has no use for it never pays for it.
 */
function createAjv(options: Options): Ajv2020 {
  const { Ajv2020: Ajv } = require('ajv/dist/2020.js') as { Ajv2020: typeof Ajv2020 };
  const ajv = new Ajv({
    strict: false,
    logger: false,
    meta: false,
    validateSchema: false,
    ownProperties: true,
    multipleOfPrecision: 9,
    ...options,
  });
  (require('ajv-formats') as (ajv: Ajv2020) => void)(ajv);
  return ajv.removeKeyword('id').removeKeyword('uniqueItems').addKeyword(UNIQUE_ITEMS);
}

function toIssue({ instancePath, keyword, params, message = 'is not valid' }: ErrorObject): Issue {
  const path = instancePath
    .split('/')
    .slice(1)
    .map((key) =>
      /^(0|[1-9]\d{0,8})$/.test(key) ? Number(key) : key.replaceAll('~1', '/').replaceAll('~0', '~'),
    );
  const unexpected: unknown = params.additionalProperty ?? params.unevaluatedProperty;
  if (typeof unexpected === 'string') return { path: [...path, unexpected], message: 'is not a known field' };
  if (keyword === 'required')
    return { path: [...path, String(params.missingProperty)], message: 'is required' };
  if (keyword === 'const') return { path, message: `must be ${quote(params.allowedValue)}` };
  if (keyword === 'enum') {
    return { path, message: `must be one of ${listOf(params.allowedValues).map(quote).join(', ')}` };
  }
  return { path, message };
}
