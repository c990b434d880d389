import type { Auth } from '#core';
import type { Grant } from './grants.js';
import type { Login } from './state.js';
import { toUser } from './user.js';

/**
 * Asks the app about a grant's user, and gives their claims of now, and those of `scopes` that they still hold.
 * The grant ends if the app refuses them, or now names someone else.
 */
export async function recheck(
  { settings, grants, log }: Login,
  grant: Grant,
  scopes: readonly string[],
): Promise<Pick<Grant, 'claims' | 'scopes'> | undefined> {
  const { subject, tenant, clientId, claims } = grant;
  const granted: Auth = { subject, tenant, clientId, scopes: [...grant.scopes], claims };
  const caller = await settings.recheck(granted);
  // An app that looks users up by subject need not repeat the tenant. One that gives `null` has taken it away.
  if (caller) {
    const user = toUser(caller);
    const isSame = user.subject === subject && (!('tenant' in caller) || user.tenant === tenant);
    if (isSame) return { claims: user.claims, scopes: settings.scopes.cap(scopes, caller.scopes) };
    log.warn(
      { subject, tenant, given: { subject: user.subject, tenant: user.tenant } },
      'appLogin ended a grant, because recheck gave another subject or tenant. Look the user up by both.',
    );
  }
  await grants.end([grant]);
  return undefined;
}
