import {
  decodeJwt,
  decodeProtectedHeader,
  errors,
  jwtVerify,
  type CryptoKey,
  type JWSHeaderParameters,
  type JWTPayload,
  type JWTVerifyOptions,
} from 'jose';
import { BadToken } from './bad-token.js';
import type { IssuerKeys } from './issuer-keys.js';

/** Asymmetric ones only: whoever can check a shared secret can also sign with it. */
const ALGORITHMS = [
  ...['RS', 'PS', 'ES'].flatMap((family) => [`${family}256`, `${family}384`, `${family}512`]),
  'EdDSA',
  'Ed25519',
];
/** For `nbf` alone, since an issuer whose clock is ahead would otherwise give tokens that fail at first. */
const CLOCK_SKEW_SECONDS = 5;

export interface SignedJwt {
  readonly header: JWSHeaderParameters;
  readonly claims: JWTPayload & { exp: number };
}

/** Checks a JWT's signature, issuer and expiry. Throws `BadToken`, or another error if the key server fails. */
export async function verifyJwt(token: string, keys: IssuerKeys, issuers: string[]): Promise<SignedJwt> {
  const header = headerOf(token);
  const claims = await verifiedClaims(token, keys.candidates(header), issuers);
  if (claims.exp * 1000 <= Date.now()) throw new BadToken('It has expired.');
  return { header, claims };
}

/** The issuer that a JWT claims to have, before anything is verified. */
export function claimedIssuerOf(token: string): string {
  try {
    const { iss } = decodeJwt(token);
    if (typeof iss === 'string') return iss;
  } catch {
    throw new BadToken('It is not a JWT.');
  }
  throw new BadToken('It has no valid "iss" claim.');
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
