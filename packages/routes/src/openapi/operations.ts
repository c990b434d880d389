import { isObject, listOf, objectOf, quote, type JsonObject, type References } from '#core';
import { PathTemplate } from '../path-template.js';
import { UnsupportedRoute, type Route, type RouteHeader } from '../route.js';
import { bodyOf, swaggerBodyOf } from './request-bodies.js';
import { fieldOf, parameterOf, wholeQueryOf } from './parameters.js';
import { Reader } from './reader.js';

const METHODS = ['get', 'put', 'post', 'delete', 'options', 'head', 'patch', 'trace', 'query'];
/** OpenAPI says to ignore parameters for these. */
const IGNORED_HEADERS = /^(?:accept|content-type|authorization)$/i;

/** One method of one path in a document. */
export interface DocumentedOperation {
  readonly method: string;
  readonly path: PathTemplate;
  readonly definition: JsonObject;
  /** The parameters that all methods of its path share. */
  readonly shared: unknown;
  /** Why its definition could not be read. Its path is still one that no other operation's argument may select. */
  readonly fault?: unknown;
}

/** A document of OpenAPI 2.0 or 3.0 to 3.2. An operation is read only when it is asked for, and fails alone. */
export class Operations {
  readonly all: DocumentedOperation[] = [];
  /** The paths that could not be read, each with its error. */
  readonly unreadable = new Map<string, unknown>();
  readonly #document: JsonObject;
  readonly #reader: Reader;

  constructor(references: References, prefix: string) {
    this.#document = objectOf(references.root);
    this.#reader = new Reader(references);
    for (const [source, item] of Object.entries(this.#paths())) {
      if (source.startsWith('x-')) continue;
      try {
        this.#addPath(
          PathTemplate.fromOpenApi(prefix + source.replace(/^\/?/, '/')),
          this.#reader.object(item),
        );
      } catch (error) {
        this.unreadable.set(source, error);
      }
    }
  }

  /** The route, and the names of the headers that it requires. */
  read({ method, path, definition, shared }: DocumentedOperation): { route: Route; neededHeaders: string[] } {
    if (/^[^#]*\?/.test(path.source))
      throw new UnsupportedRoute('its path has a query in it. Declare that as parameters.');
    if (!/^[A-Z-]+$/.test(method)) throw new UnsupportedRoute(`${quote(method)} is not an HTTP method.`);
    const reader = this.#reader;
    // The operation's own parameter replaces its namesake on the path.
    const listed = [shared, definition.parameters].flatMap((each) => reader.objects(each));
    const all = [
      ...new Map(listed.map((each) => [`${String(each.in)} ${String(each.name)}`, each])).values(),
    ];
    const at = (...places: string[]): JsonObject[] =>
      all.filter((each) => places.includes(each.in as string));

    const [wholeQuery] = at('querystring').map((each) => wholeQueryOf(each, reader));
    const parameters = at('path', 'query')
      .map((each) => parameterOf(each, reader))
      .concat(wholeQuery?.parameters ?? []);
    const consumes = listOf(definition.consumes ?? this.#document.consumes).map(String);
    const body =
      this.#document.swagger === undefined
        ? bodyOf(reader.object(definition.requestBody), reader)
        : swaggerBodyOf(at('body')[0], at('formData'), consumes, reader);
    const neededHeaders = at('header', 'cookie')
      .filter((each) => each.required === true && !IGNORED_HEADERS.test(String(each.name)))
      .map((each) => (each.in === 'cookie' ? 'Cookie' : String(each.name)));
    function describeHeader(name: string): RouteHeader | undefined {
      const given = at('header').find((each) => String(each.name).toLowerCase() === name);
      return given && fieldOf(given, reader);
    }
    const route = {
      describeHeader,
      method,
      path: path.requireUsable(),
      parameters,
      otherQuery: wholeQuery?.otherQuery,
      body,
    };
    return { route, neededHeaders };
  }

  #paths(): JsonObject {
    try {
      return this.#reader.object(this.#document.paths);
    } catch (cause) {
      throw new TypeError(`openApiTools: paths cannot be read: ${(cause as Error).message}`, { cause });
    }
  }

  #addPath(path: PathTemplate, item: JsonObject): void {
    const operations = [
      ...Object.entries(item).filter(([method]) => METHODS.includes(method)),
      ...Object.entries(this.#reader.object(item.additionalOperations)),
    ];
    for (const [method, given] of operations) {
      if (!isObject(given)) continue;
      const operation = { method: method.toUpperCase(), path, shared: item.parameters };
      try {
        this.all.push({ ...operation, definition: this.#reader.object(given) });
      } catch (fault) {
        this.all.push({ ...operation, definition: given, fault });
      }
    }
  }
}
