import type { Client } from '../clients.js';
import type { Grant } from '../grants.js';

/** What our adapter and callbacks share during one request to the provider. */
export interface Turn {
  readonly resource: string;
  /** The `scope` parameter of a token request. */
  readonly askedScope?: string | null;
  /** The user's answer, for an authorization request that comes from the consent page. */
  readonly decision?: 'allow' | 'deny';
  /** Set when a user is about to be asked. Only then is a client's metadata document fetched. */
  readonly isCheck?: boolean;
  /** After a fetch has failed, the provider would try once more in order to report that. */
  hasFetched?: boolean;
  /** The grant that the user has just given, or that the request's code or token names. */
  grant?: Grant | undefined;
  /** The scopes of the access token, once they are known. */
  scopes?: readonly string[];
  /** Set once an authorization request is known to be valid. */
  valid?: ValidRequest;
  /** What went wrong on our side, such as an outage of the backend. */
  failure?: unknown;
}

export interface ValidRequest {
  readonly client: Client;
  readonly redirectUri: string;
  readonly codeChallenge: string;
}

/**
 * The provider sees only this scope. It refuses a grant that has none, and an app may offer none, or a user
 * hold none. The real scopes are in the grant.
 */
export const PROVIDER_SCOPE = 'mcp';
