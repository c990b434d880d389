import type { Call } from './call.js';
import { HeapBudget } from './heap-budget.js';

/** One for the process, whose memory all mounts share. */
const callBudget = new HeapBudget('large calls in flight', 'Send smaller arguments');

/** No call counts for more than this part of the budget, so that any body within `bodyLimit` can be served. */
const LARGEST_PART = 3 / 4;
/** A handler that never returns must not keep its room for ever. */
const LONGEST_OVERRUN_MS = 60_000;

const handlers = new WeakMap<Call, Promise<void>>();

/** Counts what a large request holds, at least until its call ends. Throws if there is no room for it. */
export function reserveMemory(call: Call, requestBytes: number): void {
  const { auth } = call;
  const bytes = Math.min(requestBytes, Math.floor(callBudget.capacity * LARGEST_PART));
  const refusal = callBudget.refusalFor(auth, bytes);
  if (refusal) throw refusal;
  callBudget.add(auth, bytes);
  call.onEnd(() => {
    const release = (): void => callBudget.add(auth, -bytes);
    const returned = handlers.get(call);
    if (returned) void returnedOrOverdue(returned).then(release);
    else release();
  });
}

/** A handler may run on after a cancellation or a timeout, and holds the arguments until `returned` resolves. */
export function reserveUntil(call: Call, returned: Promise<void>): void {
  handlers.set(call, returned);
}

async function returnedOrOverdue(returned: Promise<void>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const overdue = new Promise((resolve) => (timer = setTimeout(resolve, LONGEST_OVERRUN_MS).unref()));
  await Promise.race([returned, overdue]);
  clearTimeout(timer);
}
