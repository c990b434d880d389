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

/**
 * The part of a sign-in that a user sees: the way to the app's log-in and back, and the consent page. The
 * browser carries the request, sealed, so each step can reach another replica and nothing is stored for a stranger.
 */
export class Consent {
  readonly #login: Login;

  constructor(login: Login) {
    this.#login = login;
  }

  /** A client has sent its user here. */
  async begin(visit: Visit): Promise<Response> {
    const { browser, setCookie } = markBrowser(visit);
    const request = await readRequest(this.#login, {
      resource: visit.resource,
      query: new URL(visit.request.url).searchParams.toString(),
      expiresAt: Date.now() + SIGN_IN_TTL_MS,
      mount: this.#login.mountName,
      browser,
    });
    try {
      checkRequest(request);
    } catch (error) {
      // Anyone can register any address, so for other clients this would be an open redirect.
      if (!(error instanceof OAuthError) || !this.#login.settings.clients.has(request.client.id)) throw error;
      return redirect(answerUrl(request, { error: error.name, error_description: error.message }));
    }
    const response = await this.#ask(visit, request);
    response.headers.append('set-cookie', setCookie);
    return response;
  }

  /** Gives the URL at which the browser that began a sign-in goes on as this caller, unless it is not one of ours. */
  complete(returnTo: string, caller: AuthInput): string | undefined {
    const { sealed, mountName } = this.#login;
    const [path, token, rest] = returnTo.split('?request=');
    const signIn = rest === undefined ? sealed.open('sign-in', token) : undefined;
    if (signIn?.mount !== mountName || signIn.expiresAt <= Date.now()) return undefined;
    if (path !== consentPath(signIn.resource)) return undefined;
    const vouched = this.#toVisitor(caller);
    const ticket = { id: randomId(), expiresAt: Date.now() + TICKET_TTL_MS, signIn, vouched };
    return `${new URL(signIn.resource).origin}${path}?ticket=${sealed.seal('ticket', ticket)}`;
  }

  /** The user is back from the app's log-in, at `returnTo` or at the URL that `complete` gave. */
  async resume(visit: Visit): Promise<Response> {
    const { sealed } = this.#login;
    const query = new URL(visit.request.url).searchParams;
    const ticket = sealed.open('ticket', query.get('ticket'));
    const signIn = ticket?.signIn ?? sealed.open('sign-in', query.get('request'));
    if (!isCurrent(signIn, visit)) return errorPage('expired');
    if (ticket) {
      if (!isFromBrowser(visit, signIn.browser)) return errorPage('otherBrowser');
      if (!(await isFirstUse(this.#login, `ticket:${ticket.id}`, ticket.expiresAt, ticket.vouched)))
        return errorPage('usedTicket', { link: this.#returnTo(signIn) });
    }
    return this.#ask(visit, await readRequest(this.#login, signIn), ticket?.vouched);
  }

  /** The user has pressed a button. */
  async decide(visit: Visit): Promise<Response> {
    if (isFromAnotherSite(visit)) return errorPage('otherSite');
    const form = new URLSearchParams(await visit.request.text());
    const shown = this.#login.sealed.open('consent', form.get('consent'));
    if (!isCurrent(shown, visit)) return errorPage('expired');
    const { user: shownUser, scopes: shownScopes, vouched, ...signIn } = shown;
    if (vouched && !isFromBrowser(visit, signIn.browser)) return errorPage('otherBrowser');
    const request = await readRequest(this.#login, signIn);

    if (form.get('decision') !== 'allow') {
      if (!(await deny(this.#login, request, shownUser))) return errorPage('answered');
      return redirect(answerUrl(request, { error: 'access_denied', error_description: 'The user said no.' }));
    }
    const visitor = vouched ?? (await this.#identify(visit));
    if (!visitor) return this.#toLogIn({ ...signIn, changed: 'session' });
    const scopes = this.#scopesFor(request, visitor);
    if (keyOf(visitor) !== shownUser) return redirect(this.#returnTo({ ...signIn, changed: 'user' }));
    if (digest(scopes) !== digest(shownScopes))
      return redirect(this.#returnTo({ ...signIn, changed: 'scopes' }));
    const code = await allow(this.#login, request, visitor, { scopes, grantable: visitor.grantable });
    return code ? redirect(answerUrl(request, { code })) : errorPage('answered');
  }

  /** Shows the consent page, once somebody has logged in. */
  async #ask(visit: Visit, request: AuthorizationRequest, vouched?: Visitor): Promise<Response> {
    const { settings, sealed, serverName } = this.#login;
    const visitor = vouched ?? (await this.#identify(visit));
    if (!visitor) return this.#toLogIn(request.signIn);
    const { changed, ...signIn } = request.signIn;
    const switchUserUrl = await settings.switchUserUrl?.(this.#returnTo(signIn));
    if (!fitsUrl(visitor.tenant, visit)) {
      return errorPage('otherTenant', { detail: `Signed in as ${nameOf(visitor)}`, link: switchUserUrl });
    }
    const scopes = this.#scopesFor(request, visitor);
    // No session can say whether a user from `complete` is still logged in, so their page is good for less time.
    const expiresAt = Math.min(signIn.expiresAt, vouched ? Date.now() + VOUCHED_TTL_MS : Infinity);
    const token = sealed.seal('consent', { ...signIn, expiresAt, user: keyOf(visitor), scopes, vouched });
    const fields = consentFields(settings, { request, user: visitor, scopes, token, changed, switchUserUrl });
    return settings.consentPage
      ? htmlResponse(await settings.consentPage(fields))
      : consentPage(serverName, fields);
  }

  /** As for a mount's own `identify`, a throw with the status 400 or 401 means that nobody is logged in. */
  async #identify({ hostRequest }: Visit): Promise<Visitor | undefined> {
    try {
      const caller = await this.#login.settings.identify?.(hostRequest as never);
      return caller ? this.#toVisitor(caller) : undefined;
    } catch (error) {
      if (isHostRefusal(error)) return undefined;
      throw error;
    }
  }

  #toVisitor(caller: AuthInput): Visitor {
    const { scopes } = this.#login.settings;
    return { ...toUser(caller), grantable: caller.scopes && scopes.cap(scopes.names, caller.scopes) };
  }

  /** What "Allow" grants. */
  #scopesFor({ parameters }: AuthorizationRequest, { grantable }: Visitor): readonly string[] {
    const { scopes } = this.#login.settings;
    return scopes.cap(scopes.named(parameters.scope) ?? scopes.names, grantable);
  }

  async #toLogIn(signIn: SignIn): Promise<Response> {
    return redirect(await this.#login.settings.loginUrl(this.#returnTo(signIn)));
  }

  /** Holds only characters that no log-in page can mistake, however it encodes or decodes them. */
  #returnTo(signIn: SignIn): string {
    return `${consentPath(signIn.resource)}?request=${this.#login.sealed.seal('sign-in', signIn)}`;
  }
}

function isCurrent<Sealed extends SignIn>(signIn: Sealed | undefined, visit: Visit): signIn is Sealed {
  return signIn?.resource === visit.resource && signIn.expiresAt > Date.now();
}
