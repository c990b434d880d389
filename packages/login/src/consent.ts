import { digest, isHostRefusal, type AuthInput } from '#core';
import type { Client } from './clients.js';
import type { Grant } from './grants.js';
import { MAX_CLIENT_NAME_LENGTH, SIGN_IN_TTL_MS } from './limits.js';
import type { Settings } from './options.js';
import { consentForm, consentPage, errorPage, escapeHtml, htmlResponse } from './pages.js';
import { issuerOf, PATHS } from './paths.js';
import type { Ending, OAuthProvider } from './provider/provider.js';
import type { ValidRequest } from './provider/turn.js';
import type { SignIn } from './sealed.js';
import type { State } from './state.js';
import { nameOf, toUser, type User } from './user.js';

/** A browser's request, and where it arrived. */
export interface Visit {
  readonly request: Request;
  /** The framework's own request, for `identify`. */
  readonly hostRequest: unknown;
  readonly resource: string;
  /** The `:tenant` segment of the URL. */
  readonly tenant: string | undefined;
}

/** A user's answer, with what the page showed them. */
interface Answer {
  readonly isAllowed: boolean;
  readonly user: string;
  readonly scopes: readonly string[];
}

const LOOPBACK = /^(localhost|127\.0\.0\.1|\[::1\])$/;

/**
 * The part of a sign-in that a user sees: the way to the app's log-in and back, and the consent page. The
 * browser carries the request, sealed, so each step can reach another replica and nothing is stored before "Allow".
 */
export class Consent {
  readonly #appName: string;
  readonly #settings: Settings;
  readonly #state: State;
  readonly #provider: OAuthProvider;

  constructor(appName: string, settings: Settings, state: State, provider: OAuthProvider) {
    this.#appName = appName;
    this.#settings = settings;
    this.#state = state;
    this.#provider = provider;
  }

  /** A client has sent its user here. */
  begin(visit: Visit): Promise<Response> {
    const query = new URL(visit.request.url).searchParams.toString();
    return this.#proceed(visit, { resource: visit.resource, query, expiresAt: Date.now() + SIGN_IN_TTL_MS });
  }

  /** The user is back from the app's log-in. */
  async resume(visit: Visit): Promise<Response> {
    const signIn = this.#state.sealed.open('sign-in', new URL(visit.request.url).searchParams.get('request'));
    return isCurrent(signIn, visit) ? this.#proceed(visit, signIn) : expiredPage();
  }

  /** The user has pressed a button. */
  async decide(visit: Visit): Promise<Response> {
    if (isFromAnotherSite(visit)) return errorPage(403, { problem: 'The form was sent from another site.' });
    const form = new URLSearchParams(await visit.request.text());
    const shown = this.#state.sealed.open('consent', form.get('consent'));
    if (!isCurrent(shown, visit)) return expiredPage();
    const { user, scopes, ...signIn } = shown;
    return this.#proceed(visit, signIn, { isAllowed: form.get('decision') === 'allow', user, scopes });
  }

  async #proceed(visit: Visit, signIn: SignIn, answer?: Answer): Promise<Response> {
    const query = new URLSearchParams(signIn.query);
    const checked = await this.#provider.check(visit.resource, query);
    if (!('client' in checked)) return responseFor(checked);

    const caller = await this.#identify(visit);
    if (!caller) return redirect(await this.#settings.loginUrl(this.#returnTo(signIn)));
    const user = toUser(caller);
    // The mount would refuse each call of such a user, so they are told now.
    if (visit.tenant !== undefined && user.tenant !== visit.tenant) {
      const problem = `You are signed in as ${nameOf(user)}, whose account is not part of this workspace.`;
      return errorPage(403, { problem, advice: 'Sign in with another account, and connect the app again.' });
    }

    const offered = this.#settings.scopes;
    const scopes = offered.cap(offered.named(query.get('scope')) ?? offered.names, caller.scopes);
    if (!answer) return this.#ask(signIn, checked, user, scopes);
    // Another user has logged in since the page was shown, or "Allow" would now grant something else.
    const isStale = answer.user !== digestOf(user) || answer.scopes.join(' ') !== scopes.join(' ');
    if (isStale) return redirect(this.#returnTo(signIn));
    const grantable = caller.scopes && offered.cap(offered.names, caller.scopes);
    const grant = answer.isAllowed
      ? await this.#grant(visit.resource, checked, user, { scopes, grantable })
      : undefined;
    return responseFor(await this.#provider.finish(visit.resource, query, checked, grant));
  }

  /** As for a mount's own `identify`, a throw with the status 400 or 401 means that nobody is logged in. */
  async #identify({ hostRequest }: Visit): Promise<AuthInput | null | undefined> {
    try {
      return await this.#settings.identify(hostRequest as never);
    } catch (error) {
      if (isHostRefusal(error)) return null;
      throw error;
    }
  }

  /** Holds only characters that no log-in page can mistake, however it encodes or decodes them. */
  #returnTo(signIn: SignIn): string {
    return `${consentPath(signIn.resource)}?request=${this.#state.sealed.seal('sign-in', signIn)}`;
  }

  async #ask(signIn: SignIn, valid: ValidRequest, user: User, scopes: readonly string[]): Promise<Response> {
    const shown = this.#state.sealed.seal('consent', { ...signIn, user: digestOf(user), scopes });
    const { protocol, hostname, host } = new URL(valid.redirectUri);
    const isWeb = /^https?:$/.test(protocol);
    const fields = {
      client: {
        id: escapeHtml(valid.client.id),
        name: escapeHtml(displayName(valid.client)),
        // Under an app's own scheme the host is any text, and alone it could pass for a web site.
        redirectHost: escapeHtml(isWeb ? host : `${protocol}//${host}`),
        isLocal: !isWeb || LOOPBACK.test(hostname),
      },
      user: {
        subject: escapeHtml(user.subject),
        tenant: user.tenant && escapeHtml(user.tenant),
        name: escapeHtml(nameOf(user)),
      },
      scopes: scopes.map((name) => ({
        name: escapeHtml(name),
        description: escapeHtml(this.#settings.scopes.describe(name)),
      })),
      form: consentForm(consentPath(signIn.resource), shown),
    };
    const ownPage = this.#settings.consentPage;
    return ownPage ? htmlResponse(await ownPage(fields)) : consentPage(this.#appName, fields);
  }

  async #grant(
    resource: string,
    { client, redirectUri, codeChallenge }: ValidRequest,
    { subject, tenant, claims }: User,
    { scopes, grantable }: Pick<Grant, 'scopes' | 'grantable'>,
  ): Promise<Grant> {
    const { grantTtlMs, clients: registered } = this.#settings;
    if (!registered.has(client.id)) await this.#state.clients.keep(client, subject, grantTtlMs);
    const createdAt = Date.now();
    const terms = {
      subject,
      tenant,
      resource,
      clientId: client.id,
      clientName: displayName(client),
      scopes,
      grantable,
      createdAt,
      expiresAt: createdAt + grantTtlMs,
      codeChallenge,
      redirectUri,
    };
    return this.#state.grants.create(terms, claims);
  }
}

function isCurrent<Sealed extends SignIn>(signIn: Sealed | undefined, visit: Visit): signIn is Sealed {
  return signIn?.resource === visit.resource && signIn.expiresAt > Date.now();
}

/** A second guard beside the form's token. A strict referrer policy makes a page's own origin `null`. */
function isFromAnotherSite({ request: { headers }, resource }: Visit): boolean {
  const [site, origin] = [headers.get('sec-fetch-site'), headers.get('origin')];
  if (site !== null && site !== 'same-origin') return true;
  if (origin === 'null') return site === null;
  return origin !== null && origin !== new URL(resource).origin;
}

function digestOf({ subject, tenant }: User): string {
  return digest([subject, tenant ?? null]);
}

/** It begins with one slash, since two would name another host. */
function consentPath(resource: string): string {
  return new URL(issuerOf(resource) + PATHS.consent).pathname.replace(/^\/+/, '/');
}

/** On one line, short, and without characters that are invisible or that reorder the text around them. */
function displayName({ name = '' }: Client): string {
  const visible = Array.from(name.replace(/\s+/g, ' ').replace(/\p{C}/gu, '').trim());
  if (visible.length === 0) return 'An unnamed app';
  const isLong = visible.length > MAX_CLIENT_NAME_LENGTH;
  return visible.slice(0, MAX_CLIENT_NAME_LENGTH).join('') + (isLong ? '…' : '');
}

function redirect(location: string): Response {
  const ascii = location.replace(/[^\x21-\x7e]+/g, encodeURIComponent);
  return new Response(null, { status: 303, headers: { location: ascii, 'cache-control': 'no-store' } });
}

function expiredPage(): Response {
  return errorPage(400, { problem: 'This request to connect has expired, or was not made here.' });
}

const PROBLEMS: Readonly<Record<string, string>> = {
  invalid_client: 'This server does not know the app that sent you here.',
  invalid_redirect_uri: 'The app wants you sent back to an address that it has not registered.',
};

function responseFor(ending: Ending): Response {
  if ('location' in ending) return redirect(ending.location);
  return errorPage(400, {
    problem: PROBLEMS[ending.error] ?? 'The app sent a request that is not valid.',
    advice: 'Remove this server from the app, and add it again.',
    detail: `${ending.error}: ${ending.description}`,
  });
}
