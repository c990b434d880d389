import { isObject } from '../support/json.js';
import { pathOf } from './problems.js';
import type { Issue, Validate } from './types.js';

const PART_SIZE = 500;
/** A container this short may be a tuple or have a discriminator, so each part keeps its outline. */
const MAX_OUTLINE_LENGTH = 64;
/** As many issues as a library can list in some tens of megabytes. */
const MAX_ISSUES = 50_000;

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
 * Cutting a value causes some issues of its own: `allowance` is how many each part may have for that.
 */
export function checkingPartsFirst(validate: Validate, allowance: number): Validate {
  const checkParts = async (value: unknown): Promise<Awaited<ReturnType<Validate>>> => {
    let total = 0;
    for (const part of partsOf(value as Container)) {
      const { issues = [] } = await validate(part.value);
      total += Math.max(0, countIssues(issues) - allowance);
      if (total > MAX_ISSUES) return { issues: locateAll(issues, part) };
    }
    return validate(value);
  };
  return (value, isLarge) => (isLarge ? checkParts(value) : validate(value));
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
  let batch: PropertyKey[] = [];
  let room = PART_SIZE;
  for (const key of keys) {
    const size = sizeOf(container[key]);
    if (size > PART_SIZE) {
      for (const inner of partsOf(container[key] as Container)) yield cut(container, length, [key], inner);
      continue;
    }
    batch.push(key);
    room -= size;
    if (room > 0) continue;
    yield cut(container, length, batch);
    [batch, room] = [[], PART_SIZE];
  }
  if (batch.length > 0) yield cut(container, length, batch);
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

/** How many values this one is made of. Counting stops once it is past the size of a part. */
function sizeOf(value: unknown, room = PART_SIZE): number {
  let size = 1;
  if (!isContainer(value)) return size;
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    if (size > room) break;
    size += sizeOf(value[key], room - size);
  }
  return size;
}
