import { withDeadline, type JsonObject } from '#core';
import { ACCESS_REVOKED, termination } from '../dialect.js';
import { logsOf } from '../log/format.js';
import type { Subscriber } from '../request.js';
import type { WebhookParts } from './parts.js';
import type { Terms } from './subscriptions.js';

const RECHECK_MS = 10 * 60 * 1000;
/** A `recheck` that hangs would hold one of its receiver's four places. */
const RECHECK_TIMEOUT_MS = 10_000;

const SCHEMA_CHANGED = termination('unsupported', "The arguments no longer fit the event's input.", {
  feature: 'inputSchema',
  reason: 'schema_changed',
});

/**
 * Gives a subscription's subscriber as they are now, or the error with which it has to end.
 * Rejects if this process cannot tell, and the job is then put off.
 */
export async function checkSubscriber(
  { host, types }: WebhookParts,
  terms: Terms,
): Promise<Subscriber | { readonly error: JsonObject }> {
  const type = types.get(terms.event);
  // In a rolling deploy, another replica may have it.
  if (!type) throw new Error(`This server has no event "${terms.event}".`);
  const tooSlow = (): Error => new Error(`recheck took over ${RECHECK_TIMEOUT_MS} ms.`);
  const caller = await withDeadline(host.callers.recheck(terms.caller), RECHECK_TIMEOUT_MS, tooSlow);
  if (caller === terms.caller && caller.grant && Date.now() - terms.checkedAt >= RECHECK_MS)
    throw new Error(
      'This process has no mount with appLogin to recheck a subscriber. Let one that has be a worker.',
    );
  if (!caller || !type.allows(caller.auth)) return { error: ACCESS_REVOKED };
  const { auth } = caller;
  const checked = await type.parseArguments(terms.arguments, auth);
  if (checked.problem !== undefined) return { error: SCHEMA_CHANGED };
  return { type, auth, args: checked.value, logs: logsOf(type.name, auth) };
}

export function requireTerms(terms: Terms | undefined): Terms {
  if (terms) return terms;
  throw new Error(
    'A subscription was sealed with a secret that this process lacks. Give all the same secrets.',
  );
}
