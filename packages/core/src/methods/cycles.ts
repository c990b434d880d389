import type { NestedCall, Frame } from '../call/frame.js';
import { UsageError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { quote } from '../support/json.js';

/** Ends every call of the chain, where any other throw becomes a result that the caller could ignore. */
export class CycleError extends UsageError {}

/** One call's nested calls of tools that are already among their own callers. */
interface Recursion {
  open: number;
  /** A cycle that branches would go on in its other branches, so after one error none of them may recurse. */
  error?: CycleError | undefined;
}

/** By the outermost frame. */
const recursions = new WeakMap<Frame, Recursion>();

/** Throws if an inner call would be part of a cycle. If it gives a function, call that when the call has ended. */
export function enterCall(from: Frame, call: NestedCall): (() => void) | undefined {
  const { nestedCalls } = from;
  if (nestedCalls.length < LIMITS.nestedCalls && !nestedCalls.some(({ name }) => name === call.name))
    return undefined;
  const outermost = from.lineage().at(-1)!;
  const recursion = recursions.get(outermost) ?? { open: 0 };
  recursions.set(outermost, recursion);
  recursion.error ??= cycleOf(nestedCalls, call, recursion.open);
  if (recursion.error) throw recursion.error;
  recursion.open++;
  return () => {
    recursion.open--;
  };
}

function cycleOf(before: readonly NestedCall[], call: NestedCall, open: number): CycleError | undefined {
  const chainFrom = (start: number): string =>
    [...before.slice(start), call].map(({ name }) => quote(name)).join(' -> ');
  const repeated = before.findIndex(({ digest }) => digest === call.digest);
  if (repeated !== -1) {
    return new CycleError(
      `Tools call each other in a cycle: ${chainFrom(repeated)}. Move what they share into a function.`,
    );
  }
  const isTooDeep = before.length >= LIMITS.nestedCalls;
  if (!isTooDeep && open < LIMITS.recursiveCalls) return undefined;
  const extent = isTooDeep ? `${LIMITS.nestedCalls} levels deep` : `${LIMITS.recursiveCalls} times at once`;
  return new CycleError(
    `Tools call each other more than ${extent}, most likely in a cycle: ${chainFrom(-3)}. Break it.`,
  );
}
