import {
  checkOptionNames,
  isObject,
  wholeNumber,
  type Auth,
  type AuthInput,
  type HostRequest,
  type TokenVerifier,
} from '#core';
import { hashSecret, type Client } from './clients/clients.js';
import { isRedirectUri, REDIRECT_URI_RULE } from './clients/redirect-uris.js';
import { DEFAULT_GRANT_TTL_MS } from './limits.js';
import type { ConsentPageFields } from './consent/pages.js';
import { Scopes } from './scopes.js';

type MaybeCaller = AuthInput | null | undefined;

/** A client that the app knows beforehand. */
export interface RegisteredClient {
  id: string;
  /** What the consent page calls it. */
  name: string;
  /** HTTPS URLs, loopback ones, which then work on any port, or an app's own scheme. Default: none, which is enough for `enterprise`. */
  redirectUris?: readonly string[];
  /** For a client that can keep one. It must then send it for each token. */
  secret?: string;
}

/** An identity provider whose assertions the app accepts. */
export interface EnterpriseIssuer {
  /** Where it publishes its keys. It is fetched as given, so check a URL that a customer has entered. */
  jwksUrl: string | URL;
  /** The tenant whose users it may sign in. Leave it out only if the app has no tenants. */
  tenant?: string | number | null | undefined;
}

/** The claims of an assertion that has passed every check. */
export interface AssertionClaims {
  readonly iss: string;
  /** The user's id, which is unique only within `iss`. */
  readonly sub: string;
  readonly jti: string;
  readonly exp: number;
  readonly scope?: string;
  readonly [claim: string]: unknown;
}

/** Lets a customer's identity provider sign its users' clients in, with no consent page. */
export interface EnterpriseOptions {
  /** Gives the identity provider of this name, or `null`. The name comes from a client, and is not yet verified. */
  issuer(iss: string): EnterpriseIssuer | null | undefined | Promise<EnterpriseIssuer | null | undefined>;
  /** Gives the user whom an assertion names, or `null`. Their tenant must be the issuer's. */
  identify(claims: AssertionClaims): MaybeCaller | Promise<MaybeCaller>;
}

/** The options of `appLogin`. */
export interface AppLoginOptions<Request = HostRequest> {
  /**
   * Gives the user whom the browser's request is logged in as, or `null`. Their tenant and claims arrive in
   * `ctx.auth`. If it gives `scopes`, the user can grant only those. An app whose browser has no
   * session cookie calls `login.complete` instead.
   */
  identify?(request: Request): MaybeCaller | Promise<MaybeCaller>;
  /** The app's log-in page, which must then redirect to `returnTo`, a path of this app. */
  loginUrl(returnTo: string): string | Promise<string>;
  /** Logs the user out, and leads to the log-in page with `returnTo`. The consent page links to it. */
  switchUserUrl?(returnTo: string): string | Promise<string>;
  /** Checks a bearer token that this log-in did not issue, such as an API key. Default: it is refused. */
  verify?: TokenVerifier;
  /** Each scope that a client can ask for, with the words that the consent page shows for it. Default: none. */
  scopes?: Readonly<Record<string, string>>;
  /** Scopes without which any request gets 403. Default: none. */
  requiredScopes?: readonly string[];
  /** For each scope, the narrower ones that it includes, as in `{ admin: ['books:write'] }`. */
  impliedScopes?: Readonly<Record<string, readonly string[]>>;
  /** Serves a request without a token, with `ctx.auth` of `null`. Default: `false`. */
  allowAnonymous?: boolean;
  /**
   * Gives the user as they are now, or `null` to end the grant. It runs at each refresh, and before work that
   * was stored for later, such as a task. After a throw, that is tried again.
   */
  recheck(auth: Auth): MaybeCaller | Promise<MaybeCaller>;
  /** After this the user is asked again, however often the client has refreshed. Default: 30 days. */
  grantTtlMs?: number;
  /** The app's own HTML around `form`. Default: a plain page. */
  consentPage?(fields: ConsentPageFields): string | Promise<string>;
  /** Clients that are registered beforehand. Others can still register themselves. */
  clients?: readonly RegisteredClient[];
  /** Turns on the extension for enterprise-managed authorization. Default: off. */
  enterprise?: EnterpriseOptions;
}

export interface Settings extends Pick<
  AppLoginOptions<never>,
  'identify' | 'loginUrl' | 'switchUserUrl' | 'verify' | 'recheck' | 'consentPage'
> {
  readonly scopes: Scopes;
  readonly enterprise: EnterpriseOptions | undefined;
  readonly grantTtlMs: number;
  readonly clients: ReadonlyMap<string, Client>;
}

const OPTIONS: readonly (keyof AppLoginOptions)[] = [
  'identify',
  'loginUrl',
  'switchUserUrl',
  'verify',
  'scopes',
  'requiredScopes',
  'impliedScopes',
  'allowAnonymous',
  'recheck',
  'grantTtlMs',
  'consentPage',
  'clients',
  'enterprise',
];

export function isText(value: unknown): value is string {
  return typeof value === 'string' && value !== '';
}

export function readSettings(options: AppLoginOptions<never>): Settings {
  checkOptionNames('appLogin', options, OPTIONS);
  const { identify, loginUrl, switchUserUrl, verify, recheck, consentPage } = options;
  if (typeof loginUrl !== 'function') {
    throw new TypeError('appLogin needs loginUrl: a function from returnTo to the URL of the log-in page.');
  }
  if (typeof recheck !== 'function') {
    throw new TypeError(
      'appLogin needs recheck, or a user whom you delete or demote would keep their access. Give the user as ' +
        'they are now, or null: recheck: ({ subject, tenant }) => users.callerOf(subject, tenant).',
    );
  }
  for (const [name, value] of Object.entries({ identify, switchUserUrl, verify, consentPage })) {
    if (value !== undefined && typeof value !== 'function') {
      throw new TypeError(`appLogin: ${name} must be a function.`);
    }
  }
  return {
    identify,
    loginUrl,
    switchUserUrl,
    verify,
    recheck,
    consentPage,
    enterprise: options.enterprise && readEnterprise(options.enterprise),
    scopes: readScopes(options),
    grantTtlMs: wholeNumber('appLogin: grantTtlMs', options.grantTtlMs, DEFAULT_GRANT_TTL_MS),
    clients: readClients(options.clients ?? []),
  };
}

function readScopes({
  scopes = {},
  requiredScopes = [],
  impliedScopes = {},
}: AppLoginOptions<never>): Scopes {
  if (!isObject(scopes) || !Object.values(scopes).every(isText)) {
    throw new TypeError(
      "appLogin: scopes must give the words for each, as { 'books:read': 'See orders' } does.",
    );
  }
  const offered = new Scopes(scopes, impliedScopes);
  const reachable = offered.withImplied(offered.names);
  const missing = [requiredScopes].flat().find((scope) => !reachable.has(scope));
  if (missing === undefined) return offered;
  throw new TypeError(`appLogin: no user could grant the required scope "${missing}". Add it to scopes.`);
}

function readEnterprise(enterprise: EnterpriseOptions): EnterpriseOptions {
  checkOptionNames('appLogin: enterprise', enterprise, ['issuer', 'identify']);
  if (typeof enterprise.issuer === 'function' && typeof enterprise.identify === 'function') return enterprise;
  throw new TypeError('appLogin: enterprise needs two functions: issuer(iss) and identify(claims).');
}

function readClients(given: readonly RegisteredClient[]): Map<string, Client> {
  const clients = new Map<string, Client>();
  for (const client of given) {
    checkOptionNames('appLogin: a client', client, ['id', 'name', 'redirectUris', 'secret']);
    const { id, name, redirectUris = [], secret } = client;
    if (!isText(id) || !isText(name) || !Array.isArray(redirectUris)) {
      throw new TypeError('appLogin: a client needs an id, a name, and redirectUris as a list.');
    }
    // An environment variable that is not set would otherwise let anyone act as this client.
    if ('secret' in client && !isText(secret)) {
      throw new TypeError(
        `appLogin: the secret of the client "${id}" is empty or not set. Set it, or leave the key out for a public client.`,
      );
    }
    if (!redirectUris.every(isRedirectUri)) {
      throw new TypeError(`appLogin: the redirectUris of the client "${id}" must be ${REDIRECT_URI_RULE}.`);
    }
    if (clients.has(id)) throw new TypeError(`appLogin: two clients have the id "${id}". Keep one.`);
    clients.set(id, { id, name, redirectUris, secretHash: secret && hashSecret(secret) });
  }
  return clients;
}
