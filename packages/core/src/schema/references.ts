import { unescape } from 'node:querystring';
import { isObject, type JsonObject } from '../support/json.js';
import { descendants, mapChildren, objectOf, omit } from './walk.js';

/** Where a reference may lead if its target is not in the root. */
export interface Outside {
  /** Further schemas, which a reference names by their `$id`. */
  readonly shared?: References;
  /** Gives the document at an address, which is written relative to the document `from`. */
  readonly load?: (address: string, from: object) => object;
}

/** The schemas with an `$id` that an object lies in, innermost first, and then its document. */
type Bases = readonly object[];

/** A schema that has an `$id` or an anchor. */
interface Named {
  readonly schema: object;
  readonly bases: Bases;
}

/** Finds the targets of `$ref`s. It reads no file and no URL by itself. */
export class References {
  readonly root: object;
  readonly #outside: Outside;
  readonly #bases = new Map<unknown, Bases>();
  readonly #named = new Map<string, Named[]>();

  constructor(root: object, outside: Outside = {}) {
    this.root = root;
    this.#outside = outside;
  }

  /** Gives the target, or `undefined`. `holder` is the object that has the reference, and by default the root. */
  resolve(ref: unknown, holder?: object): unknown {
    if (typeof ref !== 'string') return undefined;
    const [address = '', fragment = ''] = ref.split('#');
    const bases = (holder && this.#basesOf(holder)) ?? [this.root];
    // Real documents give a schema an `$id` and still mean `#/…` from the top, so each base is tried.
    for (const base of address ? [this.#locate(address, bases)] : bases) {
      const target = base && this.#follow(base, fragment);
      if (target !== undefined) return target;
    }
    return undefined;
  }

  /** Whether a value lies in the root or in a loaded document, as opposed to a shared schema. */
  holds(value: unknown): boolean {
    return this.#basesOf(value) !== undefined;
  }

  #locate(address: string, bases: Bases): object | undefined {
    const { $id } = objectOf(bases[0]);
    const ids = typeof $id === 'string' && URL.canParse(address, $id) ? [new URL(address, $id).href] : [];
    const [identified] = [...ids, address].flatMap((id) => this.#withName(id));
    if (identified) return identified.schema;
    const document = this.#outside.load?.(address, bases.at(-1)!);
    if (document) this.#index(document);
    return document;
  }

  #follow(base: object, fragment: string): unknown {
    if (fragment !== '' && !fragment.startsWith('/'))
      return this.#withName(`#${fragment}`).find(({ bases }) => bases.includes(base))?.schema;
    let target: unknown = base;
    for (const segment of fragment.split('/').slice(1)) {
      if (typeof target !== 'object' || target === null) return undefined;
      // Generators write names as they are, whereas the standard has them percent-encoded.
      const written = segment.replaceAll('~1', '/').replaceAll('~0', '~');
      const name = Object.hasOwn(target, written) ? written : unescape(written);
      target = Object.hasOwn(target, name) ? Reflect.get(target, name) : undefined;
    }
    return target;
  }

  #basesOf(value: unknown): Bases | undefined {
    this.#index(this.root);
    return this.#bases.get(value);
  }

  #withName(name: string): Named[] {
    this.#index(this.root);
    const { shared } = this.#outside;
    return [...(this.#named.get(name) ?? []), ...(shared ? shared.#withName(name) : [])];
  }

  #index(document: object): void {
    if (this.#bases.has(document)) return;
    const found = new Map<object, Bases>([[document, [document]]]);
    for (const [value, outer] of found) {
      const { $id, $anchor } = objectOf(value);
      const bases = typeof $id === 'string' && !$id.startsWith('#') ? [value, ...outer] : outer;
      this.#bases.set(value, bases);
      if (typeof $id === 'string') this.#name($id.replace(/#$/, ''), { schema: value, bases });
      if (typeof $anchor === 'string') this.#name(`#${$anchor}`, { schema: value, bases });
      for (const member of Object.values(value) as unknown[])
        if (typeof member === 'object' && member !== null && !found.has(member)) found.set(member, bases);
    }
  }

  #name(name: string, named: Named): void {
    this.#named.set(name, [...(this.#named.get(name) ?? []), named]);
  }
}

/** Gives the schema that a `$ref` points to within one document, or `undefined`. */
export type Resolve = (ref: unknown) => unknown;

export function resolverFor(root: JsonObject): Resolve {
  const references = new References(root);
  return (ref) => references.resolve(ref);
}

const DOCUMENT_KEYWORDS = ['$schema', '$id', 'id', '$defs', 'definitions'];

/**
 * Replaces each `$ref` of a generated schema with its target, since many clients follow none.
 * Only recursion keeps its references, which all point into `$defs`. The root is never a reference.
 */
export function inlineReferences(root: JsonObject): JsonObject {
  const resolve = resolverFor(root);
  const names = new Map<JsonObject, string>();

  const nameOf = (target: JsonObject, ref: string): string => {
    let name = target === root ? 'root' : ref.slice(ref.lastIndexOf('/') + 1).replace(/[^\w.-]/g, '_');
    while ([...names.values()].includes(name)) name += '_';
    return name;
  };

  const inline = (schema: JsonObject, isTop: boolean): JsonObject => {
    const own = mapChildren(omit(schema, DOCUMENT_KEYWORDS), (child) => inline(child, false));
    const target = resolve(schema.$ref);
    if (!isObject(target)) return own;
    if (isTop || !isRecursive(target, resolve)) return { ...inline(target, isTop), ...omit(own, ['$ref']) };
    if (!names.has(target)) names.set(target, nameOf(target, String(schema.$ref)));
    return { ...own, $ref: `#/$defs/${names.get(target)}` };
  };

  const inlined = inline(root, true);
  const definitions: [string, JsonObject][] = [];
  // Inlining one definition may name another, which this loop then reaches.
  for (const [target, name] of names) definitions.push([name, inline(target, true)]);
  return definitions.length === 0 ? inlined : { ...inlined, $defs: Object.fromEntries(definitions) };
}

export function hasRecursion(root: JsonObject): boolean {
  const resolve = resolverFor(root);
  const schemas = descendants(root).map(({ schema }) => schema);
  const targets = [...new Set(schemas.map(({ $ref }) => resolve($ref)))].filter(isObject);
  return (
    schemas.some((schema) => '$dynamicRef' in schema) ||
    targets.some((target) => isRecursive(target, resolve))
  );
}

function isRecursive(start: JsonObject, resolve: Resolve): boolean {
  const reached = new Set([start]);
  for (const from of reached) {
    for (const { schema } of descendants(omit(from, DOCUMENT_KEYWORDS))) {
      const target = resolve(schema.$ref);
      if (target === start) return true;
      if (isObject(target)) reached.add(target);
    }
  }
  return false;
}
