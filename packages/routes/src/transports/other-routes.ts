import { quote, ToolError } from '#core';
import { escapeRegExp, type FilledPath } from '../path-template.js';
import { UnsupportedRoute, type LinkedSchema, type Parameter, type Route } from '../route.js';
import { keywordOf } from '../schemas/parts.js';
import type { RouteRequest, Transport } from './transport.js';

// A path value such as `export` in `/projects/:id` may select another route, here `/projects/export`. Such a route
// takes the real path, although it does not take the one with neutral values.

/** An operation of a document. */
export interface KnownRoute extends Pick<Route, 'method' | 'path'> {
  /** Reads its parameters. It is called only for an operation that a request seems to select. */
  parameters(): readonly Parameter[];
}

export function leavesRoute({ route, path }: RouteRequest): ToolError {
  const label = `${route.method} ${route.path.source}`;
  if (path.values.size === 0)
    return new ToolError(`The request would not reach ${label}, so it was not run.`);
  const given = [...path.values].map(([{ name }, value]) => `${name} ${quote(value)}`).join(' and ');
  return new ToolError(`With ${given}, the request would not reach ${label}. Check the value.`);
}

/** Whether the parameters that a router has found hold each of the path's values, in order. */
export function holdsValues(found: readonly unknown[], { values }: FilledPath): boolean {
  let next = 0;
  return [...values.values()].every((value) => (next = found.indexOf(value, next) + 1) > 0);
}

/** A regular expression for all that a parameter allows, if its schema narrows that. */
function expressionOf(schema: LinkedSchema): string | undefined {
  const listed = keywordOf(schema, 'enum') ?? [keywordOf(schema, 'const')];
  if (Array.isArray(listed) && listed.every((value) => /^(?:string|number|boolean)$/.test(typeof value)))
    return listed.map((value) => escapeRegExp(String(value))).join('|');
  if (keywordOf(schema, 'type') === 'integer') return '-?\\d+';
  // Only a pattern that is anchored at both ends, and reads the same inside a larger expression, can stand in one.
  return /^\^((?:\[\^|\\[^pPk\d]|[^^$|\\]|\|(?=[^(]*\)))*)\$$/.exec(
    String(keywordOf(schema, 'pattern')),
  )?.[1];
}

function expressionsOf(known: KnownRoute): Map<string, string | undefined> {
  try {
    const plain = known
      .parameters()
      .filter(({ place, style }) => place === 'path' && style.name === 'simple');
    return new Map(plain.map(({ name, schema }) => [name, expressionOf(schema)]));
  } catch (error) {
    if (error instanceof UnsupportedRoute) return new Map();
    throw error;
  }
}

type Matcher = (path: string) => boolean;

/** Whether an operation takes a path, with values that its parameters allow. */
function matcherOf(known: KnownRoute, ignoresCase: boolean): Matcher {
  const hasShape = known.path.matcher(ignoresCase);
  let allowsValues: Matcher | undefined;
  return (path) =>
    hasShape(path) && (allowsValues ??= known.path.matcher(ignoresCase, expressionsOf(known)))(path);
}

/** How the router of a document's API may read a path. */
interface Leniency {
  readonly ignoresCase: boolean;
  /** Proxies and many frameworks decode `%2F` before they route. */
  readonly decodesSlashes: boolean;
}

/** Makes a transport refuse a request whose values select another operation of the document. */
export function avoidingOthers(
  send: Transport,
  known: readonly KnownRoute[],
  { ignoresCase, decodesSlashes }: Leniency,
): Transport {
  const rivalsByRoute = new WeakMap<Route, Matcher[]>();
  const rivalsOf = ({ method, path }: Route): Matcher[] =>
    known
      .filter((other) => other.method === method && other.path.source !== path.source)
      .filter((other) => other.path.mayOverlap(path) && !other.path.matcher(ignoresCase)(path.neutral))
      .map((other) => matcherOf(other, ignoresCase));

  return async (request, ctx) => {
    const { route, path } = request;
    if (path.values.size === 0) return send(request, ctx);
    if (!rivalsByRoute.has(route)) rivalsByRoute.set(route, rivalsOf(route));
    const readings = decodesSlashes ? [path.text, path.text.replace(/%2F|%5C/g, '/')] : [path.text];
    if (rivalsByRoute.get(route)!.some((matches) => readings.some(matches))) throw leavesRoute(request);
    return send(request, ctx);
  };
}
