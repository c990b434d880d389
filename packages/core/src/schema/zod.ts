import type { StandardSchemaV1 } from '@standard-schema/spec';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';
import { onFirstUse } from '../support/on-first-use.js';
import { isLargerThan } from './sizes.js';
import type { Validate, Validator } from './types.js';
import {
  abort,
  copyNode,
  hasFailed,
  isZodNode,
  nodesOf,
  runsUserCode,
  type Payload,
  type Run,
  type ZodNode,
} from './zod-nodes.js';
import { parseInSlices, SLICE_SIZE } from './zod-slices.js';

const MEMBERS_PER_CONTEXT = 1000;

/** The types whose result may be, or may hold, a part of the very value that they were given. */
const PASSING_TYPES = new Set(['any', 'unknown', 'custom', 'transform', 'catch']);
const COLLECTION_TYPES = new Set(['array', 'tuple', 'record', 'object']);

/** What zod hands to every node. It reads `async`, and keeps its own notes there. */
interface ParseContext {
  readonly async: boolean;
  readonly parse: Parse;
}

/** The state of one validation. */
interface Parse {
  /** Whether a collection stops at its first wrong member. */
  readonly stopsEarly: boolean;
  /** The collection whose members are being checked. */
  collection?: Collection;
  members: number;
  /** The context that members get. It is renewed, since zod notes there each object of a recursive schema. */
  context?: ParseContext;
  /** Set by the first throw, which is then the outcome in place of zod's. */
  failure?: { readonly error: unknown };
}

interface Collection {
  readonly payload: Payload;
  readonly issuesBefore: number;
  hasStopped: boolean;
  /** The check of the latest large field, if it is asynchronous. */
  pending?: Promise<Payload>;
}

/**
 * zod's own `validate` will do for most calls. But it tries a schema synchronously first, so an async
 * refinement runs twice and its first rejection is unhandled. It also lists every issue, which for a large
 * value fills the heap. Those two cases go to a guarded copy of the schema.
 */
export function zodValidator(schema: StandardSchemaV1 & ZodNode): Validator {
  const nodes = nodesOf(schema);
  const hasUserCode = nodes.some(runsUserCode);
  const standard = schema['~standard'];
  const guarded = onFirstUse(() => guardedValidator(schema, hasUserCode));
  return {
    validate: (value, isLarge) =>
      hasUserCode || isLarge ? guarded(value, isLarge) : standard.validate(value),
    stopsEarly: true,
    mayParseText: nodes.some(pipesIntoCollection),
    sharesNothing: nodes.every(
      ({ _zod: { def } }) => !PASSING_TYPES.has(def.type) && !def.transform && def.mode !== 'loose',
    ),
  };
}

function pipesIntoCollection({ _zod: { def } }: ZodNode): boolean {
  return isZodNode(def.out) && nodesOf(def.out).some(({ _zod }) => COLLECTION_TYPES.has(_zod.def.type));
}

function guardedValidator(schema: ZodNode, async: boolean): Validate {
  const root = guardedCopy(schema, async);
  // Only zod can word its issues, so the outcome is passed through a schema that merely returns it.
  const reporter = new schema._zod.constr(root._zod.def) as ZodNode & StandardSchemaV1;
  reporter._zod.run = ({ value }) => value as Payload;

  return (value, stopsEarly = false) => {
    const parse: Parse = { stopsEarly, members: 0 };
    return andThen(root._zod.run({ value, issues: [] }, { async, parse }), (outcome) => {
      if (parse.failure) throw parse.failure.error;
      return outcome.issues.length === 0 ? { value: outcome.value } : reporter['~standard'].validate(outcome);
    });
  };
}

function guardedCopy(root: ZodNode, async: boolean): ZodNode {
  const copies = new Map<ZodNode, ZodNode>();
  const guard = (node: ZodNode, isMember = false): ZodNode => {
    let copy = isMember ? undefined : copies.get(node);
    if (copy) return copy;
    copy = copyNode(node, guard, guardCheck);
    if (async) parseInSlices<ParseContext>(copy, ({ parse }) => parse.stopsEarly);
    let run = neverRejecting(copy._zod.run as Run<ParseContext>);
    const { type } = node._zod.def;
    if (COLLECTION_TYPES.has(type) || type === 'union') run = asCollection(run, type === 'union');
    copy._zod.run = (isMember ? asMember(run) : run) as Run;
    if (!isMember) copies.set(node, copy);
    return copy;
  };
  // This reads every getter. With unread ones, zod takes a schema for recursive and remembers each object it parses.
  nodesOf(guard(root));
  return guard(root);
}

/** zod awaits the checks of one node in turn, so a later one that fails sooner would go unhandled. */
function guardCheck(check: (payload: Payload) => unknown, payload: Payload): unknown {
  let outcome: unknown;
  try {
    outcome = check(payload);
  } catch (error) {
    outcome = Promise.reject(error);
  }
  if (outcome instanceof Promise) outcome.catch(() => {});
  return outcome;
}

/** zod drops the promises of a node's siblings and of a union's other options, so none may reject. */
function neverRejecting(run: Run<ParseContext>): Run<ParseContext> {
  const interrupt = (error: unknown, payload: Payload, parse: Parse): Payload => {
    parse.failure ??= { error };
    return abort(payload);
  };
  return (payload, context) => {
    const { parse } = context;
    if (parse.failure) return abort(payload);
    try {
      const outcome = run(payload, context);
      return outcome instanceof Promise
        ? outcome.catch((error: unknown) => interrupt(error, payload, parse))
        : outcome;
    } catch (error) {
      return interrupt(error, payload, parse);
    }
  };
}

/**
 * In a large value, the fields of an object stop at the first wrong one too, and large ones wait for each other.
 * A union waits as a whole, since zod prefers an option that passes at once to an earlier one that waits.
 */
function asCollection(run: Run<ParseContext>, isUnion: boolean): Run<ParseContext> {
  const runWithin = (
    outer: Collection | undefined,
    payload: Payload,
    context: ParseContext,
  ): MaybePromise<Payload> => {
    if (outer && hasFailed(outer.payload, outer.issuesBefore)) return abort(payload);
    const { parse } = context;
    const previous = parse.collection;
    parse.collection = isUnion
      ? undefined
      : { payload, issuesBefore: payload.issues.length, hasStopped: false };
    const outcome = run(payload, context);
    parse.collection = previous;
    return outcome;
  };
  return (payload, context) => {
    const { stopsEarly, collection: outer } = context.parse;
    if (!stopsEarly) return run(payload, context);
    if (!outer || !context.async || !isLargerThan(payload.value, SLICE_SIZE))
      return runWithin(outer, payload, context);
    const start = (): MaybePromise<Payload> => runWithin(outer, payload, context);
    const outcome = outer.pending ? outer.pending.then(start) : start();
    if (outcome instanceof Promise) outer.pending = outcome;
    return outcome;
  };
}

function asMember(run: Run<ParseContext>): Run<ParseContext> {
  return (payload, context) => {
    const { parse } = context;
    const { collection } = parse;
    if (!parse.stopsEarly) return run(payload, context);
    if (collection && hasFailed(collection.payload, collection.issuesBefore)) {
      if (!collection.hasStopped) abort(collection.payload);
      collection.hasStopped = true;
      return payload;
    }
    if (parse.members++ % MEMBERS_PER_CONTEXT === 0) parse.context = { async: context.async, parse };
    return run(payload, parse.context ?? context);
  };
}
