// What a step is under both askers: work that knows that it is inside one, and a value that goes through JSON.
import { UsageError } from '../../protocol/errors.js';
import { AsyncScope } from '../../support/async-scope.js';
import { quote } from '../../support/json.js';
import type { MaybePromise } from '../../support/maybe-promise.js';

export type StepWork = (step: { idempotencyKey: string }) => unknown;

const running = new AsyncScope<{ owner: object; key: string }>();

export function runAsStep<T>(owner: object, key: string, work: () => MaybePromise<T>): Promise<T> {
  return running.run({ owner, key }, work);
}

/** The key of the owner's step that this code is part of, if any. */
export function currentStep(owner: object): string | undefined {
  const step = running.current;
  return step?.owner === owner ? step.key : undefined;
}

/** Names a value that `JSON.stringify` would turn into `{}` or `null` without a word. */
function lossOf(value: unknown, beforeToJson: unknown): string | undefined {
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : String(value);
  if (value === null) return beforeToJson instanceof Date ? 'an invalid Date' : undefined;
  if (typeof value !== 'object') return undefined;
  const kind = Object.prototype.toString.call(value).slice('[object '.length, -1);
  return kind === 'Object' || kind === 'Array' ? undefined : `a value of the type ${kind}`;
}

function refuseLosses(this: Record<string, unknown>, name: string, value: unknown): unknown {
  const loss = lossOf(value, this[name]);
  if (loss) throw new TypeError(name === '' ? `it is ${loss}` : `${quote(name)} is ${loss}`);
  return value;
}

/** A step's value as JSON, or empty text for `undefined`. Throws if JSON cannot hold it. */
export function encodeStepValue(key: string, value: unknown): string {
  try {
    return JSON.stringify(value, refuseLosses) ?? '';
  } catch (cause) {
    throw new UsageError(
      `The value of step ${quote(key)} is not JSON: ${(cause as Error).message}. ` +
        'Return plain data from it, such as an array in place of a Set.',
      { cause },
    );
  }
}

export function decodeStepValue(json: string): unknown {
  return json === '' ? undefined : JSON.parse(json);
}
