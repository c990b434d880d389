// Enterprise-managed authorization: a client trades an assertion (ID-JAG) of its user's identity provider for a token.
import { BadToken, claimedIssuerOf, isText, verifyJwt, type SignedJwt } from '#auth';
import { digest, isSameUrl, toAuth } from '#core';
import { findClient, hasDocument, type Client } from '../clients/clients.js';
import type { Grant } from '../grants.js';
import { ACCESS_TOKEN_TTL_MS, MAX_ASSERTION_TTL_MS } from '../limits.js';
import { isFirstUse } from '../once.js';
import type { AssertionClaims } from '../options.js';
import { fitsUrl, oauthError, type Parameters, type Visit } from '../protocol.js';
import type { Login } from '../state.js';
import { toUser, type User } from '../user.js';
import { issue, type Tokens } from './issue.js';

export const JWT_BEARER = 'urn:ietf:params:oauth:grant-type:jwt-bearer';
export const ID_JAG_PROFILE = 'urn:ietf:params:oauth:grant-profile:id-jag';

export async function exchangeAssertion(
  login: Login,
  visit: Visit,
  clientId: string,
  form: Parameters,
): Promise<Tokens> {
  const { enterprise, scopes: offered, clients } = login.settings;
  const { assertion } = form;
  if (!enterprise) throw oauthError('unsupported_grant_type', 'This server takes no assertions.');
  if (!assertion) throw oauthError('invalid_request', 'Missing parameter: assertion');
  // An identity provider's administrator cannot name a client that has registered itself.
  const client =
    (clients.has(clientId) || hasDocument(login, clientId)) && (await findClient(login, clientId));
  if (!client) {
    const rule = 'This grant is for a client that the app has registered, or that has a metadata document.';
    throw oauthError('unauthorized_client', rule);
  }
  try {
    const iss = claimedIssuerOf(assertion);
    const issuer = await enterprise.issuer(iss);
    if (!issuer) throw new BadToken('Its issuer is not one that this server trusts.');
    const jwt = await verifyJwt(assertion, login.issuerKeys.memo(String(issuer.jwksUrl)), [iss]);
    const claims = checkAssertion(jwt, visit.resource, clientId);

    const caller = await enterprise.identify(claims);
    if (!caller) throw new BadToken('Its user has no account here.');
    const user = toUser(caller);
    // Without this, one customer's identity provider could sign in as any user of another.
    if (user.tenant !== toAuth({ ...user, tenant: issuer.tenant }).tenant || !fitsUrl(user.tenant, visit)) {
      throw new BadToken('Its user belongs to another tenant than its issuer, or than this URL.');
    }
    const mark = `assertion:${digest([claims.iss, claims.jti])}`;
    if (!(await isFirstUse(login.replicas, mark, claims.exp * 1000, user)))
      throw new BadToken('It was used before.');

    const asserted = offered.named(claims.scope) ?? [];
    const scopes = offered.cap(offered.cap(asserted, offered.named(form.scope)), caller.scopes);
    return issue(
      login.sealed,
      await grantFor(login, user, client, { resource: visit.resource, scopes }),
      scopes,
    );
  } catch (error) {
    throw error instanceof BadToken
      ? oauthError('invalid_grant', `The assertion was refused. ${error.message}`)
      : error;
  }
}

/** A client comes back every few minutes, so its tokens share a grant, which the app can list and revoke. */
async function grantFor(
  { grants, settings }: Login,
  user: User,
  client: Client,
  requested: Pick<Grant, 'resource' | 'scopes'>,
): Promise<Grant> {
  const { subject, tenant = null, claims } = user;
  const found = (await grants.inUse({ subject, tenant, clientId: client.id })).find(
    ({ codeChallenge, resource, scopes, expiresAt }) =>
      codeChallenge === undefined &&
      resource === requested.resource &&
      digest(scopes) === digest(requested.scopes) &&
      expiresAt > Date.now() + ACCESS_TOKEN_TTL_MS,
  );
  const grant = found
    ? { ...found, claims }
    : await grants.create(user, client, requested, settings.grantTtlMs);
  await grants.recordUse(grant, -1);
  return grant;
}

/** What an ID-JAG must be, besides signed and current. The mount's URL is both its audience and its resource. */
function checkAssertion({ header, claims }: SignedJwt, resource: string, clientId: string): AssertionClaims {
  if (!/^(application\/)?oauth-id-jag\+jwt$/i.test(String(header.typ))) {
    throw new BadToken('Its type is not oauth-id-jag+jwt.');
  }
  const isOurs = (url: unknown): boolean => typeof url === 'string' && isSameUrl(url, resource);
  const audiences = [claims.aud].flat();
  const rules = {
    aud: audiences.length === 1 && isOurs(audiences[0]),
    resource: [claims.resource ?? resource].flat().some(isOurs),
    client_id: claims.client_id === clientId,
    sub: isText(claims.sub),
    jti: isText(claims.jti),
    iat: claims.iat !== undefined,
    exp: claims.exp * 1000 <= Date.now() + MAX_ASSERTION_TTL_MS,
    scope: typeof (claims.scope ?? '') === 'string',
    // It would bind the assertion to a key, whose possession we do not check.
    cnf: claims.cnf === undefined,
  };
  const [broken] = Object.entries(rules).find(([, holds]) => !holds) ?? [];
  if (broken) throw new BadToken(`Its "${broken}" claim is missing, or does not fit this server and client.`);
  return claims as AssertionClaims;
}
