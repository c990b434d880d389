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
  /** The nodes that cannot be read, or that lead to one that cannot. */
  readonly #faults = new Map<LinkedSchema, UnsupportedRoute>();

  /** `shared` links the targets that `references` finds among shared schemas. */
  constructor(references: References, shared?: Linker) {
    this.references = references;
    this.#shared = shared;
    this.#subtypes = new Subtypes(references);
  }

  /** Works through a queue, since a chain of a thousand references would overflow the stack. */
  link(source: unknown): LinkedSchema {
    const queue = new Map<LinkedSchema, JsonObject>();
    const parents = new Map<LinkedSchema, LinkedSchema[]>();
    const nodeOf = (schema: unknown, parent?: LinkedSchema): LinkedSchema => {
      if (!isObject(schema)) return schema === false ? { not: {} } : {};
      let node = this.#nodes.get(schema);
      if (!node) {
        this.#nodes.set(schema, (node = {}));
        queue.set(node, schema);
      }
      if (!parents.has(node)) parents.set(node, []);
      if (parent) parents.get(node)!.push(parent);
      return node;
    };

    const root = nodeOf(source);
    for (const [node, schema] of queue) {
      try {
        Object.assign(
          node,
          this.#read(schema, (child) => nodeOf(child, node)),
        );
      } catch (error) {
        if (!(error instanceof UnsupportedRoute)) throw error;
        this.#faults.set(node, error);
      }
    }
    for (const [node, fault] of this.#faults)
      for (const parent of parents.get(node) ?? []) this.#faults.set(parent, fault);
    if (this.#faults.has(root)) throw this.#faults.get(root)!;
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
