import { holderKey, type Auth } from '../protocol/auth.js';
import { budget } from '../protocol/budget.js';
import { isRequest } from '../protocol/envelope.js';
import { LIMITS } from '../protocol/limits.js';
import { sizeOf } from '../support/size-of.js';

/** What a request holds beside its message: its socket, the host's objects, and its call or stream. */
export const REQUEST_BYTES: number = 10 * 1024;

/**
 * Gives what a parsed message or batch costs until its exchange ends, or throws a 503 if the budget has no room
 * for that. Notifications and answers always pass, since they end calls.
 */
export function admitMessage(value: unknown, auth: Auth | null): number {
  const requests = Array.isArray(value) ? value.filter(isRequest).length : Number(isRequest(value));
  const bytes = Math.min(requests, LIMITS.messagesPerBatch) * REQUEST_BYTES + sizeOf(value);
  if (requests > 0) budget.admit(holderKey(auth), bytes);
  return bytes;
}

/** Pays for a body while its caller is being identified, as that of an anonymous caller. */
export async function admitUnidentified(body: unknown, identified: Promise<unknown>): Promise<void> {
  const [owner, bytes] = [holderKey(null), sizeOf(body)];
  budget.admit(owner, bytes);
  const charge = budget.charge(owner, bytes);
  await identified.finally(() => charge.release());
}
