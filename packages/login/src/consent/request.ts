import { findClient, type Client } from '../clients/clients.js';
import { isRegistered } from '../clients/redirect-uris.js';
import { issuerOf } from '../paths.js';
import { checkResources, oauthError, readParameters, type Parameters } from '../protocol.js';
import type { SignIn } from '../sealed.js';
import type { Login } from '../state.js';

/** An authorization request whose client and redirect URI are known to belong together. */
export interface AuthorizationRequest {
  readonly signIn: SignIn;
  readonly client: Client;
  readonly redirectUri: string;
  readonly parameters: Parameters;
}

export async function readRequest(login: Login, signIn: SignIn): Promise<AuthorizationRequest> {
  const parameters = readParameters(signIn.query);
  if (!parameters.client_id) throw oauthError('invalid_request', 'Missing parameter: client_id');
  const client = await findClient(login, parameters.client_id);
  if (!client) throw oauthError('invalid_client', 'No client is registered under this client_id.');
  const [first, second] = client.redirectUris;
  const redirectUri = parameters.redirect_uri ?? (second === undefined ? first : undefined);
  if (redirectUri && isRegistered(redirectUri, client.redirectUris))
    return { signIn, client, redirectUri, parameters };
  throw oauthError('invalid_redirect_uri', "redirect_uri must be one of the client's redirect_uris.");
}

/** Throws unless it asks for a code, with PKCE, for this server. Parameters of OpenID Connect are ignored. */
export function checkRequest({ signIn, parameters }: AuthorizationRequest): void {
  const { response_type: type, code_challenge: challenge = '', code_challenge_method: method } = parameters;
  if (type !== 'code') {
    throw oauthError(type ? 'unsupported_response_type' : 'invalid_request', 'response_type must be code.');
  }
  if (method !== 'S256' || !/^[\w-]{43}$/.test(challenge)) {
    throw oauthError('invalid_request', 'Send a PKCE code_challenge, with the code_challenge_method S256.');
  }
  checkResources(signIn.query, signIn.resource);
  // No consent is remembered, since any program can claim to be a client that the user has approved before.
  if (parameters.prompt === 'none') throw oauthError('consent_required', 'The user has to be asked.');
}

/** Where the browser takes an answer to the client. The redirect URI keeps its own query as it is. */
export function answerUrl(request: AuthorizationRequest, answer: Readonly<Record<string, string>>): string {
  const { signIn, redirectUri, parameters } = request;
  const { state } = parameters;
  const query = new URLSearchParams({ ...answer, ...(state && { state }), iss: issuerOf(signIn.resource) });
  return `${redirectUri}${redirectUri.includes('?') ? '&' : '?'}${query.toString()}`;
}
