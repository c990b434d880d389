import { invalidRequest } from '../protocol/errors.js';
import type { HostRequest } from '../protocol/register.js';
import type { MaybePromise } from '../support/maybe-promise.js';
import { askProvider, type AttachedAuth } from './auth-provider.js';
import type { HttpExchange } from './http-exchange.js';
import { METADATA_PATH, type ResourceMetadata } from './resource-metadata.js';
import type { PublicRoute } from './routes.js';
import type { BodyFailure, HttpTransaction } from './transaction.js';
import { unreadable } from './unreadable.js';

const BODY_LIMIT = 64 * 1024;
const READING_METHODS = ['GET', 'HEAD', 'OPTIONS'];

/** What public routes need of their endpoint. */
interface Endpoint {
  exchangeFor(http: HttpTransaction): HttpExchange;
  refuse(exchange: HttpExchange, error: unknown): void;
  /** Rejects unless the request's host is allowed and the mount is serving. */
  requireReady(http: HttpTransaction): Promise<void>;
}

/** The routes that need no credential: the resource's metadata, and those of its own authorization server. */
export function publicRoutes(
  metadata: ResourceMetadata,
  provider: AttachedAuth | undefined,
  endpoint: Endpoint,
): PublicRoute[] {
  const document = {
    ...routeOf(METADATA_PATH, endpoint, ({ http }) => metadata.serve(http)),
    wantsBareRoot: true,
  };
  if (!provider) return [document];
  const paths = [...provider.wellKnown.map((name) => `/.well-known/${name}`), ...provider.paths];
  const providerRoutes = paths.map((path) =>
    routeOf(path, endpoint, async ({ http, log }) => {
      await endpoint.requireReady(http);
      const resource = metadata.publicUrl.of(http);
      const request = http.request as HostRequest;
      await askProvider(provider, http, { path, resource, tenant: http.params.tenant, request, log });
    }),
  );
  const barePath = `/.well-known/${provider.bareWellKnown}`;
  return [document, ...providerRoutes.map((route) => ({ ...route, wantsBareRoot: route.path === barePath }))];
}

function routeOf(
  path: string,
  endpoint: Endpoint,
  serve: (exchange: HttpExchange) => MaybePromise<void>,
): PublicRoute {
  async function handle(http: HttpTransaction, failure?: BodyFailure): Promise<void> {
    const exchange = endpoint.exchangeFor(http);
    try {
      if (!failure) return await serve(exchange);
      http.discardBody();
      if (failure.status !== 413) throw unreadable(http, failure, BODY_LIMIT);
      throw invalidRequest(
        `The body is larger than ${failure.limit ?? BODY_LIMIT} bytes. Send less.`,
        'too-large',
      );
    } catch (error) {
      endpoint.refuse(exchange, error);
    }
  }
  const isWellKnown = path.startsWith('/.well-known/');
  const methods = isWellKnown ? READING_METHODS : [...READING_METHODS, 'POST'];
  return { path, isWellKnown, wantsBareRoot: false, methods, bodyLimit: BODY_LIMIT, handle };
}
