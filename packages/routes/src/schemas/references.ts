import { unescape } from 'node:querystring';
import { isObject, quote, type JsonObject } from '#core';
import { UnsupportedRoute } from '../route.js';

/** What a `$ref` points to, and the base of the references inside it. */
interface Found {
  readonly target: unknown;
  readonly base: JsonObject;
}

/** Every object in a value, each once. */
function objectsIn(root: object): JsonObject[] {
  const found = new Set([root]);
  for (const holder of found) {
    for (const value of Object.values(holder) as unknown[]) {
      if (typeof value === 'object' && value !== null) found.add(value);
    }
  }
  return [...found].filter(isObject);
}

function follow(base: JsonObject, fragment: string): unknown {
  if (fragment === '') return base;
  if (!fragment.startsWith('/')) {
    return objectsIn(base).find(({ $anchor, $id }) => $anchor === fragment || $id === `#${fragment}`);
  }
  let target: unknown = base;
  for (const segment of fragment.slice(1).split('/')) {
    const name = unescape(segment).replaceAll('~1', '/').replaceAll('~0', '~');
    if (typeof target !== 'object' || target === null || !Object.hasOwn(target, name)) return undefined;
    target = Reflect.get(target, name);
  }
  return target;
}

/** Resolves references among the schemas that it is given. It reads no file and no URL. */
export class References {
  readonly #roots: readonly unknown[];
  #byId: Map<string, JsonObject> | undefined;

  constructor(roots: readonly unknown[]) {
    this.#roots = roots;
  }

  /** Real documents give a schema an `$id` and still mean `#/…` from the top, so that is tried next. */
  find(ref: string, ...bases: readonly JsonObject[]): Found {
    const [id = '', fragment = ''] = ref.split('#');
    const candidates = id ? [this.#identified(id, bases[0]?.$id)] : [...bases, this.#roots[0]];
    for (const base of candidates.filter(isObject)) {
      const target = follow(base, fragment);
      if (target !== undefined) return { target, base };
    }
    throw new UnsupportedRoute(
      candidates[0]
        ? `its $ref ${quote(ref)} points to nothing.`
        : `its $ref ${quote(ref)} points outside the schemas given. Nothing is fetched, so bundle them first.`,
    );
  }

  #identified(id: string, baseId: unknown): JsonObject | undefined {
    this.#byId ??= new Map(
      objectsIn(this.#roots)
        .filter(({ $id }) => typeof $id === 'string')
        .reverse()
        .map((schema) => [(schema.$id as string).replace(/#$/, ''), schema]),
    );
    const isRelative = typeof baseId === 'string' && URL.canParse(id, baseId);
    return (isRelative ? this.#byId.get(new URL(id, baseId).href) : undefined) ?? this.#byId.get(id);
  }
}
