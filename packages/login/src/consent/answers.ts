import { digest } from '#core';
import { keepClient } from '../clients/clients.js';
import type { Grant } from '../grants.js';
import { CODE_TTL_MS, MARGIN_MS, SIGN_IN_TTL_MS } from '../limits.js';
import type { Visitor } from '../sealed.js';
import type { Login } from '../state.js';
import { keyOf, quotaOf } from '../user.js';
import type { AuthorizationRequest } from './request.js';

const DENIED = 'denied';

/**
 * A request has one answer, however often its page is shown: the first. This stores an answer unless there is one,
 * and gives the one that counts, which is `DENIED` or a grant's id.
 */
function settle(
  { replicas }: Login,
  request: AuthorizationRequest,
  answer: string,
  owner: string,
): Promise<string> {
  const key = `login:v1:answer:${digest([request.client.id, request.parameters.code_challenge])}`;
  return replicas.claim(key, 'answer', answer, SIGN_IN_TTL_MS + MARGIN_MS, quotaOf(owner));
}

/** Says whether the request is now denied. `owner` is the key of the user who was shown the page. */
export async function deny(login: Login, request: AuthorizationRequest, owner: string): Promise<boolean> {
  return (await settle(login, request, DENIED, owner)) === DENIED;
}

/** Gives a code, or `undefined` if the request has another answer, or its client has already had the grant. */
export async function allow(
  login: Login,
  request: AuthorizationRequest,
  visitor: Visitor,
  scopes: readonly string[],
): Promise<string | undefined> {
  const { settings, grants, sealed } = login;
  const { signIn, client, redirectUri, parameters } = request;
  await keepClient(login, client.id, visitor);
  const proof = { codeChallenge: parameters.code_challenge, redirectUri };
  const requested = { resource: signIn.resource, scopes, grantable: visitor.grantable, ...proof };
  // The grant comes first, so that whoever loses the race finds the winner's.
  const created = await grants.create(visitor, client, requested, settings.grantTtlMs);
  const grantId = await settle(login, request, created.id, keyOf(created));
  if (grantId !== created.id) {
    await grants.discard(created);
    if (!isSecondClick(await grants.find(grantId), created)) return undefined;
  }
  return sealed.seal('code', { grantId });
}

/** A browser drops the response to the first click of two, so the second needs a code for the first one's grant. */
function isSecondClick(first: Grant | undefined, second: Grant): boolean {
  if (!first || first.lastUse || first.createdAt + CODE_TTL_MS <= Date.now()) return false;
  const essence = ({ subject, tenant, resource, redirectUri, scopes }: Grant): string =>
    digest([subject, tenant, resource, redirectUri, scopes]);
  return essence(first) === essence(second);
}
