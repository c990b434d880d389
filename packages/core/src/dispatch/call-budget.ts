import type { Call } from '../context/call.js';
import { HeapBudget } from '../context/heap-budget.js';

/** One for the process, whose memory all mounts share. */
const callBudget = new HeapBudget('large calls in flight', 'Send smaller arguments');

/** No call counts for more than this part of the budget, so that any body within `bodyLimit` can be served. */
const LARGEST_PART = 3 / 4;

/** Counts what a large request holds until its call ends. Throws if there is no room for it. */
export function reserveMemory(call: Call, requestBytes: number): void {
  const { auth } = call;
  const bytes = Math.min(requestBytes, Math.floor(callBudget.capacity * LARGEST_PART));
  const refusal = callBudget.refusalFor(auth, bytes);
  if (refusal) throw refusal;
  callBudget.add(auth, bytes);
  call.onEnd(() => callBudget.add(auth, -bytes));
}
