import { timingSafeEqual } from 'node:crypto';
import type Provider from 'oidc-provider';
import type { Account, KoaContextWithOIDC, RefreshToken } from 'oidc-provider';
import { hashSecret } from '../clients.js';
import type { Grant } from '../grants.js';
import { ACCESS_TOKEN_TTL_MS } from '../limits.js';
import { recheck } from '../recheck.js';
import type { ProviderParts } from './adapter.js';

export function accessTokenTtlMs({ expiresAt }: Grant): number {
  return Math.min(ACCESS_TOKEN_TTL_MS, expiresAt - Date.now());
}

/** Has the provider hand out sealed codes and tokens in place of random ones, which it would have to store. */
export function sealWhatItIssues(provider: Provider, { state: { sealed }, turn }: ProviderParts): void {
  Object.assign(provider.AuthorizationCode.prototype, {
    generateTokenId: () => sealed.seal('code', { grantId: turn().grant!.id }),
  });
  Object.assign(provider.RefreshToken.prototype, {
    generateTokenId(this: RefreshToken) {
      return sealed.seal('refresh-token', { grantId: turn().grant!.id, generation: this.rotations! });
    },
  });
  Object.assign(provider.AccessToken.prototype, {
    getValueAndPayload() {
      const { grant, scopes } = turn();
      const { id: grantId, subject, tenant, claims, resource, clientId } = grant!;
      const expiresAt = Date.now() + accessTokenTtlMs(grant!);
      const content = { grantId, resource, expiresAt, subject, tenant, clientId, scopes: scopes!, claims };
      return { value: sealed.seal('access-token', content) };
    },
  });
  Object.assign(provider.Client.prototype, {
    compareClientSecret(this: { clientSecret: string }, secret: string) {
      return timingSafeEqual(Buffer.from(hashSecret(secret)), Buffer.from(this.clientSecret));
    },
  });
}

/**
 * The provider asks for the account before it uses up a code or a refresh token. So this is where the next
 * access token's user and scopes are settled, and a failure here leaves the client able to try again.
 */
export async function findAccount(
  parts: ProviderParts,
  ctx: KoaContextWithOIDC,
): Promise<Account | undefined> {
  const turn = parts.turn();
  const grant = turn.grant!;
  turn.scopes = grant.scopes;
  const account = { accountId: grant.subject, claims: () => ({ sub: grant.subject }) };
  const refreshToken = ctx.oidc.entities.RefreshToken;
  // The provider goes on to end the grant of a refresh token that is spent.
  if (!refreshToken || refreshToken.consumed) return account;

  if (!(await renew(parts, grant))) return undefined;
  if (await isStepUp(parts, grant)) {
    // After `invalid_grant`, a client would drop tokens that still work if its user says no.
    throw new parts.library.errors.InteractionRequired(
      'A refresh adds no scope. Ask the user to authorize again.',
    );
  }
  return account;
}

/** Whether a refresh is the client's answer to a 403, for scopes that its user could grant and has not. */
async function isStepUp({ settings, state, turn }: ProviderParts, grant: Grant): Promise<boolean> {
  // A client that names scopes knows what a refresh can give.
  if (turn().askedScope) return false;
  const granted = settings.scopes.withImplied(grant.scopes);
  const missing = (await state.stepUps.take(grant.id)).filter((scope) => !granted.has(scope));
  const { grantable = settings.scopes.names } = grant;
  return missing.length > 0 && missing.every((scope) => grantable.includes(scope));
}

/** Whether the grant goes on. */
async function renew({ settings, state, turn }: ProviderParts, grant: Grant): Promise<boolean> {
  // A client may ask for less than it was granted. Asking for more gets it no more.
  const asked = settings.scopes.cap(grant.scopes, settings.scopes.named(turn().askedScope ?? null));
  const standing = await recheck(settings, state, grant, asked);
  if (!standing) return false;
  turn().grant = { ...grant, claims: standing.claims };
  turn().scopes = standing.scopes;
  return true;
}
