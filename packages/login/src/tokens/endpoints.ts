import { authenticate } from '../clients/authentication.js';
import type { Grant } from '../grants.js';
import { fitsUrl, oauthError, readForm, type Visit } from '../protocol.js';
import type { GrantReference } from '../sealed.js';
import type { Login } from '../state.js';
import { checkTokenRequest } from './check.js';
import { exchangeAssertion, JWT_BEARER } from './enterprise.js';
import { issue } from './issue.js';
import { refresh } from './refresh.js';

/** The token endpoint. */
export async function token(login: Login, visit: Visit): Promise<Response> {
  const { sealed, grants } = login;
  const form = await readForm(visit);
  const clientId = await authenticate(login, visit, form);
  if (form.grant_type === JWT_BEARER)
    return Response.json(await exchangeAssertion(login, visit, clientId, form));

  const isRefresh = form.grant_type === 'refresh_token';
  const refreshToken = isRefresh ? sealed.open('refresh-token', form.refresh_token) : undefined;
  const named = await findGrant(login, visit, isRefresh ? refreshToken : sealed.open('code', form.code));
  const grant = await checkTokenRequest(form, clientId, named);
  if (refreshToken) return Response.json(await refresh(login, grant, refreshToken.generation, form.scope));
  if (await grants.claimCode(grant, form.code!)) return Response.json(issue(sealed, grant, grant.scopes, 0));
  throw oauthError('invalid_grant', 'The authorization code was used before.');
}

/** The revocation endpoint of RFC 7009. Either token ends its whole grant. */
export async function revoke(login: Login, visit: Visit): Promise<Response> {
  const form = await readForm(visit);
  const clientId = await authenticate(login, visit, form);
  if (!form.token) throw oauthError('invalid_request', 'Missing parameter: token');
  const { sealed, grants } = login;
  const reference = sealed.open('refresh-token', form.token) ?? sealed.open('access-token', form.token);
  const grant = await findGrant(login, visit, reference);
  if (grant?.clientId === clientId) await grants.end([grant]);
  return new Response();
}

/** A grant that was given at another tenant's URL is not found. */
async function findGrant(
  { grants }: Login,
  visit: Visit,
  named?: GrantReference,
): Promise<Grant | undefined> {
  const grant = named && (await grants.find(named.grantId));
  return grant?.resource === visit.resource && fitsUrl(grant.tenant, visit) ? grant : undefined;
}
