import { isObject, quote, type Definition, type Schema } from '#core';
import { describeRoute } from './described-route.js';
import type { App, RouteToolOptions } from './options.js';
import { PathTemplate } from './path-template.js';
import { routeTool } from './route-tool.js';
import { UnsupportedRoute } from './route.js';
import { appTransport, isFastify } from './transports/app.js';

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
    return routeTool(
      name,
      { ...describeRoute(method.toUpperCase(), path, { params, query, body }, shared), sendsDefaults: true },
      transport,
      toolOptions,
    );
  } catch (error) {
    throw error instanceof UnsupportedRoute
      ? new TypeError(`${owner}: ${error.message}`, { cause: error })
      : error;
  }
}
