import { objectOf, quote, ToolError, type JsonObject } from '#core';
import { encodingOf, type Encoding, type Payload } from './bodies.js';
import { toHeaderText } from './header-arguments.js';
import { lostNulls } from './lost-nulls.js';
import type { FilledPath } from './path-template.js';
import { parseJson } from './reply-body.js';
import type { Body, LinkedSchema, PlaceValues, Route, RouteHeader } from './route.js';
import { defaultOf, fieldsOf, isObjectSchema, isReadOnly, mayBeEmpty } from './schemas/fields.js';
import { hasMembers, queryStyleFor, SIMPLE, toPathText, toQueryParts, type Style } from './styles.js';
import { complete, type SentDefaults } from './values.js';

/** One argument of the tool, and where it goes. `whole` is a body that is no object. */
interface Field {
  readonly name: string;
  /** The name that the router gives it, where that differs. */
  readonly key?: string | undefined;
  readonly place: 'path' | 'query' | 'header' | 'body' | 'whole';
  readonly schema: LinkedSchema;
  /** Whether the route needs it. The caller need not give one that has a default. */
  readonly isRequired: boolean;
  readonly style?: Style;
}

/** The parts of a request that its arguments decide. */
export interface Placed {
  readonly path: FilledPath;
  /** With its question mark, or empty. */
  readonly query: string;
  /** Those that arguments set, with names in lower case. */
  readonly headers: Record<string, string>;
  readonly payload: Payload | undefined;
}

/** Node's server refuses a longer one, so no route expects it. */
const LONGEST_URL = 16_384;
const MOST_NAMED = 20;
const WITHOUT_BODY = ['GET', 'HEAD', 'DELETE', 'OPTIONS'];
const UNDESCRIBED_BODY: Body = {
  mediaType: 'application/json',
  schema: { properties: {} },
  isRequired: false,
};

/** A placeholder that no parameter describes is text. A parameter that has no placeholder is a mistake, and is left out. */
function pathFields({ path, parameters }: Route): Field[] {
  return [...new Set(path.placeholders)].map(({ name, key, isOptional }) => {
    const declared = parameters.find((each) => each.place === 'path' && each.name === (key ?? name));
    return {
      schema: { type: 'string' },
      style: SIMPLE,
      ...declared,
      name,
      key,
      place: 'path',
      isRequired: !isOptional,
    };
  });
}

function bodyFields(schema: LinkedSchema, isRequired: boolean): Field[] {
  if (!isObjectSchema(schema)) return [{ name: 'body', place: 'whole', schema, isRequired }];
  const { properties, required } = fieldsOf(schema);
  return [...properties]
    .filter(([, member]) => !isReadOnly(member))
    .map(([name, member]) => ({
      name,
      place: 'body',
      schema: member,
      isRequired: isRequired && required.has(name),
    }));
}

/** Gives each field a name in one flat object. Namesakes in different places get their place as a prefix, but for headers. */
function byFlatName(fields: readonly Field[]): Map<string, Field> {
  const seen = new Set<string>();
  const clashing = new Set(
    fields.map(({ name }) => name).filter((name) => seen.has(name) || !seen.add(name)),
  );
  const named = new Map<string, Field>();
  for (const field of fields) {
    const prefix = field.place === 'whole' ? 'body_' : `${field.place}_`;
    let name = field.name;
    if (clashing.has(name) && field.place !== 'header')
      while (seen.has(name) || named.has(name)) name = prefix + name;
    named.set(name, field);
  }
  return named;
}

function mustBeGiven({ isRequired, schema }: Field): boolean {
  return isRequired && !defaultOf(schema);
}

/** Whether the caller gave an empty list at any depth. One that validation has filled in as a default does not count. */
function hasEmptyList(checked: unknown, sent: unknown): boolean {
  if (typeof checked !== 'object' || checked === null || sent == null) return false;
  if (Array.isArray(checked) && checked.length === 0) return true;
  // Validation also reads an object or an array from its JSON text.
  const members = Object(typeof sent === 'string' ? parseJson(sent) : sent) as JsonObject;
  return Object.entries(checked).some(([key, member]) => hasEmptyList(member, members[key]));
}

/** A route's path, query, body and chosen headers as one flat input, and the way back from arguments to a request. */
export class Arguments {
  readonly #route: Route;
  readonly #fields: Map<string, Field>;
  readonly #ownFields: ReadonlyMap<string, LinkedSchema> | undefined;
  readonly #body: Encoding;
  readonly #hasWholeBody: boolean;
  /** Whether the body is `{}` when none of its fields is given. */
  readonly #sendsEmptyBody: boolean;
  /** The keywords that allow arguments with other names, where the route is meant to have them. */
  readonly #others: JsonObject | undefined;
  readonly #placeOfOthers: 'query' | 'body' | undefined;

  /** `ownInput` is the input that the tool's author wrote. Each field of it is sent, listed by the route or not. */
  constructor(route: Route, ownInput: LinkedSchema | undefined, headers: readonly RouteHeader[]) {
    const { method, body = UNDESCRIBED_BODY } = route;
    this.#route = route;
    this.#body = encodingOf(body, method);
    const { schema } = this.#body;
    this.#hasWholeBody = !isObjectSchema(schema);
    this.#fields = byFlatName([
      ...pathFields(route),
      ...route.parameters.filter(({ place }) => place === 'query'),
      ...bodyFields(schema, body.isRequired),
      ...headers.map((header): Field => ({ ...header, place: 'header' })),
    ]);

    const takesFields = !this.#hasWholeBody && (route.body !== undefined || !WITHOUT_BODY.includes(method));
    const othersInBody = takesFields ? fieldsOf(schema).others : undefined;
    this.#others = othersInBody ?? route.otherQuery;
    if (othersInBody || (ownInput && takesFields)) this.#placeOfOthers = 'body';
    else if (ownInput || route.otherQuery) this.#placeOfOthers = 'query';

    const own = ownInput && fieldsOf(ownInput);
    this.#ownFields = own?.properties;
    const hasOwnFields =
      own && (own.others || [...own.properties.keys()].some((name) => !this.#fields.has(name)));
    const takesEmpty = route.body
      ? method !== 'GET' && method !== 'HEAD' && mayBeEmpty(schema)
      : hasOwnFields;
    this.#sendsEmptyBody = takesFields && (body.isRequired || Boolean(takesEmpty));
  }

  get schema(): LinkedSchema {
    const fields = [...this.#fields];
    const required = fields.filter(([, field]) => mustBeGiven(field)).map(([name]) => name);
    return {
      type: 'object',
      properties: Object.fromEntries(fields.map(([name, field]) => [name, field.schema])),
      ...(required.length > 0 && { required }),
      ...this.#others,
    };
  }

  /** The names of the arguments without which there is no path. */
  get pathNames(): string[] {
    return [...this.#fields]
      .filter(([, field]) => field.place === 'path' && mustBeGiven(field))
      .map(([name]) => name);
  }

  /** `args` have been validated, and `sent` are the same as the client wrote them. */
  place(args: JsonObject, sent: unknown): Placed {
    const { method, path: template, sendsDefaults } = this.#route;
    if (method === 'PATCH') this.#refuseLostNulls(args, objectOf(sent));
    if (method !== 'GET' && method !== 'HEAD') this.#refuseLostLists(args, objectOf(sent));
    const defaults: SentDefaults = sendsDefaults ? 'all' : 'required';
    const placeholders = new Map<string, string>();
    const query: string[] = [];
    const headers: Placed['headers'] = {};
    const members: [string, unknown][] = [];
    let whole: unknown;
    for (const flatName of new Set([...Object.keys(args), ...this.#fields.keys()])) {
      const given = Object.hasOwn(args, flatName) ? args[flatName] : undefined;
      const { name, place, schema, isRequired, style } =
        this.#fields.get(flatName) ?? this.#other(flatName, given);
      if (place === 'body') {
        if (given !== undefined) members.push([name, given]);
        continue;
      }
      const value = complete(given, schema, defaults, isRequired);
      if (place === 'whole') whole = value;
      else if (place === 'path' && value != null) placeholders.set(name, toPathText(name, value, style!));
      else if (place === 'header' && value != null) headers[name.toLowerCase()] = toHeaderText(name, value);
      else if (place === 'query' && value !== undefined)
        query.push(toQueryParts(name, value, style!).join('&'));
    }
    if (!this.#hasWholeBody && (members.length > 0 || this.#sendsEmptyBody)) {
      // In a PATCH, a default that nobody asked for would overwrite what is stored.
      const due = method === 'PATCH' && !sendsDefaults ? 'none' : defaults;
      whole = complete(Object.fromEntries(members), this.#body.schema, due);
    }

    const search = query.filter(Boolean).join('&');
    const path = template.fill(({ name }) => placeholders.get(name));
    if (path.text.length + search.length > LONGEST_URL) {
      throw new ToolError(`These arguments make a URL of more than ${LONGEST_URL} characters. Send less.`);
    }
    return {
      path,
      query: search && `?${search}`,
      headers,
      payload: whole === undefined ? undefined : this.#body.encode(whole),
    };
  }

  /** The arguments under the names that the route has for them. */
  byPlace(args: JsonObject): PlaceValues {
    const placed = Object.entries(args).map(([flatName, value]) => ({
      ...(this.#fields.get(flatName) ?? this.#other(flatName, value)),
      value,
    }));
    const at = (wanted: Field['place']): JsonObject =>
      Object.fromEntries(
        placed.filter(({ place }) => place === wanted).map(({ name, key = name, value }) => [key, value]),
      );
    return {
      params: at('path'),
      query: at('query'),
      body: this.#hasWholeBody ? at('whole').body : at('body'),
    };
  }

  /** An argument that is no field, which the input allows. It must not pass for a field that got a prefix. */
  #other(name: string, value: unknown): Omit<Field, 'place'> & Partial<Field> {
    const meant = [...this.#fields]
      .filter(([, field]) => field.name === name)
      .map(([flatName]) => quote(flatName));
    if (meant.length > 0)
      throw new ToolError(`There is no argument ${quote(name)}. Use ${meant.join(' or ')}.`);
    const style = queryStyleFor([value].flat().some(hasMembers));
    return { name, place: this.#placeOfOthers, schema: {}, isRequired: false, style };
  }

  /** A query cannot write an empty list, so a request to delete none of the ids would be one with no filter. */
  #refuseLostLists(args: JsonObject, sent: JsonObject): void {
    for (const [name, value] of Object.entries(args)) {
      const { place = this.#placeOfOthers, style } = this.#fields.get(name) ?? {};
      if (place !== 'query' || style?.name === 'json' || !hasEmptyList(value, sent[name])) continue;
      throw new ToolError(
        `${quote(name)} has an empty list, which the route would take for no list, so nothing was changed. ` +
          'Give at least one item, or leave the list out if you mean that.',
      );
    }
  }

  /**
   * Validation drops a `null` that a field does not take, since some clients send one for each absent field.
   * In a PATCH it asks to clear that field, so the caller must not be told that it worked.
   */
  #refuseLostNulls(args: JsonObject, sent: JsonObject): void {
    const lost = Object.entries(sent).flatMap(([name, value]) => {
      const field = this.#fields.get(name);
      const place = field?.place ?? this.#placeOfOthers;
      const schema = this.#ownFields?.get(name) ?? field?.schema;
      if (!schema) return [];
      if (place === 'body' || place === 'whole') return lostNulls(name, value, args[name], schema);
      // A route without a body has its changes in the query, which cannot write a null at all.
      return place === 'query' && !this.#route.body && value === null ? [name] : [];
    });
    if (lost.length === 0) return;
    const names = lost.slice(0, MOST_NAMED).map(quote).join(', ');
    throw new ToolError(
      `${names} cannot be null, so nothing was changed. Give a value, or leave a field out to keep it as it is.`,
    );
  }
}
