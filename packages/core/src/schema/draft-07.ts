import { isObject, quote, type JsonObject } from '../support/json.js';
import { NAMED_SCHEMAS, objectOf, omit, rewrite } from './walk.js';

/** These mean nothing in draft-07, and would begin to in 2020-12. */
const LATER_KEYWORDS = [
  'prefixItems',
  'unevaluatedItems',
  'unevaluatedProperties',
  'dependentRequired',
  'dependentSchemas',
  'minContains',
  'maxContains',
];

/** Draft-07 ignores what stands beside a `$ref`. These assert nothing, so they can stay. */
const KEPT_BESIDE_REF = /^(\$ref|\$defs|\$comment|title|description|default|examples|x-.*)$/;

const RENAMED = new Map([
  ['definitions', '$defs'],
  ['additionalItems', 'items'],
  ['dependencies', 'dependentSchemas'],
]);

const BOUNDS = Object.entries({ exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' });

/** Parses a plain schema as one in 2020-12: itself, or the equivalent of a draft-07 one. */
export function parseInCurrentDialect(text: string, subject: string): JsonObject {
  const json = JSON.parse(text) as JsonObject;
  const { $schema } = json;
  // TypeBox names no dialect, and writes a tuple as draft-07 does.
  if ($schema === undefined) return text.includes('"items":[') ? rewrite(json, upgradeKeywords) : json;
  const dialect = typeof $schema === 'string' && $schema.replace(/^https?:\/\/|#$/g, '');
  if (dialect === 'json-schema.org/draft/2020-12/schema') return json;
  if (dialect === 'json-schema.org/draft-07/schema') return upgradeDraft07(json);
  throw new Error(
    `${subject} is in the unsupported dialect ${quote($schema)}. Write it in JSON Schema 2020-12 or draft-07.`,
  );
}

/** Rewrites one level of a schema in 2020-12, as far as its keywords can only be of an older draft. */
export function upgradeKeywords(original: JsonObject): JsonObject {
  const { dependencies, additionalItems, ...schema } = original;
  if (Array.isArray(schema.items)) {
    if (schema.items.length > 0) schema.prefixItems = schema.items;
    schema.items = additionalItems ?? {};
  }
  for (const [name, dependency] of Object.entries(objectOf(dependencies))) {
    const keyword = Array.isArray(dependency) ? 'dependentRequired' : 'dependentSchemas';
    schema[keyword] = { ...objectOf(schema[keyword]), [name]: dependency };
  }
  for (const [exclusive, bound] of BOUNDS) {
    if (schema[exclusive] !== true || !(bound in schema)) continue;
    schema[exclusive] = schema[bound];
    delete schema[bound];
  }
  return schema;
}

/** Rewrites a draft-07 schema so that it means the same in 2020-12. */
function upgradeDraft07(json: JsonObject): JsonObject {
  return rewrite(json, (original) => {
    const { definitions, ...schema } = omit(original, ['$schema', ...LATER_KEYWORDS]);
    if (isObject(definitions)) schema.$defs = { ...objectOf(schema.$defs), ...definitions };
    if (typeof schema.$ref === 'string') {
      const kept = Object.entries(schema).filter(([keyword]) => KEPT_BESIDE_REF.test(keyword));
      return { ...Object.fromEntries(kept), $ref: upgradePointer(schema.$ref) };
    }
    if (typeof schema.$id === 'string' && /^#./.test(schema.$id)) {
      schema.$anchor = schema.$id.slice(1);
      delete schema.$id;
    }
    return upgradeKeywords(schema);
  });
}

function upgradePointer(ref: string): string {
  const [document, pointer] = ref.split('#/');
  if (pointer === undefined) return ref;
  let isName = false;
  const segments = pointer.split('/').map((segment, index, all) => {
    const isKeyword = !isName;
    isName = isKeyword && NAMED_SCHEMAS.has(segment);
    if (!isKeyword) return segment;
    if (segment === 'items' && /^\d+$/.test(all[index + 1] ?? '')) return 'prefixItems';
    return RENAMED.get(segment) ?? segment;
  });
  return `${document}#/${segments.join('/')}`;
}
