import { isObject, quote, type JsonObject } from '../support/json.js';
import { schemasAt, waysFor, type Alternative, type Expand } from './alternatives.js';
import type { Issue } from './types.js';
import { allowsType, declaredSchemas, descendants, listOf, objectOf } from './walk.js';

// A schema can accept arguments and still lose what their sender meant: it drops a misspelt key, or
// takes an integer that JSON has rounded. The call would then run with other values than were sent.

/** Marks a generated schema whose value the app rewrites first, so that it may read any key. */
export const PREPROCESSED = 'x-preprocessed';

const MAX_LOSSES = 8;
const ROUNDED =
  'is beyond 2^53, so JSON may have rounded it. Such an integer must be a string, in the call and in the schema';

function fold(name: string): string {
  return name.replace(/[_-]/g, '').toLowerCase();
}

function isUnsafe(value: unknown): boolean {
  return typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;
}

/** One quick pass over every call's arguments, which tells whether `findLosses` has to look at them. */
export class Survey {
  /** Whether the value last measured holds a key or a number that may be a loss. */
  isSuspect = false;
  /** The length of all its strings together. */
  textLength = 0;
  readonly #foldedNames = new Set<string>();
  /** The names of fields that are spelt in only one way throughout the schema. */
  readonly #clearNames: Set<string>;

  constructor(root: JsonObject) {
    const names = descendants(root).flatMap(({ schema }) => Object.keys(objectOf(schema.properties)));
    const ambiguous = new Set<string>();
    for (const name of new Set(names)) {
      if (this.#foldedNames.has(fold(name))) ambiguous.add(fold(name));
      this.#foldedNames.add(fold(name));
    }
    this.#clearNames = new Set(names.filter((name) => !ambiguous.has(fold(name))));
  }

  /** Gives the number of values that `args` is made of. */
  measure(args: unknown): number {
    this.isSuspect = false;
    this.textLength = 0;
    return this.#visit(args);
  }

  #visit(value: unknown): number {
    let size = 1;
    if (typeof value === 'string') this.textLength += value.length;
    else if (typeof value !== 'object' || value === null) this.isSuspect ||= isUnsafe(value);
    else if (Array.isArray(value)) for (const item of value) size += this.#visit(item);
    else {
      for (const key in value) {
        this.isSuspect ||= !this.#clearNames.has(key) && this.#foldedNames.has(fold(key));
        size += this.#visit((value as JsonObject)[key]);
      }
    }
    return size;
  }
}

/** An issue for each of the first few things that would be lost. A key that `parsedArgs` still has is not. */
export function findLosses(args: unknown, parsedArgs: unknown, root: JsonObject, expand: Expand): Issue[] {
  const losses: Issue[] = [];
  const path: PropertyKey[] = [];

  const visit = (sent: unknown, parsed: unknown, alternatives: readonly Alternative[]): void => {
    // A field of another branch of a union does not keep this branch from dropping the key.
    const ways = waysFor(sent, alternatives);
    if (ways.length === 0 || ways.some((way) => way.some((schema) => PREPROCESSED in schema))) return;
    if (typeof sent === 'number') {
      if (ways.every(asksForInteger)) losses.push({ path: [...path], message: ROUNDED });
      return;
    }
    const members = sent as Record<PropertyKey, unknown>;
    const kept = (typeof parsed === 'object' && parsed !== null ? parsed : {}) as typeof members;
    for (const key of isObject(sent) ? Object.keys(sent) : listOf(sent).keys()) {
      if (losses.length >= MAX_LOSSES) return;
      path.push(key);
      const member = members[key];
      const meant = typeof key === 'string' && !Object.hasOwn(kept, key) && fieldMeant(key, members, ways);
      if (meant)
        losses.push({ path: [...path], message: `is not a known field. Did you mean ${quote(meant)}?` });
      else if (isUnsafe(member) || (typeof member === 'object' && member !== null)) {
        visit(
          member,
          kept[key],
          ways.flatMap((way) => expand(schemasAt(way, key))),
        );
      }
      path.pop();
    }
  };

  visit(args, parsedArgs, expand([root]));
  return losses;
}

function asksForInteger(way: Alternative): boolean {
  return way.some((schema) => allowsType(schema, 'integer') && !allowsType(schema, 'number'));
}

/** The absent field that an undeclared key differs from only in case, `_` or `-`. */
function fieldMeant(key: string, object: JsonObject, ways: readonly Alternative[]): string | undefined {
  const schemas = ways.flat();
  if (schemas.some((schema) => schema.additionalProperties || declaredSchemas(schema, key).length > 0))
    return;
  const folded = fold(key);
  return schemas
    .flatMap((schema) => Object.keys(objectOf(schema.properties)))
    .find((name) => !Object.hasOwn(object, name) && fold(name) === folded);
}
