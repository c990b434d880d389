import type { AuthInput } from '../protocol/auth.js';
import type { HostRequest } from '../protocol/register.js';
import type { McpServer } from '../server/mcp-server.js';
import { isObject, isStringArray } from '../support/json.js';
import { checkOptionNames } from '../support/options.js';
import type { AuthProvider } from './auth-provider.js';

type MaybeCaller<Caller = AuthInput> = Caller | null | undefined;

interface CommonAuthOptions {
  /** Scopes without which any request gets 403. Default: none. */
  requiredScopes?: readonly string[];
  /** For each scope, the narrower ones that it includes, as in `{ admin: ['books:write'] }`. */
  impliedScopes?: Readonly<Record<string, readonly string[]>>;
  /** Lets a request without a credential in, with `ctx.auth` as `null`. Default: `false`, so it gets 401. */
  allowAnonymous?: boolean;
}

/**
 * Gives the caller for a bearer token, or `null` for a bad one. A throw gives 503, and lets no one in.
 * `resource` is the mount's `publicUrl`, and empty if it has none.
 */
export type TokenVerifier<Caller = AuthInput> = (
  token: string,
  context: { resource: string; request?: HostRequest },
) => MaybeCaller<Caller> | Promise<MaybeCaller<Caller>>;

/** Takes the caller from a bearer token, such as an API key or an OAuth access token. */
export interface BearerAuthOptions extends CommonAuthOptions {
  /** Checks the token of each request. `jwtVerifier` makes one for JWTs. */
  verify: TokenVerifier;
  /** The issuers from which clients can get a token by OAuth. Needs `publicUrl`. Default: none, as for API keys. */
  authorizationServers?: readonly string[];
  /** The scopes that clients are told to ask for at first. Not enforced: see `requiredScopes`. */
  scopes?: readonly string[];
  /** The name that clients show when they ask for access. Default: the server's `title`. */
  resourceName?: string;
}

/** Takes the caller from an app that has already authenticated the request. */
export interface IdentifyAuthOptions<Request = HostRequest> extends CommonAuthOptions {
  /** Gives the caller, or `null` for none. A throw with status 400 or 401 gives 401, and any other 503. */
  identify(request: Request): MaybeCaller | Promise<MaybeCaller>;
}

export type AuthOptions<Request> = BearerAuthOptions | IdentifyAuthOptions<Request> | AuthProvider;

/** Declared as a method, so that the function may name its framework's request where this is `unknown`. */
type UrlOf<Request> = { of(request: Request): string }['of'];

/** The options that every HTTP host takes. */
export interface MountOptions<Request = HostRequest> {
  server: McpServer;
  /** Below the Fastify prefix or the Express mount point. A segment may be `:name`. Default: `'/mcp'`. */
  path?: string;
  /**
   * The endpoint's URL as clients see it. Allows its host and origin, and names the OAuth resource.
   * A segment `:name` is filled from the route's parameter. The host that a function gives must be in `allowedHosts`.
   */
  publicUrl?: string | UrlOf<Request>;
  /** Host names besides the loopback ones, on any port, or `'any'`. In `*.app.example`, the star is one label. */
  allowedHosts?: readonly string[] | 'any';
  /** Origins besides the loopback ones. They get CORS answers, unless the app already gives them. */
  allowedOrigins?: readonly string[];
  /** In bytes. Default: 4 MiB. */
  bodyLimit?: number;
  /** The most JSON values in one message, counting each array and object too. Default: 50,000. */
  maxValues?: number;
  /** The longest silence on a stream or a pending call. Default: 15,000, well under common proxy timeouts. */
  heartbeatMs?: number;
  /** How long calls in flight get on close. Default: 10,000. */
  drainMs?: number;
  /** How long a legacy client can fetch the rest of a broken stream. 0 turns that off. Default: 60,000. */
  resumeMs?: number;
  /** For a proxy that limits a response's duration: ends a stream that can be resumed or reopened. Default: none. */
  maxStreamMs?: number;
  /** Open streams per process. Default: 100,000, or what leaves room below the limit of open files. */
  maxStreams?: number;
  /** Calls in flight, past which a further one gets 503 before any handler runs. Default: no limit. */
  maxCalls?: number;
  /** `false` is for a host that buffers replies, such as Lambda: each reply is then JSON. Default: `true`. */
  streams?: boolean;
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
  'maxValues',
  'heartbeatMs',
  'drainMs',
  'resumeMs',
  'maxStreamMs',
  'maxStreams',
  'maxCalls',
  'streams',
  'auth',
];

/** Gives the path without a trailing slash, so the root is empty. */
export function readPath(path = '/mcp'): string {
  if (typeof path !== 'string' || !/^(\/[^?#\s]*)?$/.test(path)) {
    throw new TypeError("path must begin with a slash and have no query, as '/mcp' does.");
  }
  return path.replace(/\/$/, '');
}

export function readStreams(streams: unknown = true): boolean {
  if (typeof streams === 'boolean') return streams;
  throw new TypeError('streams must be true or false.');
}

function checkIssuers(issuers: unknown): void {
  if (isStringArray(issuers) && issuers.length > 0 && issuers.every((each) => URL.canParse(each))) return;
  throw new TypeError('auth.authorizationServers must be an array with the URL of at least one issuer.');
}

const AUTH_OPTIONS = {
  verify: [
    'verify',
    'authorizationServers',
    'scopes',
    'resourceName',
    'allowAnonymous',
    'requiredScopes',
    'impliedScopes',
  ],
  identify: ['identify', 'allowAnonymous', 'requiredScopes', 'impliedScopes'],
};

/** Gives the options that are set. A misspelt `requiredScopes` would leave a mount open, so none is ignored. */
export function checkAuthOptions<Options extends object>(auth: Options): Options {
  const set = Object.fromEntries(Object.entries(auth).filter(([, value]) => value !== undefined));
  const kind = 'verify' in set ? 'verify' : 'identify';
  if (typeof set[kind] !== 'function') {
    throw new TypeError('auth must be either { verify } or { identify }.');
  }
  checkOptionNames(`auth with ${kind}`, set, AUTH_OPTIONS[kind]);
  if (!isObject(set.impliedScopes ?? {})) {
    throw new TypeError("auth.impliedScopes must be an object, as { admin: ['books:write'] } is.");
  }
  if ('authorizationServers' in set) checkIssuers(set.authorizationServers);
  else if ('scopes' in set || 'resourceName' in set) {
    throw new TypeError(
      'auth.scopes and auth.resourceName only tell a client what to ask authorizationServers for. ' +
        'Give those too, or use requiredScopes to demand scopes of a key.',
    );
  }
  if (typeof (set.resourceName ?? '') !== 'string')
    throw new TypeError('auth.resourceName must be a string.');
  return set as Options;
}
