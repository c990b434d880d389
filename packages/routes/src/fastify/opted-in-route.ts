import { listOf, objectOf, quote } from '#core';
import { lacksFile } from '../bodies.js';
import { describeRoute } from '../described-route.js';
import { chooseContent } from '../media-types.js';
import type { RouteToolOptions } from '../options.js';
import { PathTemplate } from '../path-template.js';
import { UnsupportedRoute, type Route } from '../route.js';
import { fieldsOf } from '../schemas/fields.js';
import { linkSchema } from '../schemas/link.js';
import { markOf, type DeclaredRoute } from './declared-routes.js';

/** The headers that a tool's request has without the `headers` option. */
const USUAL_HEADERS = /^(?:accept|accept-version|content-length|content-type|host|user-agent)$/i;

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

function refuseRequiredHeaders(schema: unknown, shared: readonly unknown[]): void {
  const required = readOr(
    () => [...fieldsOf(linkSchema(schema, shared)).required],
    () => [],
  );
  const missing = required.find((name) => !USUAL_HEADERS.test(name));
  if (missing === undefined) return;
  throw new UnsupportedRoute(
    `it requires the header ${quote(missing)}. Give config.mcp headers: (ctx) => ({ ${quote(missing)}: … }).`,
  );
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
  if (headers !== undefined && !tool.headers) refuseRequiredHeaders(headers, shared);
  return { ...route, headers: headersFor(objectOf(options.constraints)), mark: markOf(options.config) };
}
