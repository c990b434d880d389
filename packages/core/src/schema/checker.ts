import { holderKey } from '../protocol/auth.js';
import { budget } from '../protocol/budget.js';
import { DEFAULT_MAX_VALUES } from '../protocol/limits.js';
import { countValues } from '../support/count-values.js';
import type { JsonObject } from '../support/json.js';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';
import { onFirstUse } from '../support/on-first-use.js';
import { sizeOf, sizeOfAddedFields } from '../support/size-of.js';
import { compileAjv } from './ajv.js';
import type { CompiledSchema } from './compile.js';
import { copyDeclared } from './declared.js';
import { Losses } from './losses.js';
import { FEW_VALUES } from './plain.js';
import { makePortable } from './portable.js';
import { describeIssues } from './problems.js';
import { repair } from './repair.js';
import { shapeOf } from './shape.js';
import type { ArgumentRules, Checked, Sender, Verdict } from './types.js';

/** A validator that stops at a wrong discriminator names the fields below it only once that is repaired. */
const MAX_REPAIR_PASSES = 4;

/** About what an issue, a pending refinement or a row of defaults takes while a value is validated. */
const BYTES_PER_VALUE = 1024;

/** What up to this many values can grow by is about what any call pays, so they are not measured. */
const UNMEASURED_VALUES = 100;

/**
 * Checks what a client sent. Synchronous when the validator is. The value shares nothing with `args`, so a handler
 * that changes it does not change the request.
 */
export type Checker = (args: JsonObject, rules: ArgumentRules, sender?: Sender) => MaybePromise<Checked>;

/** An otherwise idle server has room for any message within its limits. */
function affordable(bytes: number): number {
  return Math.min(bytes, budget.capacity / 2);
}

export function checkerFor({ json, vendor, validator }: CompiledSchema): Checker {
  const validate = validator();
  const shape = shapeOf(json);
  // The library alone judges formats.
  const gate = onFirstUse(() =>
    compileAjv(makePortable(json), 'The input schema', { validateFormats: false }),
  );

  /** The gate comes first, since a library lists every issue, and many wrong values would fill the heap. */
  async function validateLarge(
    value: unknown,
    size: number,
    rules: ArgumentRules,
    sender?: Sender,
  ): Promise<Verdict> {
    const issues = vendor === undefined ? undefined : gate(value);
    if (issues) return { issues };
    const owner = holderKey(sender?.auth ?? null);
    const bytes = affordable(size * BYTES_PER_VALUE);
    if (!sender?.isInBackground) budget.admit(owner, bytes);
    const charge = budget.charge(owner, bytes);
    try {
      return await validate(value, rules);
    } finally {
      charge.release();
    }
  }

  function check(args: JsonObject, rules: ArgumentRules, sender?: Sender, pass = 0): MaybePromise<Checked> {
    const losses = new Losses(rules, vendor !== undefined);
    const declared = copyDeclared(args, shape, losses);
    const size = countValues(declared);
    const isLarge = size > FEW_VALUES;
    const validating = isLarge ? validateLarge(declared, size, rules, sender) : validate(declared, rules);
    return andThen(validating, (verdict) => {
      if (!verdict.issues && losses.issues.length === 0) {
        if (size > UNMEASURED_VALUES) {
          // The message has paid for neither the JSON text that a repair has parsed, nor the schema's defaults.
          const growth = (pass > 0 ? sizeOf(args) : 0) + sizeOfAddedFields(args, verdict.value);
          if (growth > 0) sender?.payForGrowth?.(affordable(growth));
        }
        return { value: verdict.value };
      }
      const issues = [...losses.issues, ...(verdict.issues ?? [])];
      if (rules.lenientArguments && pass < MAX_REPAIR_PASSES) {
        const room = (sender?.mount.maxValues ?? DEFAULT_MAX_VALUES) - size;
        // Ajv may have stopped at the first of many issues.
        const repaired = repair(args, shape, room, vendor && !isLarge ? issues : undefined);
        if (repaired !== args) return check(repaired as JsonObject, rules, sender, pass + 1);
      }
      return { problem: describeIssues(issues) };
    });
  }
  return check;
}
