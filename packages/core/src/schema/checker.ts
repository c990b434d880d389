import { copyJson, type JsonObject } from '../support/json.js';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';
import { expanderFor } from './alternatives.js';
import type { CompiledSchema } from './compile.js';
import { growthCheckFor } from './defaults.js';
import { findLosses, Survey } from './losses.js';
import { toChecked } from './problems.js';
import { repair } from './repair.js';
import { largeSizeFor } from './sizes.js';
import type { Checked } from './types.js';

/** A validator that stops at a wrong discriminator names the fields below it only once that is repaired. */
const MAX_REPAIR_PASSES = 4;

const TOO_LARGE: Checked = {
  problem:
    "with their defaults filled in, they would not fit in the server's memory. Send fewer items at a time",
};

/**
 * Checks what a client sent, and with `mayRepair` undoes its misspellings. Synchronous when the validator is.
 * The value shares nothing with `args`, so a handler that changes it does not change the request that its
 * next round starts from.
 */
export type Checker = (args: JsonObject, mayRepair: boolean) => MaybePromise<Checked>;

export function checkerFor({ json, vendor, validator }: CompiledSchema): Checker {
  const { validate, sharesNothing, mayParseText } = validator();
  const expand = expanderFor(json);
  const survey = new Survey(json);
  const outgrowsHeap = growthCheckFor(json, expand, vendor !== undefined);
  const largeSize = largeSizeFor(json);

  const check = (args: JsonObject, passesLeft: number): MaybePromise<Checked> => {
    const size = survey.measure(args);
    if (outgrowsHeap?.(args, size)) return TOO_LARGE;
    // In a list such as `1,2,3`, each two characters are a value.
    const isLarge = (mayParseText ? size + survey.textLength / 2 : size) > largeSize;
    const { isSuspect } = survey;
    const own = isLarge ? takeMembers(args) : sharesNothing ? args : copyJson(args);
    return andThen(validate(own, isLarge), (verdict) => {
      if (verdict.issues && passesLeft > 0) {
        // Of a large value, a validator names only the first wrong places.
        const repaired = repair(own, json, expand, vendor && !isLarge ? verdict.issues : undefined);
        if (repaired !== own) return check(repaired as JsonObject, passesLeft - 1);
      }
      // zod's JSON Schema says where it keeps unknown keys. For the others, only the parsed value shows it.
      const parsed = verdict.issues || vendor === 'zod' ? undefined : verdict.value;
      const losses = isSuspect ? findLosses(own, parsed, json, expand) : [];
      return toChecked(losses.length > 0 ? { issues: [...losses, ...(verdict.issues ?? [])] } : verdict);
    });
  };
  return (args, mayRepair) => check(args, mayRepair ? MAX_REPAIR_PASSES : 0);
}

/**
 * Parsed JSON takes up to 30 times the room of its text, so large arguments are not copied. Their members
 * move to a new object, and `args` keeps the text, which it parses again if anything reads it.
 */
function takeMembers(args: JsonObject): JsonObject {
  const taken = { ...args };
  for (const key of Object.keys(taken)) {
    if (typeof taken[key] === 'object') keepAsText(args, key, JSON.stringify(taken[key]));
  }
  return taken;
}

function keepAsText(holder: JsonObject, key: string, text: string): void {
  const set = (value: unknown): unknown => {
    Object.defineProperty(holder, key, { value, writable: true });
    return value;
  };
  Reflect.defineProperty(holder, key, { get: () => set(JSON.parse(text)), set });
}
