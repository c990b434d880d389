import { copyJson, type JsonObject } from '../support/json.js';
import { branchesFor, type Branch, type Shape } from './shape.js';

/** Marks a generated schema whose value the app rewrites first, so that it may read any key. */
export const PREPROCESSED = 'x-preprocessed';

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
export function copyDeclared(root: unknown, rootShape: Shape, observer?: Observer): unknown {
  const path: (string | number)[] = [];

  function copy(value: unknown, shape: Shape): unknown {
    if (typeof value === 'number') observer?.onUnsafeNumber(path, shape);
    if (typeof value !== 'object' || shape.some(isPreprocessed)) return copyJson(value);
    return Array.isArray(value) ? copyArray(value, shape) : copyObject(value as JsonObject, shape);
  }

  function copyArray(array: unknown[], shape: Shape): unknown[] {
    const branches = shape.filter((branch) => branch.fits(array));
    return array.map((item, index) => (needsVisit(item) ? copyAt(index, item, branches) : item));
  }

  function copyObject(object: JsonObject, shape: Shape): JsonObject {
    const branches = branchesFor(object, shape, observer?.isExclusive ?? false);
    if (branches.length === 0) return copyJson(object);
    const kept = { ...object };
    for (const key in kept) {
      if (!branches.some((branch) => branch.allows(key))) {
        delete kept[key];
        observer?.onUndeclared({ key, object, path, shape, branches });
      } else if (needsVisit(kept[key])) kept[key] = copyAt(key, kept[key], branches);
    }
    return kept;
  }

  function copyAt(key: string | number, member: unknown, branches: Shape): unknown {
    path.push(key);
    const copied = copy(member, shapeAt(key, branches));
    path.pop();
    return copied;
  }

  return needsVisit(root) ? copy(root, rootShape) : root;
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

function isPreprocessed({ schemas }: Branch): boolean {
  return schemas.some((schema) => PREPROCESSED in schema);
}
