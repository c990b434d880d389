import { subscribe } from 'node:diagnostics_channel';
import type { FastifyInstance, RouteOptions } from 'fastify';
import { addGuard } from './guard.js';

/** One method of a Fastify route. */
export interface DeclaredRoute {
  readonly method: string;
  readonly url: string;
  /** The instance, or the plugin's scope, that declared it. */
  readonly scope: FastifyInstance;
  /** Later `onRoute` hooks may still change these. */
  readonly options: RouteOptions;
}

/** By HTTP server, which all scopes of an app share. */
const routesByApp = new WeakMap<object, DeclaredRoute[]>();

const MARK = Symbol('mcp-mount route');

/** What identifies a route that opted in. Of all its options, a request can read only its `config`. */
export function markOf(config: object | undefined): symbol | undefined {
  return (config as { [MARK]?: symbol } | undefined)?.[MARK];
}

/** Calls `listener` for each route that this scope, or one below it, declares from now on. */
export function watchRoutes(app: FastifyInstance, listener: (route: DeclaredRoute) => void): void {
  let lastGet: string | undefined;
  app.addHook('onRoute', function (options) {
    const { config } = options;
    if (config?.mcp && !markOf(config)) options.config = Object.assign({ [MARK]: Symbol() }, config);
    // Fastify reuses the options for the same path with a trailing slash, so the URL is read now.
    const { url } = options;
    const path = url.replace(/\/$/, '');
    for (const method of [options.method].flat()) {
      if (method === 'GET') lastGet = path;
      // Each GET comes again as a HEAD, with the same config.
      if (method !== 'HEAD' || path !== lastGet) listener({ method, url, scope: this, options });
    }
  });
}

/** Every route of the app so far, or `undefined` if the app was made before this module was loaded. */
export function declaredRoutes(app: FastifyInstance): readonly DeclaredRoute[] | undefined {
  return routesByApp.get(app.server);
}

// Fastify cannot list its routes, and a plugin sees only those declared after it has loaded. So each app
// is watched from its creation, which Fastify announces on this channel. That also makes our hook its first.
subscribe('fastify.initialization', (message) => {
  const { fastify } = message as { fastify: FastifyInstance };
  const routes: DeclaredRoute[] = [];
  routesByApp.set(fastify.server, routes);
  watchRoutes(fastify, (route) => routes.push(route));
  addGuard(fastify);
});
