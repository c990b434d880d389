import { copyJson, type JsonObject } from '../support/json.js';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';
import { onFirstUse } from '../support/on-first-use.js';
import { expanderFor } from './alternatives.js';
import { compileSchema, type CompiledSchema } from './compile.js';
import { findMirrors, hasMirrorInText, type Mirror } from './mirrors.js';
import { asObjectRoot, describesObject, flattenRoot } from './object-root.js';
import { makePortable } from './portable.js';
import { toChecked } from './problems.js';
import { repair } from './repair.js';
import type { Checked, Schema } from './types.js';

/** The arguments of a tool or prompt, prepared once at registration. */
export interface InputSchema {
  /** What clients are shown. The root has `type: 'object'`. */
  readonly json: JsonObject;
  readonly mirrors: readonly Mirror[];
  /**
   * Synchronous when the validator is. The value shares nothing with `args`, so a handler that changes
   * it does not change the request that its next round starts from.
   */
  check(args: JsonObject, isLenient: boolean): MaybePromise<Checked>;
}

/** A validator that stops at a wrong discriminator names the fields below it only once that is repaired. */
const MAX_REPAIR_PASSES = 4;

/** `owner`, such as `Tool "search_books"`, begins the error for a schema that cannot be used. */
export function prepareInput(schema: Schema | undefined, owner: string): InputSchema {
  if (schema === undefined) {
    return { json: { type: 'object', properties: {} }, mirrors: [], check: () => ({ value: {} }) };
  }
  const subject = `${owner}: the input schema`;
  const compiled = compileSchema(schema, 'input', subject);
  const json = publish(compiled, subject);
  const mirrors = findMirrors(json, subject);
  return { json, mirrors, check: onFirstUse(() => checker(compiled, mirrors)) };
}

function publish({ json, vendor }: CompiledSchema, subject: string): JsonObject {
  const isEmptyPlain = !vendor && Object.keys(json).length === 0;
  if (!isEmptyPlain && !describesObject(json)) {
    throw new Error(
      `${subject} must describe an object, since arguments are named. ` +
        `Use z.object({ name: ... }), or { type: 'object', properties: { name: ... } }.`,
    );
  }
  if (!vendor) return asObjectRoot(json);
  // Model providers refuse a root without `properties`, which is how a record comes out.
  const portable = makePortable(flattenRoot(json), 'input');
  return asObjectRoot({ ...portable, properties: portable.properties ?? {} });
}

function checker(
  { json, vendor, validate }: CompiledSchema,
  mirrors: readonly Mirror[],
): InputSchema['check'] {
  const expand = expanderFor(json);
  const check = (args: unknown, passesLeft: number): MaybePromise<Checked> =>
    andThen(validate(args), (verdict) => {
      if (!verdict.issues || passesLeft === 0) return toChecked(verdict);
      const repaired = repair(args, json, expand, vendor ? verdict.issues : undefined);
      return repaired === args ? toChecked(verdict) : check(repaired, passesLeft - 1);
    });
  // Repair must not bring out a mirrored value that no header showed to a proxy.
  return (args, isLenient) =>
    check(copyJson(args), isLenient && !hasMirrorInText(args, mirrors) ? MAX_REPAIR_PASSES : 0);
}
