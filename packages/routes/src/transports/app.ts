import type { RequestListener } from 'node:http';
import { frameOf, originOf } from '#core';
import type { FastifyInstance } from 'fastify';
import { leavesExpressRoute } from '../express/routes.js';
import { fastifyTransport } from '../fastify/transport.js';
import { dispatch } from './in-process.js';
import { leavesRoute } from './other-routes.js';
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

/** Calls an app's routes in this process. */
export function appTransport(owner: string, app: unknown): Transport {
  if (isFastify(app)) return fastifyTransport(app);
  if (typeof app === 'function') return listenerTransport(app as RequestListener);
  throw new TypeError(`${owner}: app must be a Fastify instance or an Express app.`);
}
