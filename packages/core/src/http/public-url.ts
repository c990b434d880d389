import { invalidRequest, UsageError } from '../protocol/errors.js';
import { quote } from '../support/json.js';
import { markHandled } from '../support/maybe-promise.js';
import type { HostGuard } from './guard.js';
import type { MountOptions } from './options.js';
import { PathPattern, pathOf, type RouteParams } from './path-pattern.js';
import type { HttpTransaction } from './transaction.js';

const RULE = "an http(s) URL without a query or fragment, as 'https://shop.example/mcp' is";

function parse(text: unknown): URL | undefined {
  const url = URL.canParse(text as string) ? new URL(text as string) : undefined;
  return url && /^https?:$/.test(url.protocol) && url.href === url.origin + url.pathname ? url : undefined;
}

/** The form in which tokens name a URL as their audience: an origin alone has no last slash. */
function asResource({ origin, pathname }: URL): string {
  return pathname === '/' ? origin : origin + pathname;
}

function segment(params: RouteParams, name: string): string {
  const value = params[name];
  if (typeof value !== 'string') {
    throw new UsageError(
      `publicUrl has the segment :${name}, but the route has no such parameter. ` +
        'Put it in the path option, or give an Express router { mergeParams: true }.',
    );
  }
  // URL parsers resolve dot segments, so such a URL would stand for another resource.
  if (!/^\.{0,2}$/.test(value)) return value;
  throw invalidRequest(`There is no endpoint for the ${name} ${quote(value)}. Check the URL.`, 'not-found');
}

/** The `publicUrl` option: the endpoint's URL as its clients see it, which may differ by request. */
export interface PublicUrl {
  /** Its path without a trailing slash, unless only a request can tell. */
  readonly path: string | undefined;
  /** Gives a URL that holds no quote, backslash or space, or throws the refusal. */
  of(http: HttpTransaction): string;
  /** Adds a check that throws for an unfit URL: at once for a fixed one, and otherwise in each request. */
  require(check: (url: URL) => void): void;
}

/** For a request that has been admitted: the app's function may no longer know a tenant that it knew then. */
export function urlIfKnown(publicUrl: PublicUrl | undefined, http: HttpTransaction): string | undefined {
  try {
    return publicUrl?.of(http);
  } catch {
    return undefined;
  }
}

/** Also lets the guard accept the URL's own host and origin. */
export function readPublicUrl(
  option: MountOptions<never>['publicUrl'],
  guard: HostGuard,
): PublicUrl | undefined {
  if (option === undefined) return undefined;
  if (typeof option === 'function') return computedUrl(option, guard);

  const url = parse(option);
  if (!url) throw new TypeError(`publicUrl must be ${RULE}, or a function that gives one.`);
  guard.allow(url);
  const { origin, pathname } = url;
  const pattern = new PathPattern(pathname);
  const fixed = asResource(url);
  return {
    path: pathOf(pathname),
    of: pattern.hasParams
      ? ({ params }) => origin + pattern.fill((name) => segment(params, name))
      : () => fixed,
    require: (check) => check(url),
  };
}

function computedUrl(compute: (request: never) => string, guard: HostGuard): PublicUrl {
  const checks: ((url: URL) => void)[] = [];
  function urlOf(http: HttpTransaction): URL {
    guard.checkHost(http);
    const url = parse(markHandled(compute(http.request as never)));
    if (!url) throw new UsageError(`The publicUrl function must give ${RULE}.`);
    guard.checkPublicHost(url.host);
    for (const check of checks) check(url);
    return url;
  }
  guard.allowOwnOrigin((http) => urlOf(http).origin);
  return { path: undefined, of: (http) => asResource(urlOf(http)), require: (check) => checks.push(check) };
}
