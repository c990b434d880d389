import { checkAtStart, isObject, quote, type Definition, type Schema } from '#core';
import { describeRoute } from './described-route.js';
import { hasExpressRoute } from './express/routes.js';
import { whenBooted } from './fastify/readiness.js';
import { hasFastifyRoute } from './fastify/routes.js';
import type { App, RouteToolOptions } from './options.js';
import { PathTemplate } from './path-template.js';
import { refinerOf } from './refinements.js';
import { routeTool } from './route-tool.js';
import { UnsupportedRoute, type Route } from './route.js';
import { appTransport, isFastify } from './transports/app.js';
import type { Transport } from './transports/transport.js';

/** The options of `defineRouteTool`. */
export interface DefineRouteToolOptions extends Omit<RouteToolOptions, 'name'> {
  /** The app that has the route. For a route of a router or a plugin, give the app at the top. */
  app: App;
  /** The method and the whole path, as in `GET /projects/:id`. */
  route: string;
  /** The schema of the path's parameters. Default: those in `input`, or else strings. */
  params?: Schema;
  /** The schema of the query. Default: for a GET or DELETE, the rest of `input`. */
  query?: Schema;
  /** The schema of the JSON body. Default: for other methods, the rest of `input`. */
  body?: Schema;
}

function requireRoute(owner: string, { method, path }: Route, exists: boolean): void {
  if (exists) return;
  throw new TypeError(
    `${owner}: the app has no route ${method} ${path.source}. Give the app at the top, and the method and the whole ` +
      'path as it declares them, with every prefix. If middleware serves that path, give as app a plain function ' +
      'that passes the request on, such as (req, res) => app(req, res).',
  );
}

/** Makes a tool for `addTool` that calls one route of an Express or Fastify app, in process. */
export function defineRouteTool(name: string, options: DefineRouteToolOptions): Definition<'tool'> {
  const owner = `Tool ${quote(name)}`;
  const [, method, source] =
    /^([a-z-]+) +(\/\S*)$/i.exec(isObject(options as unknown) ? options.route : '') ?? [];
  if (!method || !source)
    throw new TypeError(`${owner}: give route as a method and a path, as in 'GET /projects/:id'.`);
  const { app, route: _route, params, query, body, ...toolOptions } = options;
  const transport = appTransport(owner, app);
  const path = /\{\w+\}/.test(source) ? PathTemplate.fromOpenApi(source) : PathTemplate.fromRouter(source);
  const shared = isFastify(app) ? Object.values(app.getSchemas()) : [];
  try {
    const route = describeRoute(method.toUpperCase(), path, { params, query, body }, shared);
    const refine = refinerOf(owner, { params, query, body }, toolOptions.upload);
    const define = (send: Transport): Definition<'tool'> =>
      routeTool(name, { ...route, sendsDefaults: true, refine }, send, toolOptions);
    // The app may declare the route after its tool.
    if (isFastify(app)) {
      const tool = define(transport);
      whenBooted(app, () => requireRoute(owner, route, hasFastifyRoute(app, route)));
      return tool;
    }
    let isFound = false;
    const check = (): void => requireRoute(owner, route, (isFound ||= hasExpressRoute(app, route)));
    // The start does not see the tool of a source, or one that is added later.
    const tool = define((request, ctx) => {
      check();
      return transport(request, ctx);
    });
    checkAtStart(tool, check);
    return tool;
  } catch (error) {
    throw error instanceof UnsupportedRoute
      ? new TypeError(`${owner}: ${error.message}`, { cause: error })
      : error;
  }
}
