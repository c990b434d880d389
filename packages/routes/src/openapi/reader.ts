import { isObject, listOf, objectOf, omit, quote, type JsonObject, type References } from '#core';
import { UnsupportedRoute, type LinkedSchema } from '../route.js';
import { Linker } from '../schemas/link.js';
import { isReference, targetOf } from '../schemas/references.js';

/** Reads the parts of a document. Where it is split into files, any of them may be a `$ref`. */
export class Reader {
  readonly #references: References;
  readonly #linker: Linker;

  constructor(references: References) {
    this.#references = references;
    this.#linker = new Linker(references);
  }

  /** The keys beside a `$ref` override those of its target. */
  object(given: unknown): JsonObject {
    if (!isReference(given)) return objectOf(given);
    const target = targetOf(given, this.#references);
    if (!isObject(target)) throw new UnsupportedRoute(`its $ref ${quote(given.$ref)} points to no object.`);
    return { ...this.object(target), ...omit(given, ['$ref']) };
  }

  objects(given: unknown): JsonObject[] {
    if (!isReference(given)) return listOf(given).map((each) => this.object(each));
    const target = targetOf(given, this.#references);
    if (Array.isArray(target) || isReference(target)) return this.objects(target);
    throw new UnsupportedRoute(`its $ref ${quote(given.$ref)} points to no list.`);
  }

  /** `description` is that of the parameter or the body that has the schema. */
  schema(given: unknown, description?: unknown): LinkedSchema {
    const schema = this.#linker.link(given);
    return typeof description === 'string' && description ? { description, allOf: [schema] } : schema;
  }
}
