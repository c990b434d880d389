import { isObject, listOf, mapChildren, objectOf, quote, References, type JsonObject } from '#core';
import { UnsupportedRoute, type LinkedSchema } from '../route.js';
import { jsonOf } from './libraries.js';
import { modernize } from './modernize.js';
import { isReference, targetOf } from './references.js';
import { Subtypes } from './subtypes.js';

/** Gives the node of a schema, which is filled in later. */
export type NodeOf = (source: unknown) => LinkedSchema;

/**
 * Reads schemas into a graph, in which each appears once however often it is referred to, and by however
 * many routes. That keeps the work linear for shared schemas, and finite for recursive ones.
 */
export class Linker {
  readonly references: References;
  readonly #shared: Linker | undefined;
  readonly #subtypes: Subtypes;
  readonly #nodes = new WeakMap<JsonObject, LinkedSchema>();

  /** `shared` links the targets that `references` finds among shared schemas. */
  constructor(references: References, shared?: Linker) {
    this.references = references;
    this.#shared = shared;
    this.#subtypes = new Subtypes(references);
  }

  /** Works through a queue, since a chain of a thousand references would overflow the stack. */
  link(source: unknown): LinkedSchema {
    const queue = new Map<JsonObject, LinkedSchema>();
    const nodeOf: NodeOf = (schema) => {
      if (!isObject(schema)) return schema === false ? { not: {} } : {};
      if (!this.#nodes.has(schema) && !queue.has(schema)) queue.set(schema, {});
      return this.#nodes.get(schema) ?? queue.get(schema)!;
    };
    const root = nodeOf(source);
    for (const [schema, node] of queue) Object.assign(node, this.#read(schema, nodeOf));
    // Only now, so that a throw leaves no unfinished node for another route to find.
    for (const [schema, node] of queue) this.#nodes.set(schema, node);
    return root;
  }

  #read(source: JsonObject, nodeOf: NodeOf): LinkedSchema {
    const own = this.#subtypes.addTo(mapChildren(modernize(source), nodeOf), source, nodeOf);
    if (!isReference(source)) return own;
    const target = targetOf(source, this.references);
    const linked =
      this.#shared && !this.references.holds(target) ? this.#shared.link(target) : nodeOf(target);
    return { ...own, allOf: [linked, ...listOf(own.allOf)] };
  }
}

function load(address: string): never {
  throw new UnsupportedRoute(
    `its $ref ${quote(address)} points outside the schemas given. Nothing is fetched, so put that schema into $defs, or give it to app.addSchema.`,
  );
}

/** The latest linker of each app's shared schemas, by the first of them. */
const sharedLinkers = new WeakMap<object, Linker>();

/** Fastify gives each route a new list of the same schemas, which are linked once. */
function linkerOfShared(shared: readonly unknown[]): Linker {
  const key = objectOf(shared[0]);
  const known = listOf(sharedLinkers.get(key)?.references.root);
  if (
    !sharedLinkers.has(key) ||
    known.length !== shared.length ||
    known.some((each, at) => each !== shared[at])
  )
    sharedLinkers.set(key, new Linker(new References(shared, { load })));
  return sharedLinkers.get(key)!;
}

/** Links a schema of any library. `shared` holds the schemas that a `$ref` may name by their `$id`. */
export function linkSchema(schema: unknown, shared: readonly unknown[] = []): LinkedSchema {
  const json = jsonOf(schema);
  const outer = linkerOfShared(shared);
  return new Linker(new References(objectOf(json), { shared: outer.references, load }), outer).link(json);
}
