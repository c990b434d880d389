import OAuth2Server from '@node-oauth/oauth2-server';
import type { Grant } from '../grants.js';
import { CODE_TTL_MS } from '../limits.js';
import { GRANT_TYPES, type Parameters } from '../protocol.js';

/**
 * Has oauth2-server check a token request's parameters, client, expiry and PKCE verifier against the grant that
 * its code or refresh token names. Throws an `OAuthError`, or gives that grant.
 *
 * The model changes nothing, since the library revokes a code before it checks PKCE, and so would let anyone who
 * sees a code use it up.
 */
export async function checkTokenRequest(form: Parameters, clientId: string, grant?: Grant): Promise<Grant> {
  const clientOf = (id: string): OAuth2Server.Client => ({ id, grants: GRANT_TYPES });
  const parties = grant && { client: clientOf(grant.clientId), user: grant };
  const model: Partial<OAuth2Server.AuthorizationCodeModel & OAuth2Server.RefreshTokenModel> = {
    getClient: async () => clientOf(clientId),
    async getAuthorizationCode(authorizationCode) {
      // OAuth 2.1 lets a client leave the URI out, since PKCE does its job.
      if (!parties || (form.redirect_uri ?? grant.redirectUri) !== grant.redirectUri) return undefined;
      const expiresAt = new Date(grant.createdAt + CODE_TTL_MS - 1);
      const challenge = { codeChallenge: grant.codeChallenge, codeChallengeMethod: 'S256' };
      return { ...parties, ...challenge, authorizationCode, expiresAt, redirectUri: '' };
    },
    getRefreshToken: async (refreshToken) => parties && { ...parties, refreshToken },
    revokeAuthorizationCode: async () => true,
    revokeToken: async () => true,
    saveToken: async (_token, client, user) => ({ accessToken: 'unused', client, user }),
  };
  const server = new OAuth2Server({
    model: model as OAuth2Server.ServerOptions['model'],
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
  return (await server.token(request, new OAuth2Server.Response())).user as Grant;
}
