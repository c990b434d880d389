import { isSameUrl, reportFault, type AuthInput, type Claims, type TokenVerifier } from '#core';
import {
  decodeProtectedHeader,
  errors,
  jwtVerify,
  type CryptoKey,
  type JWSHeaderParameters,
  type JWTPayload,
  type JWTVerifyOptions,
} from 'jose';
import { BadToken } from './bad-token.js';
import { callerOf, clientIdOf, type JwtCaller } from './claims.js';
import { IssuerKeys } from './issuer-keys.js';
import { readSettings, type JwtVerifierOptions, type Settings } from './options.js';
import { ID_TOKEN, otherKindOf } from './token-kind.js';
import { VerifiedTokens } from './verified-tokens.js';

/** Asymmetric ones only: whoever can check a shared secret can also sign with it. */
const ALGORITHMS = [
  ...['RS', 'PS', 'ES'].flatMap((family) => [`${family}256`, `${family}384`, `${family}512`]),
  'EdDSA',
  'Ed25519',
];
/** For `nbf` alone, since an issuer whose clock is ahead would otherwise give tokens that fail at first. */
const CLOCK_SKEW_SECONDS = 5;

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
      const header = headerOf(token);
      const claims = await verifiedClaims(token, keys.candidates(header), settings.issuers);
      const kind = otherKindOf(header, claims);
      if (kind && (kind !== ID_TOKEN || settings.accessTokensOnly)) {
        throw new BadToken(`It is ${kind}, not an access token.`);
      }
      checkAudience(claims, settings, resource);
      if (claims.exp * 1000 <= Date.now()) throw new BadToken('It has expired.');
      const caller = callerOf(claims, settings, resource);
      verified.add(token, resource, caller);
      return caller;
    } catch (error) {
      if (error instanceof BadToken) return reportFault(context, error.message);
      throw error;
    }
  }

  return (token, context) => verified.get(token, context.resource) ?? check(token, context);
}

function checkAudience(claims: JWTPayload, { audiences, clientIds }: Settings, resource: string): void {
  const named: unknown[] = [claims.aud ?? []].flat();
  if (named.length === 0 && clientIds) {
    if (clientIds.includes(clientIdOf(claims)!)) return;
    throw new BadToken('It has no "aud" claim, and its client is not one of clientIds.');
  }
  const isForUs = (aud: unknown): boolean =>
    typeof aud === 'string' && (audiences?.includes(aud) ?? isSameUrl(aud, resource));
  if (!named.some(isForUs))
    throw new BadToken(`Its "aud" claim does not hold ${audiences?.[0] ?? resource}.`);
}

function headerOf(token: string): JWSHeaderParameters {
  let header: JWSHeaderParameters;
  try {
    header = decodeProtectedHeader(token);
  } catch {
    throw new BadToken('It is not a JWT.');
  }
  if (header.enc !== undefined) {
    throw new BadToken(
      'It is encrypted, so only its issuer can read it. Auth0 gives such a token when the request names ' +
        "no API: turn on the tenant's Resource Parameter Compatibility Profile, or set its default audience.",
    );
  }
  if (ALGORITHMS.includes(header.alg!)) return header;
  throw new BadToken('It is not signed with an asymmetric algorithm.');
}

async function verifiedClaims(
  token: string,
  keys: AsyncIterable<CryptoKey>,
  issuers: string[],
): Promise<JWTPayload & { exp: number }> {
  const rules: JWTVerifyOptions = {
    issuer: issuers,
    algorithms: ALGORITHMS,
    requiredClaims: ['exp'],
    clockTolerance: CLOCK_SKEW_SECONDS,
  };
  for await (const key of keys) {
    try {
      return (await jwtVerify<{ exp: number }>(token, key, rules)).payload;
    } catch (error) {
      if (error instanceof errors.JWSSignatureVerificationFailed) continue;
      throw error instanceof errors.JOSEError ? new BadToken(faultOf(error, issuers)) : error;
    }
  }
  throw new BadToken("It is not signed with one of the issuer's keys.");
}

function faultOf(error: errors.JOSEError, issuers: readonly string[]): string {
  if (error instanceof errors.JWTExpired) return 'It has expired.';
  if (!(error instanceof errors.JWTClaimValidationFailed)) return 'It is not a JWT.';
  if (error.claim === 'iss') return `Its "iss" claim is not ${issuers.join(' or ')}.`;
  if (error.claim === 'nbf') return 'It is not valid yet.';
  return `It has no valid "${error.claim}" claim.`;
}
