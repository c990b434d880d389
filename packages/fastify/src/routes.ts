import type { HttpEndpoint, HttpRoute, PublicHttpRoute } from '#core';
import fastifySse from '@fastify/sse';
import type {
  FastifyError,
  FastifyInstance,
  FastifyReply,
  FastifyRequest,
  RouteOptions,
  RouteShorthandOptions,
} from 'fastify';
import { ignoreBodies, isBodyError, keepBodies, parseBodies, streamBodies } from './body.js';
import { EventStreams } from './event-streams.js';
import { copyOf, type McpRouteOptions } from './route-options.js';
import { FastifyTransaction } from './transaction.js';

/** Keeps our routes out of the document that `@fastify/swagger` writes. */
const HIDDEN = { hide: true } as RouteShorthandOptions['schema'];

/** The longest `handlerTimeout` that Fastify takes. A route cannot turn the app's own off. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/** The app's `handlerTimeout` answers 503 while the tool runs on, and a proxy would then run it again. */
function withoutHandlerTimeout({ initialConfig }: FastifyInstance): { handlerTimeout?: number } {
  const { handlerTimeout } = initialConfig as { handlerTimeout?: number };
  return handlerTimeout ? { handlerTimeout: LONGEST_TIMEOUT_MS } : {};
}

/** What every route of ours has in common. */
function optionsFor(route: HttpRoute, streams?: EventStreams): RouteShorthandOptions {
  // Whatever is not about the body, such as a hook's 401 or 429, goes on to the app's error handler.
  function errorHandler(error: FastifyError, request: FastifyRequest, reply: FastifyReply): FastifyReply {
    if (!isBodyError(error, request)) throw error;
    // Fastify has asked to close the connection, which would cut off the refusal, and which HTTP/2 forbids.
    reply.removeHeader('connection');
    route.handle(new FastifyTransaction(request, reply, streams), { status: error.statusCode ?? 400 });
    return reply;
  }
  return { errorHandler, bodyLimit: route.bodyLimit, exposeHeadRoute: false, schema: { ...HIDDEN } };
}

export async function endpointRoutes(
  scope: FastifyInstance,
  endpoint: HttpEndpoint,
  routeOptions: McpRouteOptions,
): Promise<void> {
  const streams = new EventStreams();
  // Last, so that hooks which the app's plugins have put on this route see streams too.
  scope.addHook('onRoute', (route) => void (route.onSend = [route.onSend ?? [], streams.onSend].flat()));

  function serve(request: FastifyRequest, reply: FastifyReply): FastifyReply {
    endpoint.handle(new FastifyTransaction(request, reply, streams));
    return reply;
  }

  function route(app: FastifyInstance, own: Pick<RouteOptions, 'method' | 'handler' | 'sse'>): void {
    const { path } = endpoint;
    const { constraints } = routeOptions;
    const options = (url: string): RouteOptions => ({
      ...copyOf(routeOptions),
      ...optionsFor(endpoint, streams),
      ...withoutHandlerTimeout(app),
      ...own,
      url,
    });
    const base = app.prefix.replace(/\/$/, '') + path;
    if (base !== '') app.route(options(path));
    // With `ignoreTrailingSlash`, the first route has covered this one.
    if (!app.hasRoute({ method: [own.method].flat()[0]!, url: `${base}/`, constraints })) {
      app.route({ ...options(`${path}/`), prefixTrailingSlash: 'slash' });
    }
  }

  await scope.register(async (app) => {
    parseBodies(app, endpoint);
    // If a hook wraps the handler in an async function, Fastify ends the reply when that resolves. Returning
    // the reply makes it wait, but costs several listeners, so that is done only for a wrapped handler.
    let isWrapped = false;
    app.addHook('onRoute', (each) => void (isWrapped ||= each.handler !== handler));
    function handler(request: FastifyRequest, reply: FastifyReply): FastifyReply | undefined {
      serve(request, reply);
      return isWrapped ? reply : undefined;
    }
    // Few of these replies become streams, and `@fastify/sse` would prepare each of them for one.
    route(app, { method: 'POST', handler });
  });
  await scope.register(async (app) => {
    ignoreBodies(app);
    await app.register(fastifySse.default);
    route(app, { method: 'GET', handler: serve, sse: { kind: 'manual', heartbeat: false } });
    route(app, { method: ['DELETE', 'OPTIONS', 'HEAD', 'PUT', 'PATCH'], handler: serve });
  });
}

/** The routes below the endpoint's own path. */
export async function publicRoutes(
  scope: FastifyInstance,
  endpoint: HttpEndpoint,
  routeOptions: McpRouteOptions,
): Promise<void> {
  for (const route of endpoint.publicRoutes) {
    await scope.register(async (app) => {
      if (route.streams) streamBodies(app);
      else keepBodies(app);
      const url = endpoint.path + route.path;
      addPublicRoute(app, url, route, routeOptions);
      // Fastify's 404 would log a secret URL to which someone has added a slash or a file's name.
      if (route.isSecret) addPublicRoute(app, `${url}/*`, route, routeOptions);
    });
  }
}

/** Has Fastify's own log lines show the route's pattern in place of the request's URL. */
const WITHOUT_URL = {
  logSerializers: {
    req: ({ method, routeOptions, host, ip }: FastifyRequest) => ({
      method,
      url: routeOptions.url,
      host,
      remoteAddress: ip,
    }),
  },
};

/** A public route gets none of the endpoint's hooks, which may ask for a credential. */
export function addPublicRoute(
  app: FastifyInstance,
  url: string,
  route: PublicHttpRoute,
  { config, constraints }: McpRouteOptions,
): void {
  if (app.hasRoute({ method: 'GET', url: app.prefix + url, constraints })) return;
  app.route({
    ...optionsFor(route),
    ...(route.streams && withoutHandlerTimeout(app)),
    ...(route.isSecret && WITHOUT_URL),
    method: [...route.methods],
    url,
    config: { ...config, mcpPublic: true },
    constraints,
    handler(request, reply) {
      route.handle(new FastifyTransaction(request, reply, undefined));
      return reply;
    },
  });
}

/**
 * Writes a path's last character as a parameter, so that the app can still declare that path, and goes first.
 * Fastify would take two paths whose whole last segment is a parameter to be the same route.
 */
export function asFallback(path: string): string {
  return path.replace(/.$/, (last) => `:name(^${last}$)`);
}
