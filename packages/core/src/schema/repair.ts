import { isDeepStrictEqual } from 'node:util';
import { sanitize } from '../protocol/envelope.js';
import { LIMITS } from '../protocol/limits.js';
import { scanJson } from '../support/count-values.js';
import { isObject, type JsonObject } from '../support/json.js';
import { isUnsafeNumber } from './declared.js';
import { pathOf } from './problems.js';
import { fits, type Branch, type Shape } from './shape.js';
import type { Issue } from './types.js';

/** Recursive unions can take exponential time, so repair gives up after trying this many branches. */
const MAX_ATTEMPTS = 250_000;

/** Spares ordinary text the cost of a failed parse. */
const LOOKS_LIKE_JSON = /^\s*(?:[[{\d-]|true|false)/;

/** The members that the validator complained of, as a tree of keys. Where there is no tree, any may be wrong. */
type Suspects = Map<string, Suspects>;

/** A value after repair (the same one if nothing changed), and whether it now has the right shape. */
interface Repaired {
  readonly value: unknown;
  readonly fits: boolean;
}

/**
 * Undoes the ways in which models misspell arguments: a number, boolean, array or object sent as its JSON text,
 * and `null` for an absent field. Gives `args` itself if there is nothing to undo. Texts may add `room` values.
 *
 * A library can accept more than its JSON Schema shows (coercion, preprocessing), so with `issues`
 * only the places that they name are touched.
 */
export function repair(args: unknown, shape: Shape, room: number, issues?: readonly Issue[]): unknown {
  const repairer = new Repairer(room);
  const { value } = repairer.repair(args, shape, issues && toSuspects(issues), 0);
  return repairer.attemptsLeft < 0 ? args : value;
}

function toSuspects(issues: readonly Issue[]): Suspects {
  const root: Suspects = new Map();
  for (const issue of issues) {
    let parent = root;
    for (const key of pathOf(issue).map(String)) {
      const child: Suspects = parent.get(key) ?? new Map();
      parent.set(key, child);
      parent = child;
    }
  }
  return root;
}

class Repairer {
  attemptsLeft = MAX_ATTEMPTS;
  #room: number;

  constructor(room: number) {
    this.#room = Math.max(0, room);
  }

  repair(value: unknown, shape: Shape, suspects: Suspects | undefined, depth: number): Repaired {
    this.attemptsLeft -= shape.length;
    if (this.attemptsLeft < 0) return { value, fits: false };

    let branches = shape.filter((branch) => branch.fits(value));
    if (branches.length === 0) {
      const decoded = typeof value === 'string' ? this.#decode(value, depth) : undefined;
      const isWanted = decoded !== undefined && fits(decoded, shape);
      return isWanted ? this.repair(decoded, shape, undefined, depth) : { value, fits: false };
    }

    // A complaint about a union as a whole does not say which member is wrong.
    const within = shape.length > 1 && suspects?.size === 0 ? undefined : suspects;
    if (Array.isArray(value)) {
      const options = branches.map((branch) => this.#repairArray(value, branch, within, depth));
      return onlyOption(value, options);
    }
    if (!isObject(value)) return { value, fits: true };
    if (branches.length > 1) branches = branches.filter((branch) => branch.matchesTags(value) !== false);
    const options = branches.map((branch) => this.#repairObject(value, branch, within, depth));
    return onlyOption(value, options);
  }

  #repairArray(array: unknown[], branch: Branch, suspects: Suspects | undefined, depth: number): Repaired {
    let allFit = true;
    const items = array.map((item, index) => {
      if (this.attemptsLeft < 0 || suspects?.has(String(index)) === false) return item;
      const repaired = this.repair(item, branch.item(index), suspects?.get(String(index)), depth + 1);
      allFit &&= repaired.fits;
      return repaired.value;
    });
    return { value: items.every((item, index) => item === array[index]) ? array : items, fits: allFit };
  }

  #repairObject(object: JsonObject, branch: Branch, suspects: Suspects | undefined, depth: number): Repaired {
    let allFit = branch.required.every((key) => Object.hasOwn(object, key));
    let value = object;
    for (const [key, member] of Object.entries(object)) {
      if (suspects?.has(key) === false) continue;
      const repaired = this.repair(member, branch.member(key), suspects?.get(key), depth + 1);
      const isOptional = branch.fields.has(key) && !branch.required.includes(key);
      const meansAbsent = member === null && !repaired.fits && isOptional;
      allFit &&= branch.allows(key) ? repaired.fits || meansAbsent : member === null;
      if (repaired.value === member && !meansAbsent) continue;
      if (value === object) value = { ...object };
      if (meansAbsent) delete value[key];
      else value[key] = repaired.value;
    }
    return { value, fits: allFit };
  }

  /** The number, boolean, array or object that a text spells in JSON, if it keeps to the limits of a message. */
  #decode(text: string, depth: number): unknown {
    if (!LOOKS_LIKE_JSON.test(text)) return undefined;
    this.attemptsLeft -= text.length >> 6;
    const added = scanJson(text).values - 1;
    if (added > this.#room) return undefined;
    this.#room -= added;
    try {
      const value: unknown = JSON.parse(text);
      const isTooDeep = !sanitize(value, Math.max(0, LIMITS.nestingDepth - depth));
      return isTooDeep || mayBeRounded(value) ? undefined : value;
    } catch {
      return undefined;
    }
  }
}

/** The value as it is if a branch takes it so, or else the one repair that the branches agree on. */
function onlyOption(value: unknown, options: readonly Repaired[]): Repaired {
  const fitting = options.filter((option) => option.fits);
  if (fitting.some((option) => option.value === value)) return { value, fits: true };
  const [first, ...others] = fitting.length > 0 ? fitting : options;
  return first && others.every((other) => isDeepStrictEqual(other.value, first.value))
    ? first
    : { value, fits: false };
}

function mayBeRounded(value: unknown): boolean {
  return typeof value === 'object' && value !== null
    ? Object.values(value).some(mayBeRounded)
    : isUnsafeNumber(value);
}
