import type { Grant } from '../grants.js';
import { ROTATION_MS } from '../limits.js';
import { oauthError } from '../protocol.js';
import { recheck } from '../recheck.js';
import type { Login } from '../state.js';
import { issue, type Tokens } from './issue.js';
import { isStepUp } from './step-ups.js';

/** Exchanges a grant's refresh token of this generation. Until its last step, a failure leaves the token unused. */
export async function refresh(
  login: Login,
  grant: Grant,
  generation: number,
  scope?: string,
): Promise<Tokens> {
  const { settings, grants } = login;
  const next = nextGeneration(grant, generation);
  if (next === undefined) {
    await grants.end([grant]);
    throw oauthError(
      'invalid_grant',
      'The refresh token was used before, so its grant has ended. Sign in again.',
    );
  }
  // A client may ask for less than it was granted. Asking for more gets it no more.
  const asked = settings.scopes.cap(grant.scopes, settings.scopes.named(scope));
  const current = await recheck(login, grant, asked);
  if (!current) throw oauthError('invalid_grant', 'The user no longer has access.');
  // A client that names scopes knows what a refresh can give.
  if (scope === undefined && (await isStepUp(login, grant))) {
    // After `invalid_grant`, a client would drop tokens that still work if its user says no.
    throw oauthError('interaction_required', 'A refresh adds no scope. Ask the user to authorize again.');
  }
  const renewed = { ...grant, claims: current.claims };
  await grants.recordUse(renewed, next - 1);
  return issue(login.sealed, renewed, current.scopes, next);
}

/**
 * Which refresh token to give for this one, or `undefined` if it is spent and may have been stolen. For a while
 * after a rotation, the old and the new token both give the new one, so parallel calls and retries agree on it.
 */
function nextGeneration({ lastUse }: Grant, generation: number): number | undefined {
  // The exchange of the code is no rotation. A later generation means that the backend has lost one.
  if (!lastUse || lastUse.generation < 0 || generation > lastUse.generation + 1) return generation + 1;
  const newest = lastUse.generation + 1;
  if (Date.now() - lastUse.at <= ROTATION_MS) return generation >= lastUse.generation ? newest : undefined;
  return generation === newest ? newest + 1 : undefined;
}
