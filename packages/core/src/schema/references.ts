import { unescape } from 'node:querystring';
import { isObject, type JsonObject } from '../support/json.js';
import { descendants, mapChildren, objectOf, omit } from './walk.js';

/** Where a reference may lead if its target is not in the root. */
interface Outside {
  /** Further schemas, which a reference names by their `$id`. */
  readonly shared?: References;
  /** Gives the document at an address, which is written relative to the document `from`. */
  readonly load?: (address: string, from: object) => object;
}

/** Every object in a document, with the schemas around it that have an `$id`, innermost first, and the document. */
function basesIn(document: object): Map<object, readonly object[]> {
  const found = new Map([[document, [document]]]);
  for (const [holder, bases] of found) {
    for (const value of Object.values(holder) as unknown[]) {
      if (typeof value !== 'object' || value === null || found.has(value)) continue;
      const { $id } = objectOf(value);
      found.set(value, typeof $id === 'string' && !$id.startsWith('#') ? [value, ...bases] : bases);
    }
  }
  return found;
}

function follow(base: unknown, fragment: string): unknown {
  if (isObject(base) && /^[^/]/.test(fragment)) {
    const schemas = [...basesIn(base).keys()].filter(isObject);
    return schemas.find(({ $anchor, $id }) => $anchor === fragment || $id === `#${fragment}`);
  }
  let target = base;
  for (const segment of fragment.split('/').slice(1)) {
    const name = segment.replaceAll('~1', '/').replaceAll('~0', '~');
    // Generators write names as they are, whereas the standard has them percent-encoded.
    const key = [name, unescape(name)].find((each) => Object.hasOwn(target ?? {}, each));
    target = key === undefined ? undefined : (target as JsonObject)[key];
  }
  return target;
}

/** Finds the targets of `$ref`s. It reads no file and no URL by itself. */
export class References {
  readonly root: object;
  readonly #outside: Outside;
  readonly #bases = new Map<unknown, readonly object[]>();
  readonly #byId = new Map<string, object>();

  constructor(root: object, outside: Outside = {}) {
    this.#outside = outside;
    this.root = this.#index(root);
  }

  /** Gives the target, or `undefined`. `holder` is the object that has the reference, and by default the root. */
  resolve(ref: unknown, holder?: object): unknown {
    if (typeof ref !== 'string') return undefined;
    const [address, fragment = ''] = ref.split('#');
    const bases = this.#bases.get(holder) ?? [this.root];
    // Real documents give a schema an `$id` and still mean `#/…` from the top, so each base is tried.
    const targets = (address ? [this.#locate(address, bases)] : bases).map((base) => follow(base, fragment));
    return targets.find((target) => target !== undefined);
  }

  /** Whether a value lies in the root or in a loaded document, as opposed to a shared schema. */
  holds(value: unknown): boolean {
    return this.#bases.has(value);
  }

  #locate(address: string, bases: readonly object[]): object | undefined {
    const { shared = this, load } = this.#outside;
    const { $id } = objectOf(bases[0]);
    const absolute = URL.canParse(address, String($id)) ? new URL(address, String($id)).href : address;
    const found = [absolute, address].map((id) => this.#byId.get(id) ?? shared.#byId.get(id)).find(Boolean);
    return found ?? (load && this.#index(load(address, bases.at(-1)!)));
  }

  #index(document: object): object {
    for (const [value, bases] of this.holds(document) ? [] : basesIn(document)) {
      this.#bases.set(value, bases);
      const { $id } = objectOf(value);
      const id = typeof $id === 'string' && $id.replace(/#$/, '');
      if (id && !this.#byId.has(id)) this.#byId.set(id, value);
    }
    return document;
  }
}

/** Gives the subschema of one document that the `$ref` of another points to, or `undefined`. */
export type Resolve = (schema: JsonObject) => JsonObject | undefined;

export function resolverFor(root: JsonObject): Resolve {
  let references: References | undefined;
  return (schema) => {
    const target = '$ref' in schema && (references ??= new References(root)).resolve(schema.$ref, schema);
    return isObject(target) ? target : undefined;
  };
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
    const target = resolve(schema);
    if (!target) return own;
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
  const targets = [...new Set(schemas.map(resolve))].filter(isObject);
  return (
    schemas.some((schema) => '$dynamicRef' in schema) ||
    targets.some((target) => isRecursive(target, resolve))
  );
}

function isRecursive(start: JsonObject, resolve: Resolve): boolean {
  const reached = new Set([start]);
  for (const from of reached) {
    for (const { schema } of descendants(omit(from, DOCUMENT_KEYWORDS))) {
      const target = resolve(schema);
      if (target === start) return true;
      if (target) reached.add(target);
    }
  }
  return false;
}
