import { isObject, isStringArray, quote, type JsonObject } from '../support/json.js';
import { resolverFor } from './references.js';
import { allowsType, descendants, forEachChild, IN_PLACE, objectOf, stepsTo } from './walk.js';

// Ajv takes milliseconds to compile a schema and its errors name no field, so mistakes are found here.

type Test = (value: unknown, schema: JsonObject) => boolean;

/** A validator visits every subschema that applies to a value, and unions of shared unions double them at each level. */
const MAX_SUBSCHEMAS_PER_VALUE = 10_000;

const TYPES: readonly unknown[] = ['null', 'boolean', 'object', 'array', 'number', 'string', 'integer'];

/** Keywords whose mistakes only Ajv can find. It looks for identifiers even inside unknown keywords. */
const RARE_KEYWORD =
  /"(?:\$(?:id|anchor|dynamic\w+|recursive\w+|vocabulary|async)|format(?:Exclusive)?M(?:in|ax)imum)":/;
const SIMPLE_ID = /^(?:https?:\/\/)?[\w./-]+$/;
const SIMPLE_POINTER = /^#(?:\/[\w$.~-]+)*$/;

const isString = (value: unknown): boolean => typeof value === 'string';
const isType = (value: unknown): boolean => TYPES.includes(value);
const isSchema = (value: unknown): boolean => isObject(value) || typeof value === 'boolean';
const isCount = (value: unknown): boolean => Number.isInteger(value) && (value as number) >= 0;
const isFilled = (value: unknown): value is unknown[] => Array.isArray(value) && value.length > 0;
const isNames = (value: unknown): boolean => isStringArray(value) && new Set(value).size === value.length;
const mapOf = (test: (member: unknown) => boolean) => (value: unknown) =>
  isObject(value) && Object.values(value).every(test);

function isPattern(value: unknown): boolean {
  try {
    return typeof value === 'string' && Boolean(new RegExp(value, 'u'));
  } catch {
    return false;
  }
}

/** Keywords, what their value must be, and the test of that. */
// prettier-ignore
const RULES: readonly [keywords: string, expected: string, test: Test][] = [
  ['title description format contentEncoding contentMediaType $comment $schema $ref $id $anchor', 'a string', isString],
  ['uniqueItems deprecated readOnly writeOnly', 'true or false', (value) => typeof value === 'boolean'],
  ['minimum maximum exclusiveMinimum exclusiveMaximum', 'a number', (value) => typeof value === 'number'],
  ['multipleOf', 'a number above 0', (value) => typeof value === 'number' && value > 0],
  ['minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties', 'a count', isCount],
  ['type', `one of ${TYPES.join(', ')}, or an array of those`,
    (value) => isType(value) || (isFilled(value) && isNames(value) && value.every(isType))],
  ['enum', 'an array that is not empty', isFilled],
  ['examples', 'an array', Array.isArray],
  ['required', 'an array of distinct names', isNames],
  ['pattern', 'a regular expression that is valid with the flag u', isPattern],
  ['not if then else items contains propertyNames contentSchema', 'a schema', isSchema],
  ['additionalProperties unevaluatedProperties unevaluatedItems', 'a schema', isSchema],
  ['allOf anyOf oneOf prefixItems', 'an array of schemas', (value) => isFilled(value) && value.every(isSchema)],
  ['properties dependentSchemas $defs definitions', 'an object of schemas', mapOf(isSchema)],
  ['dependentRequired', 'an object of arrays of names', mapOf(isNames)],
  ['dependencies', 'an object of schemas or arrays of names', mapOf((each) => isSchema(each) || isNames(each))],
  ['patternProperties', 'an object of schemas whose keys are regular expressions with the flag u',
    (value) => mapOf(isSchema)(value) && Object.keys(value as object).every(isPattern)],
  ['nullable', `beside a "type" that it fits. Write anyOf: [..., { type: 'null' }] instead`,
    (value, schema) => 'type' in schema && (value === true || (value === false && !allowsType(schema, 'null')))],
];

const RULE_OF = new Map(
  RULES.flatMap(([keywords, expected, test]) =>
    keywords.split(' ').map((keyword) => [keyword, { expected, test }]),
  ),
);

/** Describes the first keyword of a 2020-12 schema whose value is wrong. */
export function findMistake(root: JsonObject): string | undefined {
  for (const found of descendants(root)) {
    const { schema } = found;
    for (const keyword in schema) {
      const rule = RULE_OF.get(keyword);
      if (!rule || rule.test(schema[keyword], schema)) continue;
      const path = [...stepsTo(found).flatMap((step) => [step.keyword, step.key ?? []].flat()), keyword];
      // Of an object of many fields, only the wrong one is shown.
      const members = Object.entries(objectOf(schema[keyword])).map(([key, member]) => ({ [key]: member }));
      const shown = members.find((member) => !rule.test(member, schema)) ?? schema[keyword];
      return `${path.join('.')} is ${quote(shown)}, but must be ${rule.expected}.`;
    }
  }
  return undefined;
}

/** Whether a schema without a mistake is sure to compile, so that compiling can wait for its first use. `text` is its JSON. */
export function isSureToCompile(root: JsonObject, text: string): boolean {
  const { $id = 'root' } = root as { $id?: string };
  if (!SIMPLE_ID.test($id) || RARE_KEYWORD.test(text.replace(`"$id":"${$id}"`, ''))) return false;
  if (!text.includes('"$ref"')) return true;
  const schemas = new Set(descendants(root).map(({ schema }) => schema));
  const resolve = resolverFor(root);
  return [...schemas].every(
    (schema) =>
      !('$ref' in schema) || (SIMPLE_POINTER.test(schema.$ref as string) && schemas.has(resolve(schema)!)),
  );
}

/** Throws for references that would keep a validator busy with one value for ever, or nearly. */
export function assertFinite(root: JsonObject, subject: string): void {
  const resolve = resolverFor(root);
  const reached = new Set([root]);
  const counts = new Map<JsonObject, number>();

  function countApplied(schema: JsonObject, ref: unknown): number {
    if (counts.has(schema)) return counts.get(schema)!;
    // What a subschema finds if it leads back here.
    counts.set(schema, Infinity);
    const target = resolve(schema);
    let count = 1 + (target ? countApplied(target, schema.$ref) : 0);
    forEachChild(schema, (child, { keyword }) => {
      if (IN_PLACE.has(keyword)) count += countApplied(child, ref);
      else if (keyword !== '$defs' && keyword !== 'definitions') reached.add(child);
    });
    if (count > MAX_SUBSCHEMAS_PER_VALUE) {
      const fault = count === Infinity ? 'itself' : `over ${MAX_SUBSCHEMAS_PER_VALUE} subschemas`;
      throw new Error(
        `${subject} applies ${fault} to one value at ${quote(schema.$ref ?? ref)}, so no check of it would end. ` +
          'List the options of a union directly, and not through other unions.',
      );
    }
    counts.set(schema, count);
    return count;
  }
  for (const schema of reached) countApplied(schema, '#');
}
