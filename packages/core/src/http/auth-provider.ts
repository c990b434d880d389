import { stringify, type ParsedUrlQueryInput } from 'node:querystring';
import type { Replicas } from '../backend/replicas.js';
import type { Sealer } from '../backend/sealer.js';
import { HeadersView } from '../call/headers.js';
import type { GrantReference, Recheck } from '../call/stored-caller.js';
import type { Auth } from '../protocol/auth.js';
import type { HostRequest } from '../protocol/register.js';
import { isObject } from '../support/json.js';
import type { Logger } from '../support/logger.js';
import type { BearerAuthOptions } from './options.js';
import { pathOf } from './path-pattern.js';
import type { HttpTransaction } from './transaction.js';

export const ATTACH: unique symbol = Symbol.for('mcp-mount.attach');
/** The headers that the host sets for itself. */
const FRAMING = /^(?:connection|content-length|keep-alive|transfer-encoding)$/;

/** Makes a mount its own authorization server, as `appLogin` does. Its members are internal. */
export interface AuthProvider {
  /** Called once for each mount, when that is created. */
  readonly [ATTACH]: (host: AuthHost) => AttachedAuth;
}

/** What a mount lends to its provider. */
export interface AuthHost {
  readonly serverName: string;
  /** Tells the server's mounts apart, and is the same on every replica. */
  readonly mountName: string;
  readonly log: Logger;
  readonly replicas: Replicas;
  readonly sealer: Sealer;
  /** Ends this mount's subscriptions, in this process. `claims` is the very object that `verify` gave. */
  endStreams(matches: (auth: Auth) => boolean): void;
}

/** Where a request for a provider has arrived. */
export interface ProviderPlace {
  /** One of the provider's `paths`, or `/.well-known/NAME` for either place of that document. */
  readonly path: string;
  /** The mount's `publicUrl` for this request. Without its last slash, it is the issuer. */
  readonly resource: string;
  /** The URL's `:tenant` segment. */
  readonly tenant: string | undefined;
  /** The framework's own request, after the app's hooks. */
  readonly request: HostRequest;
  readonly log: Logger;
}

/** A provider, as one mount uses it. */
export interface AttachedAuth extends Omit<BearerAuthOptions, 'authorizationServers'> {
  /** Below the mount's path. Their requests are checked for `Host`, but not for `Origin` or a token. */
  readonly paths: readonly string[];
  /** The names of documents to serve in the same two places as the resource metadata. */
  readonly wellKnown: readonly string[];
  /** The one of those names that is also served at the root of the host, with nothing after it. */
  readonly bareWellKnown: string;
  /** Runs once the server has started, and before the mount serves. It runs again after a rejection. */
  start(): Promise<void>;
  /** The grant of a caller whom `verify` let in, unless they have none. */
  readonly grantOf: (auth: Auth) => GrantReference | undefined;
  readonly recheck: Recheck;
  /** Told just before a client from before 2026-07-28 gets a 403 for lack of these scopes. */
  onLegacyStepUp(auth: Auth, scopes: readonly string[]): void;
  /** The response's body must be text. Its headers replace the app's, except that it can add one cookie. */
  handle(request: Request, at: ProviderPlace): Promise<Response>;
}

export function isAuthProvider(auth: unknown): auth is AuthProvider {
  return isObject(auth) && ATTACH in auth;
}

/** The body as it was sent, also where the app's own parser has read it. */
function bodyOf({ method, headers, body }: HttpTransaction): string | Uint8Array | null {
  if (method !== 'POST' || body == null) return null;
  if (typeof body === 'string' || body instanceof Uint8Array) return body;
  if (!/urlencoded/i.test(String(headers['content-type']))) return JSON.stringify(body);
  return stringify(body as ParsedUrlQueryInput);
}

/** Hands a request to a provider in the platform's own form, and sends its response through the host. */
export async function askProvider(
  provider: AttachedAuth,
  http: HttpTransaction,
  at: ProviderPlace,
): Promise<void> {
  const query = /\?.*/s.exec(http.url)?.[0] ?? '';
  const headers = new Headers([...new HeadersView(http.headers)]);
  // These describe the bytes on the wire, which the app's parser may have inflated or rewritten.
  for (const name of ['content-length', 'content-encoding', 'transfer-encoding']) headers.delete(name);
  const request = new Request(pathOf(at.resource) + at.path + query, {
    method: http.method,
    headers,
    body: bodyOf(http),
  });

  const response = await provider.handle(request, at);
  const text = await response.text();
  for (const [name, value] of response.headers) if (!FRAMING.test(name)) http.setHeader(name, value);
  http.respond(response.status, text || undefined, response.headers.get('content-type') ?? 'text/plain');
}
