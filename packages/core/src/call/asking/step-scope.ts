import { AsyncScope } from '../../support/async-scope.js';
import type { MaybePromise } from '../../support/maybe-promise.js';

const running = new AsyncScope<{ owner: object; key: string }>();

export function runAsStep<T>(owner: object, key: string, work: () => MaybePromise<T>): Promise<T> {
  return running.run({ owner, key }, work);
}

/** The key of the owner's step that this code is part of, if any. */
export function currentStep(owner: object): string | undefined {
  const step = running.current;
  return step?.owner === owner ? step.key : undefined;
}

export function isInsideStep(owner: object): boolean {
  return currentStep(owner) !== undefined;
}
