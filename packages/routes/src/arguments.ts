import { isObject, quote, ToolError, type JsonObject } from '#core';
import { prepareBody, type Payload } from './bodies.js';
import type { FilledPath, Slot } from './path-template.js';
import type { LinkedSchema, Route } from './route.js';
import { fieldsOf, isObjectSchema, isReadOnly } from './schemas/fields.js';
import { keywordOf } from './schemas/link.js';
import { DEEP_OBJECT, FORM, hasMembers, SIMPLE, toPathText, toQueryParts, type Style } from './styles.js';

/** One argument of the tool, and where it goes. `whole` is a body that is no object. */
interface Field {
  readonly name: string;
  readonly place: 'path' | 'query' | 'body' | 'whole';
  readonly schema: LinkedSchema;
  readonly isRequired: boolean;
  readonly style?: Style;
}

/** The parts of a request that its arguments decide. */
export interface Placed {
  readonly path: FilledPath;
  /** With its question mark, or empty. */
  readonly query: string;
  readonly payload: Payload | undefined;
}

/** Node's server refuses a longer one, so no route expects it. */
const LONGEST_URL = 16_384;
const WITHOUT_BODY = ['GET', 'HEAD', 'DELETE', 'OPTIONS'];

/** A slot that no parameter describes is text. A parameter that has no slot is a mistake, and is left out. */
function pathFields({ path, parameters }: Route): Field[] {
  return [...new Set(path.slots)].map(({ name, key, isOptional }) => {
    const declared = parameters.find((each) => each.place === 'path' && each.name === (key ?? name));
    return {
      schema: { type: 'string' },
      style: SIMPLE,
      ...declared,
      name,
      place: 'path',
      isRequired: !isOptional,
    };
  });
}

/** Gives each field a name in one flat object. Namesakes in different places get their place as a prefix. */
function byFlatName(fields: readonly Field[]): Map<string, Field> {
  const seen = new Set<string>();
  const clashing = new Set(
    fields.map(({ name }) => name).filter((name) => seen.has(name) || !seen.add(name)),
  );
  const named = new Map<string, Field>();
  for (const field of fields) {
    const prefix = field.place === 'whole' ? 'body_' : `${field.place}_`;
    let name = field.name;
    if (clashing.has(name)) while (seen.has(name) || named.has(name)) name = prefix + name;
    named.set(name, field);
  }
  return named;
}

function loosely(name: string): string {
  return name.toLowerCase().replace(/[_-]/g, '');
}

/** A route's path, query and body as one flat input, and the way back from arguments to a request. */
export class Arguments {
  readonly #route: Route;
  readonly #fields: Map<string, Field>;
  /** By the name of each slot in the path. */
  readonly #flatNames = new Map<string, string>();
  /** The flat names that a loosely spelt name, with or without its prefix, may stand for. */
  readonly #lookalikes = new Map<string, string[]>();
  readonly #encode: (value: unknown) => Payload;
  readonly #hasWholeBody: boolean;
  /** The schema of arguments with other names, where the body is meant to have them. */
  readonly #others: LinkedSchema | undefined;
  /** Where arguments with other names go. Without a place they are dropped. */
  readonly #placeOfOthers: 'query' | 'body' | undefined;

  /** `hasOwnInput` says that the tool's author wrote the input, so that every argument in it is meant. */
  constructor(route: Route, hasOwnInput: boolean) {
    const { body = { mediaType: 'application/json', schema: { properties: {} }, isRequired: false } } = route;
    const { schema, encode } = prepareBody(body);
    const fields = [...pathFields(route), ...route.parameters.filter(({ place }) => place === 'query')];
    this.#hasWholeBody = !isObjectSchema(schema);
    if (this.#hasWholeBody)
      fields.push({ name: 'body', place: 'whole', schema, isRequired: body.isRequired });
    else {
      const { properties, required, others } = fieldsOf(schema);
      this.#others = others;
      for (const [name, member] of properties) {
        if (isReadOnly(member)) continue;
        fields.push({
          name,
          place: 'body',
          schema: member,
          isRequired: body.isRequired && required.has(name),
        });
      }
    }

    this.#route = route;
    this.#encode = encode;
    this.#fields = byFlatName(fields);
    for (const [flatName, { place, name }] of this.#fields) {
      if (place === 'path') this.#flatNames.set(name, flatName);
      for (const key of new Set([loosely(name), loosely(flatName)])) {
        this.#lookalikes.set(key, [...(this.#lookalikes.get(key) ?? []), flatName]);
      }
    }
    const takesFields = !this.#hasWholeBody && (route.body || !WITHOUT_BODY.includes(route.method));
    if (this.#others || hasOwnInput) this.#placeOfOthers = takesFields ? 'body' : 'query';
  }

  get schema(): LinkedSchema {
    const fields = [...this.#fields];
    const required = fields.filter(([, field]) => field.isRequired).map(([name]) => name);
    return {
      type: 'object',
      properties: Object.fromEntries(fields.map(([name, field]) => [name, field.schema])),
      ...(required.length > 0 && { required }),
      ...(this.#others && { additionalProperties: Object.keys(this.#others).length === 0 || this.#others }),
    };
  }

  /** The names of the arguments without which there is no path. */
  get pathNames(): string[] {
    return this.#route.path.slots
      .filter((slot) => !slot.isOptional)
      .map(({ name }) => this.#flatNames.get(name)!);
  }

  place(args: JsonObject): Placed {
    const query: string[] = [];
    const members: [string, unknown][] = [];
    let whole: unknown;
    for (const flatName in args) {
      const value = args[flatName];
      if (value === undefined) continue;
      const { name, place, style } = this.#fields.get(flatName) ?? this.#other(flatName, value, args);
      if (place === 'query') query.push(toQueryParts(name, value, style!).join('&'));
      else if (place === 'body') members.push([name, value]);
      else if (place === 'whole') whole = value;
    }
    if (!this.#hasWholeBody && (members.length > 0 || this.#route.body?.isRequired))
      whole = Object.fromEntries(members);
    const search = query.filter(Boolean).join('&');
    const path = this.#route.path.fill((slot) => this.#textOf(slot, args));
    if (path.text.length + search.length > LONGEST_URL) {
      throw new ToolError(`These arguments make a URL of more than ${LONGEST_URL} characters. Send less.`);
    }
    return {
      path,
      query: search && `?${search}`,
      payload: whole === undefined ? undefined : this.#encode(whole),
    };
  }

  #textOf({ name }: Slot, args: JsonObject): string | undefined {
    const flatName = this.#flatNames.get(name)!;
    const value = args[flatName];
    return value == null ? undefined : toPathText(name, value, this.#fields.get(flatName)!.style!);
  }

  /** An argument that is no field. It must not pass for one, nor be dropped in place of one. */
  #other(name: string, value: unknown, args: JsonObject): Partial<Field> & { name: string } {
    const meant = (this.#lookalikes.get(loosely(name)) ?? []).filter(
      (flatName) =>
        this.#fields.get(flatName)!.name === name || (!this.#placeOfOthers && !Object.hasOwn(args, flatName)),
    );
    if (meant.length > 0)
      throw new ToolError(`There is no argument ${quote(name)}. Use ${meant.map(quote).join(' or ')}.`);
    return { name, place: this.#placeOfOthers, style: styleFor([value].flat().some(hasMembers)) };
  }
}

/** Outside OpenAPI, an array in a query repeats its name, and an object is written with brackets. */
function styleFor(hasObjects: boolean): Style {
  return hasObjects ? DEEP_OBJECT : FORM;
}

/** The style of a query parameter that has only a schema. */
export function queryStyleOf(schema: LinkedSchema): Style {
  const items = keywordOf(schema, 'items');
  return styleFor(isObjectSchema(isObject(items) ? items : schema));
}
