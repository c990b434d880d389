import { isObject, objectOf } from '#core';
import { chooseContent } from './media-types.js';
import type { PathTemplate } from './path-template.js';
import type { LinkedSchema, Parameter, Route } from './route.js';
import { fieldsOf, isObjectSchema, type Fields } from './schemas/fields.js';
import { linkSchema } from './schemas/link.js';
import { keywordOf } from './schemas/parts.js';
import { queryStyleFor, SIMPLE } from './styles.js';

/** A schema for each place of a request, as a Fastify route has them. */
export interface PlaceSchemas {
  readonly params?: unknown;
  readonly query?: unknown;
  readonly body?: unknown;
  /** The body's media types, where `@fastify/swagger` is told them. */
  readonly consumes?: readonly string[] | undefined;
}

const NO_FIELDS = { properties: {} };

/** The fields of one object as the parameters of a path or a query. */
export function parametersOf(place: Parameter['place'], { properties, required }: Fields): Parameter[] {
  return [...properties].map(([name, schema]) => {
    const items = keywordOf(schema, 'items');
    const style = place === 'path' ? SIMPLE : queryStyleFor(isObjectSchema(isObject(items) ? items : schema));
    return { name, place, schema, isRequired: required.has(name), style };
  });
}

/** A route as its own schemas describe it. `shared` holds the schemas that a `$ref` may name by their `$id`. */
export function describeRoute(
  method: string,
  path: PathTemplate,
  { params = NO_FIELDS, query = NO_FIELDS, body, consumes = [] }: PlaceSchemas,
  shared: readonly unknown[] = [],
): Route {
  const link = (schema: unknown): LinkedSchema => linkSchema(schema, shared);
  const inQuery = fieldsOf(link(query));
  const parameters = [...parametersOf('path', fieldsOf(link(params))), ...parametersOf('query', inQuery)];
  const route = { method, path: path.requireUsable(), parameters, otherQuery: inQuery.others };
  if (body === undefined) return route;

  // Fastify also takes a schema for each media type.
  const { content } = objectOf(body);
  const chosen = isObject(content)
    ? chooseContent(Object.keys(content), (type) => link(objectOf(content[type]).schema))
    : chooseContent(consumes, () => link(body));
  return { ...route, body: { ...chosen, isRequired: true } };
}
