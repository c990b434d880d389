import { isObject, type JsonObject } from '../support/json.js';
import { dropConstraints, halveMinLength } from './loosen.js';
import { listOf } from './walk.js';
import { isZodNode, type ZodNode } from './zod-nodes.js';

/** Corrects, in place, what zod says of one node's output where the values that it gives differ. */
export function reviewZodOutput(node: ZodNode, json: JsonObject): void {
  const { def } = node._zod;
  const checks = [node, ...(def.checks ?? [])].filter((each) => each._zod.def.check);
  // What was checked before `.trim()` and its like need not hold after it. `z.url()` trims too.
  const rewrites = checks.map(({ _zod }) => _zod.def.check === 'overwrite' || _zod.def.format === 'url');
  if (rewrites.includes(false) && rewrites.indexOf(false) < rewrites.lastIndexOf(true)) {
    dropConstraints(json);
    // The checks may be those of a named schema that this one was made from.
    if ('$ref' in json && (def.type === 'string' || def.type === 'number')) {
      Object.assign(json, { $ref: undefined, type: def.type });
    }
  }

  const minimum = checks.findLast(
    ({ _zod }) => _zod.def.check === 'min_length' || _zod.def.check === 'length_equals',
  );
  if (minimum && def.type === 'string' && countsCodeUnits(minimum)) halveMinLength(json);

  // JSON writes `undefined` as `null` in an array.
  const orNull = (item: unknown, schema: unknown): unknown =>
    isZodNode(item) && item._zod.optout ? { anyOf: [schema, { type: 'null' }] } : schema;
  if (isObject(json.items)) json.items = orNull(def.element ?? def.rest, json.items);
  if (Array.isArray(json.prefixItems)) {
    json.prefixItems = json.prefixItems.map((schema, index) => orNull(listOf(def.items)[index], schema));
  }
  if (isZodNode(def.valueType) && def.valueType._zod.optout) delete json.required;
}

/** Earlier versions of zod count an emoji as two characters, and JSON Schema counts it as one. */
function countsCodeUnits({ _zod: { def, check } }: ZodNode): boolean {
  const length = Math.min(Number(def.minimum ?? def.length), 1024);
  const payload = { value: length > 1 ? `😀${'a'.repeat(length - 2)}` : '', issues: [] };
  check(payload);
  return payload.issues.length === 0;
}
