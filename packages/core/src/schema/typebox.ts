import type { FuncKeywordDefinition, SchemaValidateFunction } from 'ajv';
import { isObject, type JsonObject } from '../support/json.js';
import { isPromise, markHandled } from '../support/maybe-promise.js';
import { listOf, mapChildren, objectOf, rewrite } from './walk.js';

// A TypeBox schema is plain JSON Schema, but for the functions of `Type.Refine`, which its type `TRefine`
// has under `~refine` and JSON leaves out.

/** Stands in the JSON that is validated, but not in what is published, and holds indexes of refinements. */
const KEYWORD = 'x-refinements';

export interface Refinement {
  check(value: unknown): boolean;
  error(value: unknown): string;
}

/** TypeBox 1.0 and early versions of 1.1 have a fixed message, and one of two other names for the check. */
type TypeBoxRefinement =
  Refinement | ({ message: string } & Partial<Record<'refine' | 'callback', Refinement['check']>>);

function toRefinement(given: TypeBoxRefinement): Refinement {
  return 'check' in given ? given : { check: (given.refine ?? given.callback)!, error: () => given.message };
}

function isRefined(value: unknown): value is JsonObject & { '~refine': TypeBoxRefinement[] } {
  return isObject(value) && Array.isArray(value['~refine']);
}

/** A member of a schema as it is written to JSON. Each refinement becomes its index in `found`, to which it is added. */
export function withRefinementIndexes(key: string, value: unknown, found: Refinement[]): unknown {
  if (key === '~refine') return undefined;
  if (!isRefined(value)) return value;
  return { ...value, [KEYWORD]: value['~refine'].map((each) => found.push(toRefinement(each)) - 1) };
}

export function withoutRefinements(json: JsonObject): JsonObject {
  return rewrite(json, ({ [KEYWORD]: _indexes, ...schema }) => schema);
}

export function isTypeBox(schema: object): boolean {
  return '~kind' in schema || Symbol.for('TypeBox.Kind') in schema;
}

/** TypeBox lists a field with a default as required. Validation fills such a field in, except within a union. */
export function withOptionalDefaults(json: JsonObject): JsonObject {
  const { required, ...schema } = mapChildren(json, (child, { keyword }) =>
    ['properties', 'items', 'allOf'].includes(keyword) ? withOptionalDefaults(child) : child,
  );
  const properties = objectOf(schema.properties);
  const needed = listOf(required).filter((name) => !('default' in objectOf(properties[name as string])));
  return needed.length > 0 ? { ...schema, required: needed } : schema;
}

/** Runs after a schema's other keywords, so a refinement sees only values of its type. */
export function refinementKeyword(refinements: readonly Refinement[]): FuncKeywordDefinition {
  const validate: SchemaValidateFunction = (indexes: number[], value: unknown) => {
    const failed = indexes.map((index) => refinements[index]).find((each) => each && !holds(each, value));
    if (failed) validate.errors = [{ message: failed.error(value), params: {} }];
    return !failed;
  };
  return { keyword: KEYWORD, post: true, validate };
}

/** A promise would count as a pass, whatever it went on to say. */
function holds(refinement: Refinement, value: unknown): boolean {
  const answer = markHandled(refinement.check(value));
  if (!isPromise(answer)) return answer;
  throw new Error(
    'A TypeBox refinement returned a promise, which TypeBox cannot wait for. Make that check in the handler.',
  );
}
