import type { AuthInput } from '../protocol/auth.js';
import type { HostRequest } from '../protocol/register.js';
import type { McpServer } from '../server/mcp-server.js';
import { isObject } from '../support/json.js';
import { checkOptionNames } from '../support/options.js';

type MaybeCaller<Caller = AuthInput> = Caller | null | undefined;

interface CommonAuthOptions {
  /** Scopes without which any request gets 403. Default: none. */
  requiredScopes?: readonly string[];
  /** For each scope, the narrower ones that it includes, as in `{ admin: ['books:write'] }`. */
  impliedScopes?: Readonly<Record<string, readonly string[]>>;
}

/** Gives the caller for a bearer token, or `null` for a bad one. A throw gives 503, and lets no one in. */
export type TokenVerifier<Caller = AuthInput> = (
  token: string,
  context: { resource: string },
) => MaybeCaller<Caller> | Promise<MaybeCaller<Caller>>;

/** Makes the mount an OAuth resource server. Needs `publicUrl`. */
export interface BearerAuthOptions extends CommonAuthOptions {
  /** Checks the token of each request. `jwtVerifier` makes one for JWTs. */
  verify: TokenVerifier;
  /** The issuers from which clients can get a token. */
  authorizationServers: readonly string[];
  /** The scopes that clients are told to ask for at first. Not enforced: see `requiredScopes`. */
  scopes?: readonly string[];
}

/** Takes the caller from an app that has already authenticated the request. */
export interface IdentifyAuthOptions<Request = HostRequest> extends CommonAuthOptions {
  /** Gives the caller, or `null` for none. A throw with status 400 or 401 gives 401, and any other 503. */
  identify(request: Request): MaybeCaller | Promise<MaybeCaller>;
  /** Default: `false`, so a request for which `identify` gives no one gets 401. */
  allowAnonymous?: boolean;
}

export type AuthOptions<Request> = BearerAuthOptions | IdentifyAuthOptions<Request>;

/** The options of `mcpPlugin` and `mcpMiddleware`. */
export interface MountOptions<Request = HostRequest> {
  server: McpServer;
  /** Below the Fastify prefix or the Express mount point. Default: `'/mcp'`. */
  path?: string;
  /** The endpoint's URL as clients see it. Allows its host and origin, and names the OAuth resource. */
  publicUrl?: string;
  /** Host names besides the loopback ones, on any port, or `'any'`. Guards against DNS rebinding. */
  allowedHosts?: readonly string[] | 'any';
  /** Origins besides the loopback ones. They get CORS answers, unless the app already gives them. */
  allowedOrigins?: readonly string[];
  /** In bytes. Default: 4 MiB. */
  bodyLimit?: number;
  /** The longest silence on a stream or a pending call. Default: 15,000, well under common proxy timeouts. */
  heartbeatMs?: number;
  /** How long calls in flight get on close. Default: 10,000. */
  drainMs?: number;
  /** Open streams per process. Default: 100,000. */
  maxStreams?: number;
  /** How to know who is calling. Default: nobody is known, and `ctx.auth` is `null`. */
  auth?: AuthOptions<Request>;
}

export const MOUNT_OPTIONS: readonly (keyof MountOptions)[] = [
  'server',
  'path',
  'publicUrl',
  'allowedHosts',
  'allowedOrigins',
  'bodyLimit',
  'heartbeatMs',
  'drainMs',
  'maxStreams',
  'auth',
];

/** Gives the path without a trailing slash, so the root is empty. */
export function readPath(path = '/mcp'): string {
  if (typeof path !== 'string' || !/^(\/[^?#\s]*)?$/.test(path)) {
    throw new TypeError("path must begin with a slash and have no query, as '/mcp' does.");
  }
  return path.replace(/\/$/, '');
}

export function readPublicUrl(publicUrl: string | undefined): URL | undefined {
  if (publicUrl === undefined) return undefined;
  const url = URL.canParse(publicUrl) ? new URL(publicUrl) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.href === url.origin + url.pathname) return url;
  throw new TypeError(
    "publicUrl must be an http(s) URL without a query or fragment, as 'https://shop.example/mcp' is.",
  );
}

const AUTH_OPTIONS = {
  verify: ['verify', 'authorizationServers', 'scopes', 'requiredScopes', 'impliedScopes'],
  identify: ['identify', 'allowAnonymous', 'requiredScopes', 'impliedScopes'],
};

/** Gives the options that are set. A misspelt `requiredScopes` would leave a mount open, so none is ignored. */
export function checkAuthOptions<Request>(auth: AuthOptions<Request>): AuthOptions<Request> {
  const set = Object.fromEntries(Object.entries(auth).filter(([, value]) => value !== undefined));
  const kind = 'verify' in set ? 'verify' : 'identify';
  if (typeof set[kind] !== 'function') {
    throw new TypeError('auth must be either { verify, authorizationServers } or { identify }.');
  }
  checkOptionNames(`auth with ${kind}`, set, AUTH_OPTIONS[kind]);
  if (!isObject(set.impliedScopes ?? {})) {
    throw new TypeError("auth.impliedScopes must be an object, as { admin: ['books:write'] } is.");
  }
  return set as unknown as AuthOptions<Request>;
}
