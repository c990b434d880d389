import { quote, ToolError } from '#core';
import type { FastifyInstance } from 'fastify';
import type { FilledPath } from '../path-template.js';
import type { Route } from '../route.js';
import type { RouteRequest } from './transport.js';

// A path value such as `export` in `/projects/:id` may select another route, here `/projects/export`.
// Each check asks whether a route takes the real path although it does not take one with neutral values.

/** A route that the app or its document is known to have. */
export type KnownRoute = Pick<Route, 'method' | 'path'>;

export function leavesRoute({ route, path }: RouteRequest): ToolError {
  const given = [...path.values].map(([{ name }, value]) => `${name} ${quote(value)}`).join(' and ');
  return new ToolError(
    `With ${given}, the request would not reach ${route.method} ${route.path.source}. Check the value.`,
  );
}

/** Makes the check for a list of routes, which is read when the first tool is called. */
export function amongKnown(
  known: () => readonly KnownRoute[],
  ignoresCase: boolean,
): (route: Route, path: string) => boolean {
  type Matcher = (path: string) => boolean;
  let all: (KnownRoute & { matches: Matcher })[] | undefined;
  const rivalsByRoute = new WeakMap<Route, Matcher[]>();

  function rivalsOf({ method, path }: Route): Matcher[] {
    all ??= known().map((other) => ({ ...other, matches: other.path.matcher(ignoresCase) }));
    return all
      .filter((other) => other.method === method && other.path.source !== path.source)
      .filter((other) => other.path.mayOverlap(path) && !other.matches(path.neutral))
      .map((other) => other.matches);
  }

  return (route, path) => {
    if (!rivalsByRoute.has(route)) rivalsByRoute.set(route, rivalsOf(route));
    return rivalsByRoute.get(route)!.some((matches) => matches(path));
  };
}

function holdsValues(params: Record<string, unknown>, { values }: FilledPath): boolean {
  const found = Object.values(params).filter((value) => value !== undefined);
  return found.length === values.size && [...values.values()].every((value, index) => value === found[index]);
}

/** Asks Fastify's own router, which tells the parameters of the route that it finds but not its path. */
export function leavesFastifyRoute(app: FastifyInstance, { route, path, headers }: RouteRequest): boolean {
  const constraints = { host: headers.host, version: headers['accept-version'] };
  const paramsAt = (url: string): Record<string, unknown> | undefined =>
    app.findRoute({ method: route.method, url, constraints } as never)?.params;
  const found = paramsAt(path.text);
  const names = found && Object.keys(found).join();
  const slots = [...path.values.keys()];
  const hasValues = found !== undefined && holdsValues(found, path);
  if (hasValues && names === slots.map(({ key, name }) => key ?? name).join()) return false;
  if (slots.some(({ pattern }) => pattern !== undefined)) return true;

  // The app may name its parameters otherwise than its document does, rewrite URLs, or serve them by a wildcard.
  const neutral = paramsAt(route.path.neutral);
  if (!neutral) return found !== undefined && !hasValues;
  return names !== Object.keys(neutral).join() || (!hasValues && !names.includes('*'));
}

interface LayerMatch {
  readonly path: string;
  readonly params: object;
}

/** The part of a layer of Express's router that versions 4 and 5 share. */
interface Layer extends LayerMatch {
  /** Older routers give `true`, and keep the match in the layer. */
  match(path: string): LayerMatch | boolean;
  readonly handle: { stack?: Layer[] };
  readonly route?: { path: unknown; methods: Record<string, boolean | undefined> };
}

/** The routes that a request could reach, and what is mounted on a literal path, such as another app. */
function layersAt(stack: readonly Layer[], method: string, path: string): Layer[] {
  return stack.flatMap((layer) => {
    const result = layer.match(path);
    if (!result) return [];
    const { route, handle } = layer;
    if (route) return route.methods[method] || route.methods._all ? [layer] : [];
    const match = result === true ? layer : result;
    if (handle.stack) return layersAt(handle.stack, method, path.slice(match.path.length) || '/');
    return Object.keys(match.params).length === 0 ? [layer] : [];
  });
}

export function leavesExpressRoute(app: object, { route, path }: RouteRequest): boolean {
  const router: unknown = Reflect.get(app, 'lazyrouter' in app ? '_router' : 'router');
  const { stack = [] } = (router ?? {}) as Layer['handle'];
  const method = route.method.toLowerCase();
  const neutral = layersAt(stack, method, route.path.neutral);
  const reached = layersAt(stack, method, path.text);
  const pathOf = (layer: Layer): string => String(layer.route?.path);
  const isOwn = (layer: Layer): boolean =>
    pathOf(layer).includes(':') && route.path.source.endsWith(pathOf(layer));
  if (route.path.slots.some(({ pattern }) => pattern) && !route.path.matcher(true)(path.text)) return true;

  const others = reached.filter((layer) => !neutral.includes(layer) && !isOwn(layer));
  if (others.some((layer) => !layer.route)) return true;
  const hasOwn = reached.some(isOwn) || neutral.some((layer) => layer.route && !pathOf(layer).includes('*'));
  if (others.length > (hasOwn ? 0 : 1)) return true;
  // The one that is left may be the tool's own route, with a regular expression that refuses the neutral
  // value. It is another if it has a literal in place of a value.
  const literals = others.flatMap((layer) => pathOf(layer).toLowerCase().split('/'));
  return [...path.values.values()].some((value) => literals.includes(value.toLowerCase()));
}
