import type { FastifyInstance } from 'fastify';
import { PathTemplate } from '../path-template.js';
import type { Route } from '../route.js';
import { holdsValues } from '../transports/other-routes.js';
import type { RouteRequest } from '../transports/transport.js';
import { declaredRoutes, markOf } from './declared-routes.js';
import type { Match } from './guard.js';

const urlsByRoute = new WeakMap<Route, string[]>();

/** The parameters of the route that takes a path, or `undefined` if none does. */
export function paramsAt(app: FastifyInstance, method: string, url: string): object | undefined {
  return app.findRoute({ method, url })?.params;
}

/** The paths under which the app declares a route. There are none if a more general route serves it. */
function declaredUrls(app: FastifyInstance, route: Route): string[] {
  if (!urlsByRoute.has(route)) {
    const shaped = (declaredRoutes(app) ?? [])
      .filter(({ method }) => method === route.method)
      .map(({ url }) => PathTemplate.fromRouter(url))
      .filter((template) => template.hasShapeOf(route.path.neutral));
    urlsByRoute.set(
      route,
      route.path.closest(shaped, (template) => template).map(({ source }) => source),
    );
  }
  return urlsByRoute.get(route)!;
}

/** Whether the route that Fastify has chosen is the tool's own, and reads the values as they were meant. */
export function isOwnRoute(app: FastifyInstance, { route, path }: RouteRequest, match: Match): boolean {
  const { params, url, config, isRewritten } = match;
  const hasValues = params !== undefined && holdsValues(Object.values(params), path);
  if (route.mark) return markOf(config) === route.mark && hasValues;
  if (path.values.size === 0) return true;
  const own = declaredUrls(app, route);
  if (own.length > 0) return own.includes(url!) && hasValues;

  // A more general route serves it, such as `/:model/:id`, a wildcard, or middleware before the 404 handler.
  const neutral = isRewritten ? undefined : paramsAt(app, route.method, route.path.neutral);
  if (neutral && Object.keys(neutral).join() !== Object.keys(params ?? {}).join()) return false;
  return hasValues || params === undefined || '*' in params;
}

/** Whether an app that has booted has a route for a path. A wildcard that takes every path does not count. */
export function hasFastifyRoute(app: FastifyInstance, route: Route): boolean {
  const { method, path } = route;
  const isTaken = (sample: string): boolean => {
    const params = paramsAt(app, method, sample) as Record<string, string> | undefined;
    return params !== undefined && params['*']?.replace(/^\/?/, '/') !== sample;
  };
  return (
    declaredUrls(app, route).length > 0 ||
    path.samples.some(isTaken) ||
    app.hasRoute({ method, url: path.source })
  );
}
