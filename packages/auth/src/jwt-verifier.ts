import { isSameUrl, reportFault, type AuthInput, type Claims, type TokenVerifier } from '#core';
import type { JWTPayload } from 'jose';
import { BadToken } from './bad-token.js';
import { callerOf, clientIdOf, type JwtCaller } from './claims.js';
import { IssuerKeys } from './issuer-keys.js';
import { readSettings, type JwtVerifierOptions, type Settings } from './options.js';
import { verifyJwt } from './signed-jwt.js';
import { ID_TOKEN, otherKindOf } from './token-kind.js';
import { VerifiedTokens } from './verified-tokens.js';

/**
 * Makes the `verify` function for access tokens that are signed JWTs. It checks the signature, the issuer,
 * the audience and the expiry, and throws, which gives 503, when the key server cannot be reached.
 */
export function jwtVerifier(
  options: JwtVerifierOptions<string | readonly string[]>,
): TokenVerifier<AuthInput<Claims>> {
  const settings = readSettings(options);
  const keys = new IssuerKeys(settings.jwksUrl);
  const verified = new VerifiedTokens();

  async function check(token: string, context: { resource: string }): Promise<JwtCaller | null> {
    const { resource } = context;
    try {
      const { header, claims } = await verifyJwt(token, keys, settings.issuers);
      const kind = otherKindOf(header, claims);
      if (kind && (kind !== ID_TOKEN || settings.accessTokensOnly)) {
        throw new BadToken(`It is ${kind}, not an access token.`);
      }
      checkAudience(claims, settings, resource);
      const caller = callerOf(claims, settings, resource);
      verified.add(token, resource, caller);
      return caller;
    } catch (error) {
      if (error instanceof BadToken) return reportFault(context, error.message);
      throw error;
    }
  }

  const verify: TokenVerifier<JwtCaller> = (token, context) =>
    verified.get(token, context.resource) ?? check(token, context);
  if (settings.audiences || settings.clientIds) return verify;
  // A mount without publicUrl throws this, and does not start with a verifier that would refuse every token.
  const needsPublicUrl =
    'jwtVerifier needs publicUrl, which a token must name as its audience. Give that, or audience.';
  return Object.assign(verify, { needsPublicUrl });
}

function checkAudience(claims: JWTPayload, { audiences, clientIds }: Settings, resource: string): void {
  const named: unknown[] = [claims.aud ?? []].flat();
  if (named.length === 0 && clientIds) {
    if (clientIds.includes(clientIdOf(claims)!)) return;
    throw new BadToken('It has no "aud" claim, and its client is not one of clientIds.');
  }
  const isForUs = (aud: unknown): boolean =>
    typeof aud === 'string' && (audiences?.includes(aud) ?? (resource !== '' && isSameUrl(aud, resource)));
  if (!named.some(isForUs))
    throw new BadToken(`Its "aud" claim does not hold ${audiences?.[0] ?? resource}.`);
}
