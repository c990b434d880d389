import { isObject, mapChildren, quote, type JsonObject } from '#core';
import { UnsupportedRoute, type LinkedSchema } from '../route.js';
import { modernize } from './modernize.js';
import type { References } from './references.js';

/** What `z.toJSONSchema` gives is plain JSON, although it carries a hidden `~standard`. */
interface LibrarySchema {
  readonly '~standard': {
    readonly vendor: string;
    readonly jsonSchema?: { input(options: object): JsonObject };
  };
}

interface ZodNode {
  readonly zodSchema: { _zod: { def: { type: string } } };
  readonly jsonSchema: JsonObject;
}

function reviewZodNode({ zodSchema, jsonSchema }: ZodNode): void {
  const { type } = zodSchema._zod.def;
  // A route can only get these by coercion, as in `z.coerce.date()`.
  if (type === 'date')
    Object.assign(jsonSchema, {
      type: 'string',
      description: jsonSchema.description ?? 'A date in ISO 8601.',
    });
  if (type === 'bigint') jsonSchema.type = ['integer', 'string'];
  // A published pattern has lost its flags, and would refuse strings that the route takes.
  const { checks = [] } = zodSchema._zod.def as { checks?: { _zod: { def: { pattern?: RegExp } } }[] };
  const hasFlags = checks.some((check) => /[ims]/.test(check._zod.def.pattern?.flags ?? ''));
  if (hasFlags || 'format' in jsonSchema) delete jsonSchema.pattern;
  if (hasFlags && type === 'string') delete jsonSchema.allOf;
  if (jsonSchema.format === 'uri' || jsonSchema.format === 'date-time') {
    // zod accepts more than these formats do, such as a local time.
    jsonSchema.description ??= jsonSchema.format === 'uri' ? 'A URL.' : 'A date and time in ISO 8601.';
    delete jsonSchema.format;
  }
}

const LIBRARY_OPTIONS: Record<string, object | undefined> = {
  zod: { unrepresentable: 'any', reused: 'ref', override: reviewZodNode },
  valibot: { errorMode: 'ignore' },
};

/** The JSON Schema of what a schema takes, whichever library wrote it. */
export function jsonOf(schema: unknown): unknown {
  const standard = (schema as Partial<LibrarySchema> | undefined)?.['~standard'];
  if (standard?.jsonSchema) {
    const libraryOptions = LIBRARY_OPTIONS[standard.vendor];
    try {
      return standard.jsonSchema.input({ target: 'draft-2020-12', libraryOptions });
    } catch (cause) {
      throw new UnsupportedRoute(`its schema cannot be written as JSON Schema (${String(cause)}).`, {
        cause,
      });
    }
  }
  if (!isObject(schema)) return schema;
  if (schema.isFluentSchema) return schema.valueOf();
  const isValidator = ['validate', 'parse'].some((method) => typeof schema[method] === 'function');
  if (!isValidator) return schema;
  throw new UnsupportedRoute(
    `its ${standard?.vendor ?? 'validator'} schema cannot give its JSON Schema. Give the tool an input of its own.`,
  );
}

/**
 * Reads the schemas of one route into a graph, in which each schema appears once however often it is
 * referred to. That keeps the work linear for shared schemas, and finite for recursive ones.
 */
export class Linker {
  readonly #references: References;
  readonly #linked = new Map<JsonObject, LinkedSchema>();

  constructor(references: References) {
    this.#references = references;
  }

  /** `base` is the document or the identified schema in which a reference such as `#/a/b` is looked up. */
  link(source: unknown, base: JsonObject): LinkedSchema {
    if (!isObject(source)) return source === false ? { not: {} } : {};
    let linked = this.#linked.get(source);
    if (linked) return linked;
    this.#linked.set(source, (linked = {}));

    const ownBase = typeof source.$id === 'string' && !source.$id.startsWith('#') ? source : base;
    const own = mapChildren(modernize(source), (child) => this.link(child, ownBase));
    if (typeof source.$ref !== 'string') return Object.assign(linked, own);

    const found = this.#references.find(source.$ref, ownBase, base);
    const target = this.link(found.target, found.base);
    const parts = [target, ...((own.allOf as unknown[] | undefined) ?? [])];
    Object.assign(linked, own, { allOf: parts });
    if (partsOf(target).includes(linked))
      throw new UnsupportedRoute(`its $ref ${quote(source.$ref)} refers to itself.`);
    return linked;
  }
}

/** A schema and all that it is composed of by `allOf` or by a reference, outermost first. */
export function partsOf(schema: LinkedSchema): LinkedSchema[] {
  const parts = new Set([schema]);
  for (const { allOf } of parts)
    if (Array.isArray(allOf)) for (const part of allOf.filter(isObject)) parts.add(part);
  return [...parts];
}

/** The value that the outermost of a schema's parts gives to a keyword. */
export function keywordOf(schema: LinkedSchema, keyword: string): unknown {
  return keyword in schema || !schema.allOf
    ? schema[keyword]
    : partsOf(schema).find((part) => keyword in part)?.[keyword];
}
