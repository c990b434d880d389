import { isObject, objectOf } from '#core';
import { queryStyleOf } from './arguments.js';
import { preferredType } from './bodies.js';
import type { PathTemplate } from './path-template.js';
import type { LinkedSchema, Parameter, Route } from './route.js';
import { fieldsOf } from './schemas/fields.js';
import { jsonOf, Linker } from './schemas/link.js';
import { References } from './schemas/references.js';
import { SIMPLE } from './styles.js';

/** A schema for each place of a request, as a Fastify route has them. */
export interface PlaceSchemas {
  readonly params?: unknown;
  readonly query?: unknown;
  readonly body?: unknown;
  /** The body's media types, where `@fastify/swagger` is told them. */
  readonly consumes?: readonly string[] | undefined;
}

/** `shared` holds the schemas that a `$ref` may name by their `$id`. */
export function linkSchema(schema: unknown, shared: readonly unknown[] = []): LinkedSchema {
  const json = jsonOf(schema);
  return new Linker(new References([json, ...shared])).link(json, objectOf(json));
}

/** A route as its own schemas describe it. */
export function describeRoute(
  method: string,
  path: PathTemplate,
  schemas: PlaceSchemas,
  shared: readonly unknown[] = [],
): Route {
  function parametersOf(place: Parameter['place'], source: unknown): Parameter[] {
    if (source === undefined) return [];
    const { properties, required } = fieldsOf(linkSchema(source, shared));
    return [...properties].map(([name, schema]) => {
      const style = place === 'path' ? SIMPLE : queryStyleOf(schema);
      return { name, place, schema, isRequired: required.has(name), style };
    });
  }

  const parameters = [...parametersOf('path', schemas.params), ...parametersOf('query', schemas.query)];
  const route = { method, path: path.requireUsable(), parameters };
  if (schemas.body === undefined) return route;

  // Fastify also takes a schema for each media type.
  const { content } = objectOf(schemas.body);
  const mediaType =
    preferredType(isObject(content) ? Object.keys(content) : (schemas.consumes ?? [])) ?? 'application/json';
  const source = isObject(content) ? objectOf(content[mediaType]).schema : schemas.body;
  return { ...route, body: { mediaType, schema: linkSchema(source, shared), isRequired: true } };
}
