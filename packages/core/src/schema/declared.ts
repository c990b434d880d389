import { copyJson, type JsonObject } from '../support/json.js';
import { branchesFor, type Branch, type Shape } from './shape.js';

export type Path = readonly (string | number)[];

/** A key that the schema does not declare. */
export interface Undeclared {
  readonly key: string;
  readonly object: JsonObject;
  /** The way to the object. */
  readonly path: Path;
  /** All that the schema allows in the object's place, and the branches of that which describe the object. */
  readonly shape: Shape;
  readonly branches: Shape;
}

/** Is told what a copy leaves out or cannot vouch for. A `path` is valid only during the call. */
export interface Observer {
  /** As for `branchesFor`. */
  readonly isExclusive: boolean;
  onUndeclared(found: Undeclared): void;
  onUnsafeNumber(path: Path, shape: Shape): void;
}

/**
 * A deep copy of a JSON value without its undeclared keys, wherever the schema lists properties and does not allow
 * others. Arguments and results both pass through it.
 */
export function copyDeclared(value: unknown, shape: Shape, observer?: Observer): unknown {
  return needsVisit(value) ? new Copier(observer).copy(value, shape) : value;
}

class Copier {
  readonly #path: (string | number)[] = [];
  readonly #observer: Observer | undefined;

  constructor(observer: Observer | undefined) {
    this.#observer = observer;
  }

  copy(value: unknown, shape: Shape): unknown {
    if (typeof value === 'number') this.#observer?.onUnsafeNumber(this.#path, shape);
    if (typeof value !== 'object' || shape.some((branch) => branch.isPreprocessed)) return copyJson(value);
    if (!Array.isArray(value)) return this.#copyObject(value as JsonObject, shape);
    const branches = shape.length === 1 ? shape : shape.filter((branch) => branch.fits(value));
    return value.map((item, index) => (needsVisit(item) ? this.#copyAt(index, item, branches) : item));
  }

  #copyObject(object: JsonObject, shape: Shape): JsonObject {
    const branches = branchesFor(object, shape, this.#observer?.isExclusive ?? false);
    if (branches.length === 0) return copyJson(object);
    const kept = { ...object };
    for (const key in kept) {
      if (!isAllowed(key, branches)) {
        delete kept[key];
        this.#observer?.onUndeclared({ key, object, path: this.#path, shape, branches });
      } else if (needsVisit(kept[key])) kept[key] = this.#copyAt(key, kept[key], branches);
    }
    return kept;
  }

  #copyAt(key: string | number, member: unknown, branches: Shape): unknown {
    this.#path.push(key);
    const copied = this.copy(member, shapeAt(key, branches));
    this.#path.pop();
    return copied;
  }
}

function isAllowed(key: string, branches: Shape): boolean {
  for (const branch of branches) if (branch.allows(key)) return true;
  return false;
}

function shapeAt(key: string | number, branches: Shape): Shape {
  const below = (branch: Branch): Shape => {
    if (typeof key === 'number') return branch.item(key);
    return branch.allows(key) ? branch.member(key) : [];
  };
  return branches.length === 1 ? below(branches[0]!) : [...new Set(branches.flatMap(below))];
}

function needsVisit(value: unknown): boolean {
  return typeof value === 'object' ? value !== null : isUnsafeNumber(value);
}

/** Whether parsing JSON may have rounded it. */
export function isUnsafeNumber(value: unknown): boolean {
  return typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;
}
