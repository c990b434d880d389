import type { Ajv2020, ErrorObject, Options, ValidateFunction } from 'ajv/dist/2020.js';
import { quote, type JsonObject } from '../support/json.js';
import { onFirstUse } from '../support/on-first-use.js';
import { upgradeDraft07 } from './draft-07.js';
import { isOrdinary } from './ordinary.js';
import { describeIssues } from './problems.js';
import { hasRecursion } from './references.js';
import type { Issue, Validate } from './types.js';
import { descendants, listOf, omit } from './walk.js';

/** Collecting every error can take quadratic time, so a value longer than this reports only its first. */
const MAX_EXPLAINED_LENGTH = 16_384;

let metaValidator: Ajv2020 | undefined;

/** A plain schema in 2020-12: itself, or the equivalent of a draft-07 one. */
export function inCurrentDialect(json: JsonObject, subject: string): JsonObject {
  const { $schema } = json;
  if ($schema === undefined) return json;
  const dialect = typeof $schema === 'string' && $schema.replace(/^https?:\/\/|#$/g, '');
  if (dialect === 'json-schema.org/draft/2020-12/schema') return json;
  if (dialect === 'json-schema.org/draft-07/schema') return upgradeDraft07(json);
  throw new Error(
    `${subject} is in the unsupported dialect ${quote($schema)}. Write it in JSON Schema 2020-12 or draft-07.`,
  );
}

/**
 * The validator of a 2020-12 schema. Throws at once for a mistake in the schema. Ajv takes milliseconds
 * for each schema, so one that is sure to compile does so on first use.
 */
export function plainValidator(json: JsonObject, subject: string): Validate {
  if (isOrdinary(json)) return onFirstUse(() => compilePlain(json, subject));
  assertValid(omit(json, ['$schema', '$async']), subject);
  return compilePlain(json, subject);
}

/** The validator fills in defaults on a copy, and never changes its argument. */
function compilePlain(json: JsonObject, subject: string): Validate {
  const schema = omit(json, ['$schema', '$async']);
  const useDefaults = descendants(schema).some((found) => 'default' in found.schema);
  const accepts = compile(schema, subject, { useDefaults });
  // Collecting every error follows every branch of every union, which recursion makes exponential.
  const canExplain = !hasRecursion(schema);
  let acceptsAsSent: ValidateFunction | undefined;
  let explains: ValidateFunction | undefined;

  return (sent) => {
    const value: unknown = useDefaults ? structuredClone(sent) : sent;
    if (accepts(value)) return { value };
    let { errors } = accepts;
    if (canExplain && JSON.stringify(value).length <= MAX_EXPLAINED_LENGTH) {
      explains ??= compile(schema, subject, { useDefaults, allErrors: true });
      explains(value);
      ({ errors } = explains);
    }
    // A default need not fit its own schema (`default: null` is common), which is not the sender's fault.
    if (useDefaults && (acceptsAsSent ??= compile(schema, subject, {}))(sent)) return { value };
    return { issues: (errors ?? []).map(toIssue) };
  };
}

function createAjv(options: Options): Ajv2020 {
  const { Ajv2020: Ajv } = require('ajv/dist/2020.js') as { Ajv2020: typeof Ajv2020 };
  return new Ajv({ strict: false, logger: false, ...options });
}

function assertValid(schema: JsonObject, subject: string): void {
  metaValidator ??= createAjv({});
  if (metaValidator.validateSchema(schema) === true) return;
  const problem = describeIssues((metaValidator.errors ?? []).map(toIssue));
  throw new Error(`${subject} is not valid JSON Schema 2020-12. Correct this: ${problem}`);
}

/** Each schema gets an Ajv of its own, which is cheap without meta-schemas: `$id`s cannot clash, and nothing is retained. */
function compile(schema: JsonObject, subject: string, options: Options): ValidateFunction {
  const ajv = createAjv({
    meta: false,
    validateSchema: false,
    ownProperties: true,
    multipleOfPrecision: 9,
    ...options,
  });
  (require('ajv-formats') as (ajv: Ajv2020) => void)(ajv);
  ajv.removeKeyword('id');
  try {
    return ajv.compile(schema);
  } catch (cause) {
    const { missingRef } = cause as { missingRef?: string };
    const message = missingRef
      ? `has a $ref to ${quote(missingRef)}, which is not part of it. Nothing is fetched: put that schema in $defs.`
      : `is not valid JSON Schema 2020-12. Correct this: ${String(cause)}`;
    throw new Error(`${subject} ${message}`, { cause });
  }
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
