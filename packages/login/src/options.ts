import type { Auth, AuthInput, HostRequest, TokenVerifier } from '#core';
import type { ConsentPageFields } from './consent/pages.js';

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
