import type { RequestListener } from 'node:http';
import { callOf, originOf } from '#core';
import type { FastifyInstance } from 'fastify';
import { declaredRoutes } from '../fastify/declared-routes.js';
import { readinessOf } from '../fastify/readiness.js';
import { PathTemplate } from '../path-template.js';
import { dispatch } from './in-process.js';
import {
  amongKnown,
  leavesExpressRoute,
  leavesFastifyRoute,
  leavesRoute,
  type KnownRoute,
} from './other-routes.js';
import type { RouteRequest, Transport } from './transport.js';

/** For a client that named none, as on stdio. It is not `localhost`, which an app may trust. */
const UNKNOWN_HOST = 'mcp.invalid';

export function isFastify(app: unknown): app is FastifyInstance {
  return typeof (app as Partial<FastifyInstance> | null | undefined)?.routing === 'function';
}

function routesOf(app: FastifyInstance): KnownRoute[] {
  return (declaredRoutes(app) ?? []).map(({ method, url }) => ({
    method,
    path: PathTemplate.fromRouter(url),
  }));
}

/** Calls an app's routes in this process. `documented` are routes that are known besides those in its router. */
export function appTransport(owner: string, app: unknown, documented: readonly KnownRoute[] = []): Transport {
  if (!isFastify(app) && typeof app !== 'function') {
    throw new TypeError(`${owner}: app must be a Fastify instance or an Express app.`);
  }
  const listener = (isFastify(app) ? app.routing : app) as RequestListener;
  // Where Fastify ignores case, its own router says so.
  const selectsKnown = isFastify(app)
    ? amongKnown(() => [...documented, ...routesOf(app)], false)
    : amongKnown(() => documented, true);
  const selectsOther = (request: RouteRequest): boolean =>
    selectsKnown(request.route, request.path.text) ||
    (isFastify(app) ? leavesFastifyRoute(app, request) : leavesExpressRoute(app, request));
  let untilReady = isFastify(app) ? readinessOf(app) : undefined;

  return async (request, ctx) => {
    const { exchange } = callOf(ctx);
    // Only a task has a stored origin.
    if (untilReady) await untilReady(exchange.origin !== undefined);
    untilReady = undefined;
    const origin = originOf(exchange);
    request.headers.host ??= origin.host ?? UNKNOWN_HOST;
    if (request.path.values.size > 0 && selectsOther(request)) throw leavesRoute(request);
    return dispatch(listener, request, origin, ctx);
  };
}
