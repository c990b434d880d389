import type { RequestListener } from 'node:http';
import { frameOf, originOf } from '#core';
import type { FastifyInstance } from 'fastify';
import { leavesExpressRoute } from '../express/routes.js';
import { fastifyTransport } from '../fastify/transport.js';
import { dispatch } from './in-process.js';
import { amongKnown, leavesRoute, type KnownRoute } from './other-routes.js';
import type { Transport } from './transport.js';

export function isFastify(app: unknown): app is FastifyInstance {
  return typeof (app as Partial<FastifyInstance> | null | undefined)?.routing === 'function';
}

function listenerTransport(app: RequestListener): Transport {
  return async (request, ctx) => {
    if (request.path.values.size > 0 && leavesExpressRoute(app, request)) throw leavesRoute(request);
    return dispatch(app, request, originOf(frameOf(ctx).call.exchange), ctx);
  };
}

/** Calls an app's routes in this process. `documented` are operations that its router may not tell apart. */
export function appTransport(owner: string, app: unknown, documented?: readonly KnownRoute[]): Transport {
  if (!isFastify(app) && typeof app !== 'function') {
    throw new TypeError(`${owner}: app must be a Fastify instance or an Express app.`);
  }
  const send = isFastify(app) ? fastifyTransport(app) : listenerTransport(app as RequestListener);
  if (!documented) return send;
  // Where Fastify ignores case, its own router says so.
  const selectsKnown = amongKnown(documented, !isFastify(app));

  return async (request, ctx) => {
    const { route, path } = request;
    if (path.values.size > 0 && selectsKnown(route, path.text)) throw leavesRoute(request);
    return send(request, ctx);
  };
}
