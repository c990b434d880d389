// The official 1.x client answers a 403 by refreshing its token, which cannot add a scope, and asks its user
// only if that fails. So the 403 is noted for a moment, where the replica that gets the refresh can find it.
import type { Grant, GrantName } from '../grants.js';
import { STEP_UP_TTL_MS } from '../limits.js';
import type { Login } from '../state.js';
import { quotaOf } from '../user.js';

/** Field: `scopes`, as JSON. */
const stepUpKey = (grantId: string): string => `login:v1:step-up:${grantId}`;

/** The 403 does not wait for this, so that it is sent in an outage too. */
export function noteStepUp({ replicas, log }: Login, grant: GrantName, scopes: readonly string[]): void {
  replicas
    .write(stepUpKey(grant.id), 'scopes', JSON.stringify(scopes), STEP_UP_TTL_MS, quotaOf(grant))
    .catch((err: unknown) => log.debug({ err }, 'appLogin could not note a step-up.'));
}

/** Whether a refresh answers a 403, for scopes that its user could grant and has not. One 403 counts once. */
export async function isStepUp({ replicas, settings }: Login, grant: Grant): Promise<boolean> {
  const json = await replicas.get(stepUpKey(grant.id), 'scopes');
  if (json === undefined) return false;
  await replicas.remove(stepUpKey(grant.id));
  const granted = settings.scopes.withImplied(grant.scopes);
  const missing = (JSON.parse(json) as string[]).filter((scope) => !granted.has(scope));
  const { grantable = settings.scopes.names } = grant;
  return missing.length > 0 && missing.every((scope) => grantable.includes(scope));
}
