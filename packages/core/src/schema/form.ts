import { createCache, type LRUCache } from '../support/lru-cache.js';
import { isObject, type JsonObject } from '../support/json.js';
import type { MaybePromise } from '../support/maybe-promise.js';
import { onFirstUse } from '../support/on-first-use.js';
import { checkerFor } from './checker.js';
import { compileSchema } from './compile.js';
import { isField, toField } from './form-fields.js';
import { flattenRoot } from './object-root.js';
import { isStandardSchema, plainText } from './plain.js';
import type { Refinement } from './typebox.js';
import type { Checked, Schema, Sender } from './types.js';
import { listOf, mapValues, objectOf } from './walk.js';

/** The form of one question to the user. */
export interface FormSchema {
  /** The `requestedSchema`. Equal schemas give equal text, so it can go into a question's digest. */
  readonly json: JsonObject;
  check(content: JsonObject, sender?: Sender): MaybePromise<Checked>;
}

const SUBJECT = "ctx.elicit: the form's schema";

const byIdentity = new WeakMap<object, FormSchema>();

/** A plain schema is often written inline, and is then a new object in each round. */
let byText: LRUCache<string, FormSchema> | undefined;

/** Throws for a schema that a form cannot show, naming the field. */
export function prepareForm(schema: Schema): FormSchema {
  if (isStandardSchema(schema)) {
    const form = byIdentity.get(schema) ?? buildForm(schema);
    byIdentity.set(schema, form);
    return form;
  }
  byText ??= createCache({ max: 256, maxSize: 2 ** 20, sizeCalculation: (_form, text) => text.length });
  const refinements: Refinement[] = [];
  const text = plainText(schema, SUBJECT, refinements);
  // Equal text does not mean equal functions.
  if (refinements.length > 0) return buildForm(schema);
  const form = byText.get(text) ?? buildForm(schema);
  byText.set(text, form);
  return form;
}

function buildForm(schema: Schema): FormSchema {
  const compiled = compileSchema(schema, 'input', SUBJECT);
  const { json, vendor } = compiled;
  const check = onFirstUse(() => checkerFor(compiled));
  return {
    json: vendor ? generatedForm(json) : plainForm(json),
    check: (content, sender) => check(content, { lenientArguments: false, ignoreArguments: 'all' }, sender),
  };
}

function generatedForm(json: JsonObject): JsonObject {
  const isIntersection = Array.isArray(json.allOf) && json.allOf.every(listsFields);
  const root = isIntersection ? flattenRoot(json) : json;
  const properties = mapValues(
    fieldsOf(root),
    (field, name) => toField(objectOf(field)) ?? refuseField(name),
  );
  const required = listOf(root.required);
  return { type: 'object', properties, ...(required.length > 0 && { required }) };
}

function plainForm(json: JsonObject): JsonObject {
  for (const [name, field] of Object.entries(fieldsOf(json))) {
    if (!isField(objectOf(field))) refuseField(name);
  }
  return json;
}

function listsFields(schema: unknown): boolean {
  return isObject(schema) && schema.type === 'object' && isObject(schema.properties);
}

function fieldsOf(root: JsonObject): JsonObject {
  if (listsFields(root)) return objectOf(root.properties);
  throw new Error(
    `${SUBJECT} must be one object that lists its fields. ` +
      `Use z.object({ name: ... }), or { type: 'object', properties: { name: ... } }.`,
  );
}

function refuseField(name: string): never {
  throw new Error(
    `${SUBJECT} has the field "${name}", which a form cannot show. Use a string (format: email, uri, date or ` +
      'date-time), a number, an integer, a boolean, a choice of strings ("enum", or "oneOf" with titles) or an ' +
      'array of such choices ("enum", or "anyOf" with titles), with one "type" and any default of that type.',
  );
}
