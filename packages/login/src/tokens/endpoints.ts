import OAuth2Server from '@node-oauth/oauth2-server';
import { authenticate } from '../clients/authentication.js';
import type { Grant } from '../grants.js';
import { CODE_TTL_MS } from '../limits.js';
import { fitsUrl, GRANT_TYPES, oauthError, readForm, type Parameters, type Visit } from '../protocol.js';
import type { GrantReference } from '../sealed.js';
import type { Login } from '../state.js';
import { JWT_BEARER, type Enterprise } from './enterprise.js';
import { issue, type Tokens } from './issue.js';
import { refresh } from './refresh.js';

/** The token endpoint. oauth2-server checks a request's parameters, client, expiry and PKCE verifier. */
export async function token(login: Login, visit: Visit, enterprise?: Enterprise): Promise<Response> {
  const form = await readForm(visit);
  const clientId = await authenticate(login, visit, form);
  if (enterprise && form.grant_type === JWT_BEARER)
    return Response.json(await enterprise.exchange(visit, clientId, form));
  const server = new OAuth2Server({
    model: modelFor(login, visit, form, clientId) as OAuth2Server.ServerOptions['model'],
    requirePKCE: true,
    // It cannot tell public clients from others, so `authenticate` has done that.
    requireClientAuthentication: Object.fromEntries([[form.grant_type, false]]),
  });
  const request = new OAuth2Server.Request({
    method: 'POST',
    // It takes a request without a length to have no body.
    headers: { 'content-type': 'application/x-www-form-urlencoded', 'content-length': '1' },
    query: {},
    // It would refuse scopes such as `offline_access`, which clients add by themselves.
    body: { ...form, client_id: clientId, client_secret: undefined, scope: undefined },
  });
  try {
    return Response.json((await server.token(request, new OAuth2Server.Response())).tokens);
  } catch (error) {
    // The message of a failure on our side is for the log alone.
    throw error instanceof OAuth2Server.ServerError ? (error.inner ?? error) : error;
  }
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

/** What oauth2-server carries as the user, from the code or refresh token to `saveToken`. */
interface Trade {
  run(): Promise<Tokens>;
}

/**
 * Shows one request's grant to oauth2-server. It revokes a code before it checks PKCE, which would let anyone who
 * sees a code use it up. So nothing changes until `saveToken`, which comes after every check.
 */
function modelFor(
  login: Login,
  visit: Visit,
  form: Parameters,
  clientId: string,
): Partial<OAuth2Server.AuthorizationCodeModel & OAuth2Server.RefreshTokenModel> {
  const clientOf = (id: string): OAuth2Server.Client => ({ id, grants: GRANT_TYPES });
  return {
    getClient: async () => clientOf(clientId),
    async getAuthorizationCode(code) {
      const grant = await findGrant(login, visit, login.sealed.open('code', code));
      // OAuth 2.1 lets a client leave the URI out, since PKCE does its job.
      if (!grant || (form.redirect_uri ?? grant.redirectUri) !== grant.redirectUri) return undefined;
      return {
        authorizationCode: code,
        expiresAt: new Date(grant.createdAt + CODE_TTL_MS - 1),
        redirectUri: '',
        codeChallenge: grant.codeChallenge,
        codeChallengeMethod: 'S256',
        client: clientOf(grant.clientId),
        user: { run: () => redeem(login, grant, code) } satisfies Trade,
      };
    },
    async getRefreshToken(refreshToken) {
      const content = login.sealed.open('refresh-token', refreshToken);
      const grant = await findGrant(login, visit, content);
      if (!content || !grant) return undefined;
      const user: Trade = { run: () => refresh(login, grant, content.generation, form.scope) };
      return { refreshToken, client: clientOf(grant.clientId), user };
    },
    revokeAuthorizationCode: async () => true,
    revokeToken: async () => true,
    async saveToken(_random, client, user) {
      const tokens = await (user as Trade).run();
      return { accessToken: tokens.access_token, tokens, client, user };
    },
  };
}

async function redeem({ grants, sealed }: Login, grant: Grant, code: string): Promise<Tokens> {
  if (await grants.claimCode(grant, code)) return issue(sealed, grant, grant.scopes, 0);
  throw oauthError('invalid_grant', 'The authorization code was used before.');
}
