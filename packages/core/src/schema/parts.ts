import { isObject, type JsonObject } from '../support/json.js';
import { onFirstUse } from '../support/on-first-use.js';
import { isOrdinary } from './ordinary.js';
import { compileAjv } from './plain.js';
import { pathOf } from './problems.js';
import { batchesOf, isLargerThan } from './sizes.js';
import type { Issue, Validate } from './types.js';
import { descendants } from './walk.js';

const PART_SIZE = 500;
/** A container this short may be a tuple or have a discriminator, so each part keeps its outline. */
const MAX_OUTLINE_LENGTH = 64;
/** As many issues as a library can list in some tens of megabytes. */
const MAX_ISSUES = 50_000;
/** A value that fits the JSON Schema seldom has more than an issue for each member, and this many fit the heap. */
const MAX_WHOLE_SIZE = 100_000;

type Container = Record<PropertyKey, unknown>;

/** A value from which most was cut, and the way back from a path in it to the path in the whole. */
interface Part {
  readonly value: unknown;
  /** Gives nothing for a place that the cutting may have made wrong. */
  readonly locate: (path: readonly PropertyKey[]) => PropertyKey[] | undefined;
}

/**
 * Libraries list every issue, and a few megabytes can hold millions. So a large value is first checked
 * in parts, and is refused by their issues if there are too many. Otherwise the whole gives the verdict.
 */
export function checkingPartsFirst(validate: Validate, json: JsonObject): Validate {
  // Cutting a value causes some issues of its own, and each part may have this many for that.
  const allowance = descendants(json).length;
  const fitsJsonSchema = onFirstUse((): ((value: unknown) => boolean) =>
    isOrdinary(json) ? compileAjv(json, 'The schema', { validateFormats: false }) : () => false,
  );
  const needsParts = (value: unknown): boolean =>
    isLargerThan(value, MAX_WHOLE_SIZE) || !fitsJsonSchema(value);
  const issuesOf = async (part: Part): Promise<readonly Issue[]> => {
    try {
      return (await validate(part.value)).issues ?? [];
    } catch {
      // A refinement may throw over what was cut away. If it has another reason, it throws for the whole too.
      return [];
    }
  };
  const checkParts = async (value: unknown): Promise<Awaited<ReturnType<Validate>>> => {
    let total = 0;
    for (const part of partsOf(value as Container)) {
      const issues = await issuesOf(part);
      total += Math.max(0, countIssues(issues) - allowance);
      if (total > MAX_ISSUES) return { issues: locateAll(issues, part) };
    }
    return validate(value);
  };
  return (value, isLarge) => (isLarge && needsParts(value) ? checkParts(value) : validate(value));
}

/** The issue of a union may hold those of its options. */
function countIssues(issues: readonly (Issue & { issues?: Issue[] })[]): number {
  return issues.reduce((sum, issue) => sum + 1 + countIssues(issue.issues ?? []), 0);
}

function locateAll(issues: readonly Issue[], { locate }: Part): Issue[] {
  const located = Array.from(issues, (issue) => ({ message: issue.message, path: locate(pathOf(issue)) }));
  return [{ message: `more than ${MAX_ISSUES} values are wrong` }, ...located.filter(({ path }) => path)];
}

function* partsOf(container: Container): Generator<Part> {
  const keys = Array.isArray(container) ? container.keys() : Object.keys(container);
  const length = Array.isArray(keys) ? keys.length : (container.length as number);
  for (const batch of batchesOf<PropertyKey>(container, keys, PART_SIZE)) {
    const first = container[batch[0] as PropertyKey];
    if (!isLargerThan(first, PART_SIZE)) yield cut(container, length, batch);
    else for (const inner of partsOf(first as Container)) yield cut(container, length, batch, inner);
  }
}

/** The container with only the members at `keys`, or with `inner` in place of its one member there. */
function cut(container: Container, length: number, keys: readonly PropertyKey[], inner?: Part): Part {
  const isShifted = Array.isArray(container) && length > MAX_OUTLINE_LENGTH;
  const value = (Array.isArray(container) ? [] : {}) as Container;
  if (length <= MAX_OUTLINE_LENGTH) {
    for (const [key, member] of Object.entries(container)) value[key] = isContainer(member) ? null : member;
  }
  keys.forEach((key, index) => (value[isShifted ? index : key] = inner ? inner.value : container[key]));
  return {
    value,
    locate([first = '', ...rest]) {
      const key = isShifted ? keys[Number(first)] : keys.find((each) => each === first);
      const below = inner ? inner.locate(rest) : rest;
      return key === undefined ? undefined : below && [key, ...below];
    },
  };
}

function isContainer(value: unknown): value is Container {
  return isObject(value) || Array.isArray(value);
}
