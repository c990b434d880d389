import { hash } from 'node:crypto';
import type { Ajv2020, ErrorObject, KeywordDefinition, Options } from 'ajv/dist/2020.js';
import { quote } from '../support/json.js';
import type { Issue } from './types.js';
import { listOf } from './walk.js';

/** A longer text is replaced by its hash. */
const MAX_CANONICAL_LENGTH = 128;

/** Ajv is loaded here, so a server that has no use for it never pays for it. */
export function createAjv(options: Options): Ajv2020 {
  const { Ajv2020: Ajv } = require('ajv/dist/2020.js') as { Ajv2020: typeof Ajv2020 };
  return new Ajv({ strict: false, logger: false, ...options });
}

/** An Ajv for one schema, which is cheap without meta-schemas: `$id`s cannot clash, and nothing is retained. */
export function createCompiler(options: Options): Ajv2020 {
  const ajv = createAjv({
    meta: false,
    validateSchema: false,
    ownProperties: true,
    multipleOfPrecision: 9,
    ...options,
  });
  (require('ajv-formats') as (ajv: Ajv2020) => void)(ajv);
  return ajv.removeKeyword('id').removeKeyword('uniqueItems').addKeyword(uniqueItemsKeyword());
}

/** Ajv's own compares every pair of objects, which takes seconds for 100 kB. */
function uniqueItemsKeyword(): KeywordDefinition {
  // In a recursive schema, each level would otherwise read all that is below it again.
  const hashes = new WeakMap<object, string>();
  return {
    keyword: 'uniqueItems',
    type: 'array',
    schemaType: 'boolean',
    errors: false,
    error: { message: 'must NOT have duplicate items' },
    validate(isRequired: boolean, items: unknown[]) {
      if (!isRequired || items.length < 2) return true;
      const seen = new Set<string>();
      return items.every((item, index) => seen.add(canonicalText(item, hashes)).size > index);
    },
  };
}

/** Equal JSON values have the same text, whatever the order of their keys. */
function canonicalText(value: unknown, hashes: WeakMap<object, string>): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  const known = hashes.get(value);
  if (known) return known;
  const memberText = (key: string): string =>
    `${JSON.stringify(key)}:${canonicalText(Reflect.get(value, key), hashes)}`;
  const text = Array.isArray(value)
    ? `[${value.map((item) => canonicalText(item, hashes)).join()}]`
    : `{${Object.keys(value).toSorted().map(memberText).join()}}`;
  if (text.length <= MAX_CANONICAL_LENGTH) return text;
  const short = `#${hash('sha256', text, 'base64')}`;
  hashes.set(value, short);
  return short;
}

export function toIssue({ instancePath, keyword, params, message = 'is not valid' }: ErrorObject): Issue {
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
