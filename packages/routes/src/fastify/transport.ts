import type { RequestListener } from 'node:http';
import { frameOf, originOf } from '#core';
import type { FastifyInstance } from 'fastify';
import { dispatch } from '../transports/in-process.js';
import { leavesRoute } from '../transports/other-routes.js';
import type { Transport } from '../transports/transport.js';
import { addGuard, guardRequest, isGuarded } from './guard.js';
import { readinessOf } from './readiness.js';
import { isOwnRoute, paramsAt } from './routes.js';

/** Calls the routes of a Fastify app in this process. */
export function fastifyTransport(app: FastifyInstance): Transport {
  addGuard(app);
  let untilReady: ReturnType<typeof readinessOf> | undefined = readinessOf(app);

  return async (request, ctx) => {
    const { exchange } = frameOf(ctx).call;
    // Only a task has a stored origin.
    if (untilReady) await untilReady(exchange.origin !== undefined);
    untilReady = undefined;

    const { route, path } = request;
    // Without the hook, the router still tells the parameters of the route that it would choose.
    if (!isGuarded(app) && !isOwnRoute(app, request, { params: paramsAt(app, route.method, path.text) }))
      throw leavesRoute(request);

    let isOwn = true;
    const listener: RequestListener = (message, response) => {
      guardRequest(message, (match) => (isOwn = isOwnRoute(app, request, match)));
      app.routing(message, response);
    };
    const reply = await dispatch(listener, request, originOf(exchange), ctx);
    if (!isOwn) throw leavesRoute(request);
    return reply;
  };
}
