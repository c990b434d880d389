import type { JWSHeaderParameters, JWTPayload } from 'jose';

export const ID_TOKEN = 'an ID token';

/** What issuers put in the header's `typ`, or in the claims `typ` (Keycloak), `token_use` (Cognito) and the like. */
const KINDS = new Map([
  ['id', ID_TOKEN],
  ['id_token', ID_TOKEN],
  ['logout', 'a logout token'],
  ['secevent', 'a security event'],
  ['refresh', 'a refresh token'],
  ['offline', 'a refresh token'],
  ['rt', 'a refresh token'],
  ['token-introspection', 'an introspection response'],
  ['oauth-authz-req', 'an authorization request'],
  ['oauth-id-jag', 'an authorization grant'],
]);

const LOGOUT_EVENT = 'http://schemas.openid.net/event/backchannel-logout';

/**
 * What a JWT says that it is, if that is no access token. An issuer signs these with the same keys. Many
 * access tokens do not say what they are, so a JWT that says nothing passes.
 */
export function otherKindOf(header: JWSHeaderParameters, claims: JWTPayload): string | undefined {
  if (Object.hasOwn(Object(claims.events) as object, LOGOUT_EVENT)) return KINDS.get('logout');
  const kinds = [header.typ, claims.typ, claims.token_use, claims.token_type, claims.tokenName]
    .filter((label) => typeof label === 'string')
    .flatMap((label) => KINDS.get(label.toLowerCase().replace(/^application\/|\+jwt$/g, '')) ?? []);
  // Only an ID token holds the hash of the access token or the code that came with it.
  if ('at_hash' in claims || 'c_hash' in claims) kinds.push(ID_TOKEN);
  return kinds.find((kind) => kind !== ID_TOKEN) ?? kinds[0];
}
