import { isDeepStrictEqual } from 'node:util';
import { sanitize } from '../protocol/envelope.js';
import { LIMITS } from '../protocol/limits.js';
import { isObject, type JsonObject } from '../support/json.js';
import {
  admits,
  matchesTags,
  requiredKeys,
  schemasOfMember,
  type Alternative,
  type Expand,
} from './alternatives.js';
import { pathOf } from './problems.js';
import type { Issue } from './types.js';
import { itemSchema, objectOf } from './walk.js';

/** Recursive unions can take exponential time, so repair gives up after trying this many alternatives. */
const MAX_ATTEMPTS = 250_000;

/** Spares ordinary text the cost of a failed parse. */
const LOOKS_LIKE_JSON = /^\s*(?:[[{\d-]|true|false)/;

/** The members that the validator complained of, as a tree of keys. Where there is no tree, any may be wrong. */
type Suspects = Map<string, Suspects>;

/** A value after repair (the same one if nothing changed), and whether it now has the right shape. */
interface Reading {
  readonly value: unknown;
  readonly fits: boolean;
}

/**
 * Undoes the ways in which models misspell arguments: a number, boolean, array or object sent as
 * its JSON text, and `null` for an absent field. Gives `args` itself if there is nothing to undo.
 *
 * A library can accept more than its JSON Schema shows (coercion, preprocessing), so with `issues`
 * only the places that they name are touched.
 */
export function repair(
  args: unknown,
  schema: JsonObject,
  expand: Expand,
  issues?: readonly Issue[],
): unknown {
  const reader = new Reader(expand);
  const { value } = reader.read(args, [schema], issues && toSuspects(issues), 0);
  return reader.attemptsLeft < 0 ? args : value;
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

class Reader {
  attemptsLeft = MAX_ATTEMPTS;
  readonly #expand: Expand;

  constructor(expand: Expand) {
    this.#expand = expand;
  }

  read(value: unknown, schemas: readonly unknown[], suspects: Suspects | undefined, depth: number): Reading {
    const alternatives = this.#expand(schemas);
    this.attemptsLeft -= alternatives.length;
    if (this.attemptsLeft < 0) return { value, fits: false };

    const admitting = alternatives.filter((alternative) => admits(alternative, value));
    if (admitting.length === 0) {
      if (typeof value !== 'string' || !LOOKS_LIKE_JSON.test(value)) return { value, fits: false };
      this.attemptsLeft -= value.length >> 6;
      // Each object in the text would take an attempt, and millions of them fill the heap.
      if (value.length > this.attemptsLeft && countContainers(value) > this.attemptsLeft)
        this.attemptsLeft = -1;
      const decoded = this.attemptsLeft < 0 ? undefined : decode(value, depth);
      const isWanted =
        decoded !== undefined && alternatives.some((alternative) => admits(alternative, decoded));
      return isWanted ? this.read(decoded, schemas, undefined, depth) : { value, fits: false };
    }

    // A complaint about a union as a whole does not say which member is wrong.
    const within = alternatives.length > 1 && suspects?.size === 0 ? undefined : suspects;
    if (Array.isArray(value)) {
      const readings = admitting.map((alternative) => this.#readArray(value, alternative, within, depth));
      return onlyReading(value, readings);
    }
    if (!isObject(value)) return { value, fits: true };
    const candidates = admitting.length > 1 ? admitting.filter((one) => matchesTags(one, value)) : admitting;
    const readings = candidates.map((alternative) =>
      this.#readObject(value, alternative, admitting, within, depth),
    );
    return onlyReading(value, readings);
  }

  #readArray(
    array: unknown[],
    alternative: Alternative,
    suspects: Suspects | undefined,
    depth: number,
  ): Reading {
    let fits = true;
    const items = array.map((item, index) => {
      if (this.attemptsLeft < 0 || suspects?.has(String(index)) === false) return item;
      const schemas = alternative.map((schema) => itemSchema(schema, index));
      const reading = this.read(item, schemas, suspects?.get(String(index)), depth + 1);
      fits &&= reading.fits;
      return reading.value;
    });
    return { value: items.every((item, index) => item === array[index]) ? array : items, fits };
  }

  /** Clients see the fields of all `branches` as one object's, so `null` may stand for any of them. */
  #readObject(
    object: JsonObject,
    alternative: Alternative,
    branches: readonly Alternative[],
    suspects: Suspects | undefined,
    depth: number,
  ): Reading {
    const required = requiredKeys(alternative);
    let fits = required.every((key) => Object.hasOwn(object, key));
    let repaired = object;
    for (const [key, member] of Object.entries(object)) {
      if (suspects?.has(key) === false) continue;
      const reading = this.read(member, schemasOfMember(alternative, key), suspects?.get(key), depth + 1);
      const meansAbsent =
        member === null &&
        !reading.fits &&
        !required.includes(key) &&
        branches.some((branch) => lists(branch, key));
      fits &&= reading.fits || meansAbsent;
      if (reading.value === member && !meansAbsent) continue;
      if (repaired === object) repaired = { ...object };
      if (meansAbsent) delete repaired[key];
      else repaired[key] = reading.value;
    }
    return { value: repaired, fits };
  }
}

/** The value as it is if an alternative takes it so, or else the one reading that the alternatives agree on. */
function onlyReading(value: unknown, readings: readonly Reading[]): Reading {
  const fitting = readings.filter((reading) => reading.fits);
  if (fitting.some((reading) => reading.value === value)) return { value, fits: true };
  const [first, ...others] = fitting.length > 0 ? fitting : readings;
  return first && others.every((other) => isDeepStrictEqual(other.value, first.value))
    ? first
    : { value, fits: false };
}

function lists(alternative: Alternative, key: string): boolean {
  return alternative.some((schema) => Object.hasOwn(objectOf(schema.properties), key));
}

/** The number, boolean, array or object that a text spells in JSON, if it is safe to use at this depth. */
function decode(text: string, depth: number): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return undefined;
  }
  // The nesting limit counts from the root of the arguments.
  return sanitize(value, Math.max(0, LIMITS.nestingDepth - depth)) < Infinity && !mayBeRounded(value)
    ? value
    : undefined;
}

function countContainers(text: string): number {
  return text.length - text.replace(/[[{]/g, '').length;
}

function mayBeRounded(value: unknown): boolean {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return typeof value === 'object' && value !== null && Object.values(value).some(mayBeRounded);
}
