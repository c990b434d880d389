// The part of a sign-in that a user sees: the way to the app's log-in and back, and the consent page. The
// browser carries the request, sealed, so each step can reach another replica and nothing is stored for a stranger.
import { OAuthError } from '@node-oauth/oauth2-server';
import { digest, isHostRefusal, randomId, type AuthInput } from '#core';
import { htmlResponse, nameOf } from '#core/html';
import { SIGN_IN_TTL_MS, TICKET_TTL_MS, VOUCHED_TTL_MS } from '../limits.js';
import { isFirstUse } from '../once.js';
import { consentPath } from '../paths.js';
import { fitsUrl, type Visit } from '../protocol.js';
import type { SignIn, Visitor } from '../sealed.js';
import type { Login } from '../state.js';
import { keyOf, toUser } from '../user.js';
import { allow, deny } from './answers.js';
import { isFromAnotherSite, isFromBrowser, markBrowser } from './browser.js';
import { consentFields } from './fields.js';
import { consentPage, errorPage, redirect } from './pages.js';
import { answerUrl, checkRequest, readRequest, type AuthorizationRequest } from './request.js';

/** A client has sent its user here. */
export async function begin(login: Login, visit: Visit): Promise<Response> {
  const { browser, setCookie } = markBrowser(visit);
  const request = await readRequest(login, {
    resource: visit.resource,
    query: new URL(visit.request.url).searchParams.toString(),
    expiresAt: Date.now() + SIGN_IN_TTL_MS,
    mount: login.mountName,
    browser,
  });
  try {
    checkRequest(request);
  } catch (error) {
    // Anyone can register any address, so for other clients this would be an open redirect.
    if (!(error instanceof OAuthError) || !login.settings.clients.has(request.client.id)) throw error;
    return redirect(answerUrl(request, { error: error.name, error_description: error.message }));
  }
  const response = await ask(login, visit, request);
  response.headers.append('set-cookie', setCookie);
  return response;
}

/** Gives the URL at which the browser that began a sign-in goes on as this caller, unless it is not one of ours. */
export function complete(login: Login, returnTo: string, caller: AuthInput): string | undefined {
  const { sealed, mountName } = login;
  const [path, token, rest] = returnTo.split('?request=');
  const signIn = rest === undefined ? sealed.open('sign-in', token) : undefined;
  if (signIn?.mount !== mountName || signIn.expiresAt <= Date.now()) return undefined;
  if (path !== consentPath(signIn.resource)) return undefined;
  const vouched = toVisitor(login, caller);
  const ticket = { id: randomId(), expiresAt: Date.now() + TICKET_TTL_MS, signIn, vouched };
  return `${new URL(signIn.resource).origin}${path}?ticket=${sealed.seal('ticket', ticket)}`;
}

/** The user is back from the app's log-in, at `returnTo` or at the URL that `complete` gave. */
export async function resume(login: Login, visit: Visit): Promise<Response> {
  const { sealed } = login;
  const query = new URL(visit.request.url).searchParams;
  const ticket = sealed.open('ticket', query.get('ticket'));
  const signIn = ticket?.signIn ?? sealed.open('sign-in', query.get('request'));
  if (!isCurrent(signIn, visit)) return errorPage('expired');
  if (ticket) {
    if (!isFromBrowser(visit, signIn.browser)) return errorPage('otherBrowser');
    if (!(await isFirstUse(login.replicas, `ticket:${ticket.id}`, ticket.expiresAt, ticket.vouched)))
      return errorPage('usedTicket', { link: returnToOf(login, signIn) });
  }
  return ask(login, visit, await readRequest(login, signIn), ticket?.vouched);
}

/** The user has pressed a button. */
export async function decide(login: Login, visit: Visit): Promise<Response> {
  if (isFromAnotherSite(visit)) return errorPage('otherSite');
  const form = new URLSearchParams(await visit.request.text());
  const shown = login.sealed.open('consent', form.get('consent'));
  if (!isCurrent(shown, visit)) return errorPage('expired');
  const { user: shownUser, scopes: shownScopes, vouched, ...signIn } = shown;
  if (vouched && !isFromBrowser(visit, signIn.browser)) return errorPage('otherBrowser');
  const request = await readRequest(login, signIn);

  if (form.get('decision') !== 'allow') {
    if (!(await deny(login, request, shownUser))) return errorPage('answered');
    return redirect(answerUrl(request, { error: 'access_denied', error_description: 'The user said no.' }));
  }
  const visitor = vouched ?? (await identify(login, visit));
  if (!visitor) return toLogIn(login, { ...signIn, changed: 'session' });
  const scopes = scopesFor(login, request, visitor);
  if (keyOf(visitor) !== shownUser) return redirect(returnToOf(login, { ...signIn, changed: 'user' }));
  if (digest(scopes) !== digest(shownScopes))
    return redirect(returnToOf(login, { ...signIn, changed: 'scopes' }));
  const code = await allow(login, request, visitor, scopes);
  return code ? redirect(answerUrl(request, { code })) : errorPage('answered');
}

/** Shows the consent page, once somebody has logged in. */
async function ask(
  login: Login,
  visit: Visit,
  request: AuthorizationRequest,
  vouched?: Visitor,
): Promise<Response> {
  const { settings, sealed, serverName } = login;
  const visitor = vouched ?? (await identify(login, visit));
  if (!visitor) return toLogIn(login, request.signIn);
  const { changed, ...signIn } = request.signIn;
  const switchUserUrl = await settings.switchUserUrl?.(returnToOf(login, signIn));
  if (!fitsUrl(visitor.tenant, visit)) {
    return errorPage('otherTenant', { detail: `Signed in as ${nameOf(visitor)}`, link: switchUserUrl });
  }
  const scopes = scopesFor(login, request, visitor);
  // No session can say whether a user from `complete` is still logged in, so their page is good for less time.
  const expiresAt = Math.min(signIn.expiresAt, vouched ? Date.now() + VOUCHED_TTL_MS : Infinity);
  const token = sealed.seal('consent', { ...signIn, expiresAt, user: keyOf(visitor), scopes, vouched });
  const fields = consentFields(login, { request, user: visitor, scopes, token, changed, switchUserUrl });
  return settings.consentPage
    ? htmlResponse(await settings.consentPage(fields))
    : consentPage(serverName, fields);
}

/** As for a mount's own `identify`, a throw with the status 400 or 401 means that nobody is logged in. */
async function identify(login: Login, { hostRequest }: Visit): Promise<Visitor | undefined> {
  try {
    const caller = await login.settings.identify?.(hostRequest as never);
    return caller ? toVisitor(login, caller) : undefined;
  } catch (error) {
    if (isHostRefusal(error)) return undefined;
    throw error;
  }
}

function toVisitor(login: Login, caller: AuthInput): Visitor {
  const { scopes } = login.settings;
  return { ...toUser(caller), grantable: caller.scopes && scopes.cap(scopes.names, caller.scopes) };
}

/** What "Allow" grants. */
function scopesFor(
  login: Login,
  { parameters }: AuthorizationRequest,
  { grantable }: Visitor,
): readonly string[] {
  const { scopes } = login.settings;
  return scopes.cap(scopes.named(parameters.scope) ?? scopes.names, grantable);
}

async function toLogIn(login: Login, signIn: SignIn): Promise<Response> {
  return redirect(await login.settings.loginUrl(returnToOf(login, signIn)));
}

/** Holds only characters that no log-in page can mistake, however it encodes or decodes them. */
function returnToOf(login: Login, signIn: SignIn): string {
  return `${consentPath(signIn.resource)}?request=${login.sealed.seal('sign-in', signIn)}`;
}

function isCurrent<Sealed extends SignIn>(signIn: Sealed | undefined, visit: Visit): signIn is Sealed {
  return signIn?.resource === visit.resource && signIn.expiresAt > Date.now();
}
