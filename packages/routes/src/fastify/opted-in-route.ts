import { listOf, objectOf } from '#core';
import { lacksFile } from '../bodies.js';
import { describeRoute } from '../described-route.js';
import { lackOfHeaders } from '../header-arguments.js';
import { chooseContent } from '../media-types.js';
import type { RouteToolOptions } from '../options.js';
import { PathTemplate } from '../path-template.js';
import { UnsupportedRoute, type Route, type RouteHeader } from '../route.js';
import { fieldsOf } from '../schemas/fields.js';
import { linkSchema } from '../schemas/link.js';
import { markOf, type DeclaredRoute } from './declared-routes.js';

/** Gives `otherwise()` for schemas that cannot be read, such as Joi's. */
function readOr<Value>(read: () => Value, otherwise: (() => Value) | undefined): Value {
  try {
    return read();
  } catch (error) {
    if (!otherwise || !(error instanceof UnsupportedRoute)) throw error;
    return otherwise();
  }
}

/** The headers that satisfy a route's constraints. A regular expression for the host is left to the client's own. */
function headersFor({ version, host }: Record<string, unknown>): Route['headers'] {
  return {
    ...(typeof version === 'string' && { 'accept-version': version }),
    ...(typeof host === 'string' && { host }),
  };
}

function requireFile({ body }: Route, consumes: readonly string[]): void {
  if (!lacksFile(body ?? { ...chooseContent(consumes, () => ({})), isRequired: false })) return;
  throw new UnsupportedRoute(
    "it takes multipart, and no argument is a file. Give upload: 'field', or describe the file in the body's schema as " +
      "{ type: 'string', format: 'binary' }. If it takes no file, add 'application/json' to consumes.",
  );
}

function declaredHeaders(schema: unknown, shared: readonly unknown[]): RouteHeader[] {
  const read = (): RouteHeader[] => {
    const { properties, required } = fieldsOf(linkSchema(schema, shared));
    return [...properties].map(([name, field]) => ({ name, schema: field, isRequired: required.has(name) }));
  };
  return schema === undefined ? [] : readOr(read, () => []);
}

function refuseRequiredHeaders(declared: readonly RouteHeader[], tool: RouteToolOptions): void {
  const required = declared.filter(({ isRequired }) => isRequired).map(({ name }) => name);
  const lack = lackOfHeaders(required, tool.headerArguments);
  if (lack) throw new UnsupportedRoute(lack);
}

/** Describes a route that has `config.mcp`. It throws an `UnsupportedRoute` for one whose tool could never succeed. */
export function routeOf({ method, url, scope, options }: DeclaredRoute, tool: RouteToolOptions): Route {
  const { params, query, querystring = query, body, headers, ...others } = objectOf(options.schema);
  const consumes = listOf(others.consumes).map(String);
  const shared = Object.values(scope.getSchemas());
  const path = PathTemplate.fromRouter(url);
  const route = readOr(
    () => describeRoute(method, path, { params, query: querystring, body, consumes }, shared),
    tool.input && (() => describeRoute(method, path, {})),
  );
  if (tool.upload === undefined) requireFile(route, consumes);
  if (!tool.headers) refuseRequiredHeaders(declaredHeaders(headers, shared), tool);
  return {
    ...route,
    describeHeader: (name) =>
      declaredHeaders(headers, shared).find((each) => each.name.toLowerCase() === name),
    headers: headersFor(objectOf(options.constraints)),
    mark: markOf(options.config),
  };
}
