import type { JsonObject } from '#core';
import type { PathTemplate } from './path-template.js';
import type { Style } from './styles.js';

/** A JSON Schema in 2020-12 whose references are replaced by their targets, so it may hold cycles. */
export type LinkedSchema = JsonObject;

/** A value in the path or the query. */
export interface Parameter {
  readonly name: string;
  readonly place: 'path' | 'query';
  readonly schema: LinkedSchema;
  readonly isRequired: boolean;
  readonly style: Style;
}

/** A header of the request. */
export type RouteHeader = Pick<Parameter, 'name' | 'schema' | 'isRequired'>;

/** How one field of a form or multipart body is written, where the document says so. */
export interface FieldEncoding {
  readonly style?: Style | undefined;
  readonly contentType?: string | undefined;
}

export interface Body {
  readonly mediaType: string;
  readonly schema: LinkedSchema;
  readonly isRequired: boolean;
  readonly encodings?: ReadonlyMap<string, FieldEncoding>;
}

/** The arguments of a call by their place, before they are written as text. */
export interface PlaceValues {
  readonly params: JsonObject;
  readonly query: JsonObject;
  readonly body: unknown;
}

/** What a route takes, whether Fastify, an OpenAPI document or `defineRouteTool` described it. */
export interface Route {
  readonly method: string;
  readonly path: PathTemplate;
  readonly parameters: readonly Parameter[];
  /** `additionalProperties` or `patternProperties`, if the query takes parameters with other names. */
  readonly otherQuery?: JsonObject | undefined;
  readonly body?: Body | undefined;
  /** Set where the tool's author wrote the schemas, so that the route may not know their defaults. */
  readonly sendsDefaults?: boolean;
  /** Gives the problem that those schemas' refinements find, if any. */
  readonly refine?: ((values: PlaceValues) => Promise<string | undefined>) | undefined;
  /** Headers without which the route is not reached. */
  readonly headers?: Readonly<Record<string, string>>;
  /** What the route declares of a header, whose name is in lower case. Only those that become arguments are read. */
  readonly describeHeader?: (name: string) => RouteHeader | undefined;
  /** Tells a Fastify route that opted in from those with the same path and other constraints. */
  readonly mark?: symbol | undefined;
}

/** Says why a route cannot be a tool. Among a document's operations, it is logged and the others go on. */
export class UnsupportedRoute extends Error {}
