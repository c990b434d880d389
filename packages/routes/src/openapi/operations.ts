import { isObject, listOf, objectOf, quote, type JsonObject } from '#core';
import { isJsonType, preferredType } from '../bodies.js';
import { PathTemplate } from '../path-template.js';
import {
  UnsupportedRoute,
  type Body,
  type FieldEncoding,
  type LinkedSchema,
  type Parameter,
  type Route,
} from '../route.js';
import { Linker } from '../schemas/link.js';
import { References } from '../schemas/references.js';
import { STYLES_BY_PLACE, type Style } from '../styles.js';

const METHODS = ['get', 'put', 'post', 'delete', 'options', 'head', 'patch', 'trace'];
/** OpenAPI says to ignore parameters for these. */
const IGNORED_HEADERS = /^(?:accept|content-type|authorization)$/i;
/** OpenAPI 2.0's `collectionFormat`, as a style. Any other is the place's own, not exploded. */
const COLLECTION_STYLES: Record<string, string | undefined> = {
  ssv: 'spaceDelimited',
  pipes: 'pipeDelimited',
  tsv: 'tabDelimited',
};

/** One method of one path in a document. */
export interface DocumentedOperation {
  readonly method: string;
  readonly path: PathTemplate;
  readonly definition: JsonObject;
  /** The parameters that all methods of its path share. */
  readonly shared: unknown;
}

/** A document of OpenAPI 2.0, 3.0 or 3.1. An operation is read only when it is asked for, and fails alone. */
export class Operations {
  readonly all: DocumentedOperation[] = [];
  /** The paths that could not be read, each with its error. */
  readonly unreadable = new Map<string, unknown>();
  readonly #document: JsonObject;
  readonly #references: References;

  constructor(document: JsonObject, prefix: string) {
    this.#document = document;
    this.#references = new References([document]);
    for (const [source, given] of Object.entries(objectOf(document.paths))) {
      if (source.startsWith('x-')) continue;
      try {
        const item = this.#resolve(given);
        const path = PathTemplate.fromOpenApi(prefix + source.replace(/^\/?/, '/'));
        for (const [method, definition] of Object.entries(item)) {
          if (!METHODS.includes(method) || !isObject(definition)) continue;
          this.all.push({ method: method.toUpperCase(), path, definition, shared: item.parameters });
        }
      } catch (error) {
        this.unreadable.set(source, error);
      }
    }
  }

  /** The route, and the names of the headers and cookies that it requires, which no argument may set. */
  read({ method, path, definition, shared }: DocumentedOperation): { route: Route; neededHeaders: string[] } {
    const linker = new Linker(this.#references);
    const link = (schema: unknown, description?: unknown): LinkedSchema =>
      linker.link(
        typeof description === 'string' && description ? { description, allOf: [objectOf(schema)] } : schema,
        this.#document,
      );

    // The operation's own parameter replaces its namesake on the path.
    const listed = [...listOf(shared), ...listOf(definition.parameters)].map((each) => this.#resolve(each));
    const all = [
      ...new Map(listed.map((each) => [`${String(each.in)} ${String(each.name)}`, each])).values(),
    ];
    const at = (...places: string[]): JsonObject[] =>
      all.filter((each) => places.includes(each.in as string));

    const parameters = at('path', 'query').map((each) => parameterOf(each, link));
    const body =
      this.#document.swagger === undefined
        ? bodyOf(this.#resolve(definition.requestBody), link)
        : swaggerBodyOf(
            at('body')[0],
            at('formData'),
            listOf(definition.consumes ?? this.#document.consumes).map(String),
            link,
          );
    const neededHeaders = at('header', 'cookie')
      .filter((each) => each.required === true && !IGNORED_HEADERS.test(String(each.name)))
      .map((each) => String(each.name));
    if (/^[^#]*\?/.test(path.source))
      throw new UnsupportedRoute('its path has a query in it. Declare that as parameters.');
    return { route: { method, path: path.requireUsable(), parameters, body }, neededHeaders };
  }

  /** Follows the references of a path item, a parameter or a request body. */
  #resolve(given: unknown): JsonObject {
    let found = objectOf(given);
    const seen = new Set<string>();
    while (typeof found.$ref === 'string') {
      const { $ref, ...own } = found;
      if (seen.has($ref)) throw new UnsupportedRoute(`its $ref ${quote($ref)} refers to itself.`);
      seen.add($ref);
      found = { ...objectOf(this.#references.find($ref, this.#document).target), ...own };
    }
    return found;
  }
}

type Link = (schema: unknown, description?: unknown) => LinkedSchema;

/** `given` is a parameter, or the encoding of a form's field. In OpenAPI 2.0 it has a `type` of its own. */
function styleOf(given: JsonObject, place: Parameter['place']): Style {
  const usual = place === 'path' ? 'simple' : 'form';
  // GitHub's document marks a parameter that may hold slashes in this way.
  const allowReserved = given.allowReserved === true || given['x-multi-segment'] === true;
  if (given.type !== undefined && given.schema === undefined) {
    const format = String(given.collectionFormat as string);
    return { name: COLLECTION_STYLES[format] ?? usual, explode: format === 'multi', allowReserved };
  }
  const name = typeof given.style === 'string' ? given.style : usual;
  if (!STYLES_BY_PLACE[place].includes(name))
    throw new UnsupportedRoute(`the style ${quote(name)} cannot be used in a ${place}.`);
  return {
    name,
    explode: typeof given.explode === 'boolean' ? given.explode : name === 'form',
    allowReserved,
  };
}

function parameterOf(given: JsonObject, link: Link): Parameter {
  const place = given.in as Parameter['place'];
  if (typeof given.name !== 'string' && typeof given.name !== 'number')
    throw new UnsupportedRoute(`a parameter in its ${place} has no name.`);
  const [mediaType = '', media] = Object.entries(objectOf(given.content))[0] ?? [];
  const declared = given.schema ?? objectOf(media).schema;
  const { description, ...rest } = objectOf(declared);
  return {
    name: String(given.name),
    place,
    schema:
      declared === undefined ? link(given) : link({ ...rest, description: given.description ?? description }),
    isRequired: given.required === true,
    style: isJsonType(mediaType) ? { name: 'json', explode: false } : styleOf(given, place),
  };
}

function bodyOf({ content, required, description }: JsonObject, link: Link): Body | undefined {
  const mediaType = preferredType(Object.keys(objectOf(content)));
  if (mediaType === undefined) return undefined;
  const { schema, encoding } = objectOf(objectOf(content)[mediaType]);
  const encodings = Object.entries(objectOf(encoding)).map(([name, given]): [string, FieldEncoding] => {
    const { style, explode, allowReserved, contentType } = objectOf(given);
    const hasStyle = (style ?? explode ?? allowReserved) !== undefined;
    return [
      name,
      {
        style: hasStyle ? styleOf(objectOf(given), 'query') : undefined,
        contentType: contentType?.toString(),
      },
    ];
  });
  return {
    mediaType,
    schema: link(schema, description),
    isRequired: required === true,
    encodings: new Map(encodings),
  };
}

/** OpenAPI 2.0 describes a body as one parameter, and a form as several. */
function swaggerBodyOf(
  whole: JsonObject | undefined,
  fields: readonly JsonObject[],
  consumes: readonly string[],
  link: Link,
): Body | undefined {
  if (whole) {
    const mediaType = preferredType(consumes) ?? 'application/json';
    return { mediaType, schema: link(whole.schema, whole.description), isRequired: whole.required === true };
  }
  if (fields.length === 0) return undefined;
  const takesForm = consumes.some((type) => type.includes('x-www-form-urlencoded'));
  const isMultipart =
    fields.some(({ type }) => type === 'file') ||
    (!takesForm && consumes.some((type) => type.startsWith('multipart/')));
  const required = fields.filter((field) => field.required === true).map(({ name }) => name);
  return {
    mediaType: isMultipart ? 'multipart/form-data' : 'application/x-www-form-urlencoded',
    schema: link({
      type: 'object',
      properties: Object.fromEntries(fields.map((field) => [field.name, field])),
      required,
    }),
    isRequired: required.length > 0,
    encodings: new Map(fields.map((field) => [String(field.name), { style: styleOf(field, 'query') }])),
  };
}
