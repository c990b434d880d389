import { PathTemplate } from '../path-template.js';
import type { Route } from '../route.js';
import { holdsValues } from '../transports/other-routes.js';
import type { RouteRequest } from '../transports/transport.js';
import { candidatesAt, type Candidate } from './layers.js';

function templatesOf({ paths = [] }: Candidate): PathTemplate[] {
  return paths.filter((path) => typeof path === 'string').map((path) => PathTemplate.fromRouter(path));
}

function hasWildcard(candidate: Candidate): boolean {
  return templatesOf(candidate).some(({ placeholders }) => placeholders.some(({ isRest }) => isRest));
}

/** The routes whose path has the shape of what is left of the neutral path, whatever values they allow. */
function sameShaped(neutral: readonly Candidate[]): { layer: object; template: PathTemplate }[] {
  return neutral.flatMap((candidate) =>
    templatesOf(candidate)
      .filter((template) => template.hasShapeOf(candidate.rest))
      .map((template) => ({ layer: candidate.layer, template })),
  );
}

/**
 * Whether the values of a request bring it past a route, or middleware, that other values would not.
 * Throws if it would pass a router that cannot be read.
 */
export function leavesExpressRoute(
  app: object,
  { route: { method, path: template }, path }: RouteRequest,
): boolean {
  if (template.placeholders.some(({ pattern }) => pattern) && !template.matcher(true)(path.text)) return true;
  const reached = candidatesAt(app, method, path.text)?.filter(({ values }) => values) ?? [];
  const neutral = candidatesAt(app, method, template.neutral) ?? [];
  const usual = new Set(neutral.filter(({ values }) => values).map(({ layer }) => layer));
  // Middleware is on the way to the route if its mount point reads each value as a parameter, or ends before it.
  const isOnTheWay = ({ values, rest }: Candidate): boolean =>
    [...path.values.values()].every(
      (value) => values!.includes(value) || rest.includes(encodeURIComponent(value)),
    );
  const others = reached.filter((each) => !usual.has(each.layer) && (each.paths || !isOnTheWay(each)));
  const opaque = reached.findIndex(({ isOpaque }) => isOpaque);
  if (others.length === 0 && opaque < 0) return false;

  // Express takes routes in order, and an earlier one may only pass the request on. So the last that fits is the end.
  const shaped = sameShaped(neutral);
  const own = template.closest(shaped, (each) => each.template).map(({ layer }) => layer);
  const end = reached.findLastIndex((each) =>
    shaped.length > 0
      ? shaped.some(({ layer }) => layer === each.layer)
      : usual.has(each.layer) && each.paths && !hasWildcard(each),
  );
  if (opaque >= 0 && (end < 0 || opaque < end)) {
    throw new Error(
      `${method} ${template.source} was not run: it passes an Express app or router that cannot be read, as when ` +
        'instrumentation wraps it, so an argument could select another route. Have the instrumentation ignore routers. ' +
        'To go without that check, give app: (req, res) => app(req, res).',
    );
  }
  if (end >= 0) return others.some((each) => reached.indexOf(each) <= end && !own.includes(each.layer));
  // A regular expression refuses the neutral value, so the one route that reads the values is the tool's own.
  return shaped.length > 0 || others.length > 1 || !holdsValues(others[0]!.values!, path);
}

/** Whether an app has a route for a path, or middleware right at it. A wildcard that takes every path does not count. */
export function hasExpressRoute(app: object, { method, path }: Route): boolean {
  const serves = (candidate: Candidate, sample: string): boolean => {
    const { paths, rest, values, isOpaque } = candidate;
    if (isOpaque) return true;
    if (!paths) return rest !== sample && /^(?:\/|(?:\/1)+)$/.test(rest);
    if (paths.some((each) => each instanceof RegExp)) return true;
    const takesAll = rest === sample && paths.some((each) => /^[/{(.]*\*\w*[})]*$/.test(String(each)));
    return values !== undefined && !takesAll;
  };
  const neutral = candidatesAt(app, method, path.neutral);
  return (
    !neutral ||
    sameShaped(neutral).length > 0 ||
    path.samples.some((sample) => candidatesAt(app, method, sample)!.some((each) => serves(each, sample)))
  );
}
