import type { PublicRoute } from '../extensions/public-route.js';
import { invalidRequest, UsageError } from '../protocol/errors.js';
import type { HostRequest } from '../protocol/register.js';
import type { Mount } from '../server/mount.js';
import type { MaybePromise } from '../support/maybe-promise.js';
import type { HttpExchange } from './http-exchange.js';
import { PathPattern, pathOf } from './path-pattern.js';
import type { PublicUrl } from './public-url.js';
import { METADATA_PATH, type ResourceMetadata } from './resource-metadata.js';
import type { PublicHttpRoute } from './routes.js';
import type { BodyFailure, HttpTransaction } from './transaction.js';
import { unreadable } from './unreadable.js';
import { serveStreams, serveWhole } from './web-messages.js';

const BODY_LIMIT = 64 * 1024;
const READING_METHODS = ['GET', 'HEAD', 'OPTIONS'];
const OTHER_METHODS = ['PUT', 'PATCH', 'DELETE'];

/** What public routes need of their endpoint. */
export interface PublicSite {
  readonly mount: Mount;
  readonly publicUrl: PublicUrl | undefined;
  exchangeFor(http: HttpTransaction, isSecret: boolean): HttpExchange;
  refuse(exchange: HttpExchange, error: unknown): void;
  /** Rejects unless the request's host is allowed and the mount is serving. */
  requireReady(http: HttpTransaction): Promise<void>;
}

/** The resource's metadata is served to any host name, and whether or not the server has started. */
export function metadataRoute(metadata: ResourceMetadata, site: PublicSite): PublicHttpRoute {
  return httpRouteOf({ path: METADATA_PATH, wantsBareRoot: true }, site, ({ http }) => metadata.serve(http));
}

/** A route of an extension or an auth provider, as a host serves it. */
export function publicRoute(route: PublicRoute, site: PublicSite): PublicHttpRoute {
  const pattern = new PathPattern(route.path);
  return httpRouteOf(route, site, async ({ http, log }) => {
    await site.requireReady(http);
    const { params } = http;
    const publicUrl = site.publicUrl?.of(http);
    const query = /\?.*/s.exec(http.url)?.[0] ?? '';
    const url = pathOf(publicUrl ?? 'http://localhost') + pattern.fill((name) => params[name]!) + query;
    function handle(init: RequestInit): Promise<Response> {
      const request = new Request(url, init);
      // A request's signal stops following the one that it was given once the request is garbage collected.
      init.signal?.addEventListener('abort', () => request);
      return route.handle(request, { publicUrl, params, request: http.request as HostRequest, log });
    }
    if (route.streams) await asCall(site.mount, http, (hangUp) => serveStreams(http, hangUp, handle));
    else await serveWhole(http, handle);
  });
}

/** Counts a transfer among the mount's calls, so that a drain waits for it and then cuts it off. */
async function asCall(
  mount: Mount,
  http: HttpTransaction,
  serve: (hangUp: AbortController) => Promise<void>,
): Promise<void> {
  mount.checkCapacity();
  const hangUp = new AbortController();
  const listeners: (() => void)[] = [];
  mount.add({
    isWaitingForClient: false,
    onEnd: (listener) => listeners.push(listener),
    interrupt() {
      hangUp.abort();
      http.abort();
    },
  });
  try {
    await serve(hangUp);
  } catch (error) {
    if (!hangUp.signal.aborted) throw error;
  } finally {
    for (const listener of listeners) listener();
  }
}

function refusalOf(http: HttpTransaction, failure: BodyFailure, streams: boolean): Error {
  if (streams && failure.status === 500) {
    return new UsageError(
      "The app has already read the request's body. Mount the MCP endpoint before the middleware that does.",
    );
  }
  if (failure.status !== 413) return unreadable(http, failure, BODY_LIMIT);
  return invalidRequest(
    `The body is larger than ${failure.limit ?? BODY_LIMIT} bytes. Send less.`,
    'too-large',
  );
}

function httpRouteOf(
  { path, wantsBareRoot = false, isSecret = false, streams = false }: Omit<PublicRoute, 'handle'>,
  site: PublicSite,
  serve: (exchange: HttpExchange) => MaybePromise<void>,
): PublicHttpRoute {
  async function handle(http: HttpTransaction, failure?: BodyFailure): Promise<void> {
    const exchange = site.exchangeFor(http, isSecret);
    try {
      if (failure) throw refusalOf(http, failure, streams);
      await serve(exchange);
    } catch (error) {
      if (failure || streams) http.discardBody();
      site.refuse(exchange, error);
    }
  }
  const isWellKnown = path.startsWith('/.well-known/');
  const methods = isWellKnown
    ? READING_METHODS
    : [...READING_METHODS, 'POST', ...(isSecret ? OTHER_METHODS : [])];
  return { path, isWellKnown, wantsBareRoot, isSecret, streams, methods, bodyLimit: BODY_LIMIT, handle };
}
