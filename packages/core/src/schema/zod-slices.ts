import { isObject, type JsonObject } from '../support/json.js';
import type { MaybePromise } from '../support/maybe-promise.js';
import { onFirstUse } from '../support/on-first-use.js';
import { batchesOf, isLargerThan } from './sizes.js';
import {
  abort,
  hasFailed,
  withFields,
  type Payload,
  type Run,
  type ZodDefinition,
  type ZodNode,
} from './zod-nodes.js';

// zod starts the asynchronous checks of all of a collection's members at once, and each holds about a
// kilobyte while it waits. So a large collection is parsed one slice after another.

/** How many values a slice is made of. */
export const SLICE_SIZE = 1000;

const LENGTH_CHECKS: readonly unknown[] = ['max_length', 'length_equals'];

type Members = unknown[] | JsonObject;

interface Slice {
  /** Parses the slice, without the checks that are about the whole. */
  readonly node: ZodNode;
  readonly value: Members;
  /** The index in the whole at which the slice of an array begins. */
  readonly offset?: number;
}

/** Changes a node that takes any number of members, so that it parses in slices where `isWanted` says so. */
export function parseInSlices<Context extends object>(
  node: ZodNode,
  isWanted: (context: Context) => boolean,
): void {
  const { def, parse, run } = node._zod;
  if (!isUnbounded(def)) return;
  const hasType = def.type === 'array' || def.type === 'tuple' ? Array.isArray : isObject;
  const slicesOf = onFirstUse(() => slicerFor(node));
  const lengthChecks = lengthChecksOf(def);

  const sliced: Run<Context> = (payload, context) => {
    const whole = payload.value as Members;
    if (!isWanted(context) || !hasType(whole) || !isLargerThan(whole, SLICE_SIZE))
      return parse(payload, context);
    const issuesBefore = payload.issues.length;
    for (const { _zod } of lengthChecks) _zod.check(payload);
    if (payload.issues.length > issuesBefore) return abort(payload);
    payload.value = Array.isArray(whole) ? [] : {};
    return parseEach(slicesOf(whole), payload, context);
  };
  node._zod.parse = sliced as Run;
  // A node without checks has its `parse` for its `run`.
  if (run === parse) node._zod.run = sliced as Run;
}

/** The checks that can refuse a list before its members are parsed. An `overwrite` may shorten it for later ones. */
function lengthChecksOf({ checks = [] }: ZodDefinition): ZodNode[] {
  const overwrite = checks.findIndex(({ _zod }) => _zod.def.check === 'overwrite');
  const earlier = overwrite === -1 ? checks : checks.slice(0, overwrite);
  return earlier.filter(({ _zod }) => LENGTH_CHECKS.includes(_zod.def.check));
}

function isUnbounded({ type, rest, catchall, keyType }: ZodDefinition): boolean {
  if (type === 'record') return !(keyType as ZodNode)._zod.values;
  if (type === 'object') return Boolean(catchall) && (catchall as ZodNode)._zod.def.type !== 'never';
  return type === 'array' || (type === 'tuple' && Boolean(rest));
}

/** The members that a tuple or an object declares make up its first slice. */
function slicerFor(node: ZodNode): (whole: Members) => Generator<Slice> {
  const { type, items = [], shape = {} } = node._zod.def;
  const head = withFields(node, { checks: [] });
  const tail = withFields(head, type === 'tuple' ? { items: [] } : type === 'object' ? { shape: {} } : {});

  return function* (whole) {
    if (Array.isArray(whole)) {
      let offset = (items as unknown[]).length;
      if (offset > 0) yield { node: head, value: whole.slice(0, offset) };
      const indexes = whole.keys();
      for (let skipped = 0; skipped < offset; skipped++) indexes.next();
      for (const { length } of batchesOf(whole, indexes, SLICE_SIZE)) {
        yield { node: tail, value: whole.slice(offset, offset + length), offset };
        offset += length;
      }
      return;
    }
    const pick = (keys: string[]): JsonObject => Object.fromEntries(keys.map((key) => [key, whole[key]]));
    if (type === 'object')
      yield { node: head, value: pick(Object.keys(shape).filter((key) => key in whole)) };
    const others = Object.keys(whole).filter((key) => !Object.hasOwn(shape, key));
    for (const keys of batchesOf(whole, others, SLICE_SIZE)) yield { node: tail, value: pick(keys) };
  };
}

/** Stops at the first slice that fails, and is synchronous for as long as the slices are. */
function parseEach(slices: Iterator<Slice>, whole: Payload, context: object): MaybePromise<Payload> {
  for (let next = slices.next(); !next.done; next = slices.next()) {
    const { node, value, offset } = next.value;
    const outcome = node._zod.run({ value, issues: [] }, context);
    if (outcome instanceof Promise)
      return outcome.then((part) => (join(whole, part, offset) ? parseEach(slices, whole, context) : whole));
    if (!join(whole, outcome, offset)) break;
  }
  return whole;
}

/** Adds a parsed slice to the whole, and says whether to go on. */
function join(whole: Payload, { value, issues }: Payload, offset = 0): boolean {
  for (const issue of issues) {
    const [first, ...below] = (issue.path ?? []) as PropertyKey[];
    whole.issues.push(typeof first === 'number' ? { ...issue, path: [first + offset, ...below] } : issue);
  }
  if (issues.length > 0 && hasFailed(whole, 0)) {
    if (issues.at(-1)?.continue !== false) abort(whole);
    return false;
  }
  if (Array.isArray(whole.value)) whole.value.push(...(value as unknown[]));
  else Object.assign(whole.value as JsonObject, value);
  return true;
}
