import type { StandardSchemaV1 } from '@standard-schema/spec';
import { andThen } from '../support/maybe-promise.js';
import { onFirstUse } from '../support/on-first-use.js';
import type { Validate, Validator, Verdict } from './types.js';
import { childrenOf, copyNode, runsUserCode, type Payload, type Run, type ZodNode } from './zod-nodes.js';

/** Each check that is waiting holds about a kilobyte. */
const MAX_WAITING_CHECKS = 50_000;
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
  collection?: { readonly payload: Payload; readonly issuesBefore: number; hasStopped: boolean };
  members: number;
  waiting: number;
  /** The context that members get. It is renewed, since zod notes there each object of a recursive schema. */
  context?: ParseContext;
  /** Set by the first throw or refusal, and gives the outcome in place of zod's. */
  interruption?: () => Verdict;
}

/**
 * zod's own `validate` will do for most calls. But it tries a schema synchronously first, so an async
 * refinement runs twice and its first rejection is unhandled. It also lists every issue, which for a large
 * value fills the heap. Those two cases go to a guarded copy of the schema.
 */
export function zodValidator(schema: StandardSchemaV1 & ZodNode): Validator {
  const nodes = new Set<ZodNode>([schema]);
  for (const node of nodes) for (const child of childrenOf(node)) nodes.add(child);
  const hasUserCode = [...nodes].some(runsUserCode);
  const standard = schema['~standard'];
  const guarded = onFirstUse(() => guardedValidator(schema, hasUserCode));
  return {
    validate: (value, isLarge) =>
      hasUserCode || isLarge ? guarded(value, isLarge) : standard.validate(value),
    sharesNothing: [...nodes].every(
      ({ _zod: { def } }) => !PASSING_TYPES.has(def.type) && !def.transform && def.mode !== 'loose',
    ),
  };
}

function guardedValidator(schema: ZodNode, async: boolean): Validate {
  const root = guardedCopy(schema);
  // Only zod can word its issues, so the outcome is passed through a schema that merely returns it.
  const reporter = new schema._zod.constr(root._zod.def) as ZodNode & StandardSchemaV1;
  reporter._zod.run = ({ value }) => value as Payload;

  return (value, stopsEarly = false) => {
    const parse: Parse = { stopsEarly, members: 0, waiting: 0 };
    return andThen(
      root._zod.run({ value, issues: [] }, { async, parse }),
      (outcome) =>
        parse.interruption?.() ??
        (outcome.issues.length === 0 ? { value: outcome.value } : reporter['~standard'].validate(outcome)),
    );
  };
}

function guardedCopy(root: ZodNode): ZodNode {
  const copies = new Map<ZodNode, ZodNode>();
  const guard = (node: ZodNode, isMember = false): ZodNode => {
    let copy = isMember ? undefined : copies.get(node);
    if (copy) return copy;
    copy = copyNode(node, guard, guardCheck);
    let run = neverRejecting(copy._zod.run as Run<ParseContext>);
    if (COLLECTION_TYPES.has(node._zod.def.type)) run = asCollection(run);
    copy._zod.run = (isMember ? asMember(run) : run) as Run;
    if (!isMember) copies.set(node, copy);
    return copy;
  };
  // zod takes a schema with unread getters for a recursive one, and then remembers every object it parses.
  const all = new Set([guard(root)]);
  for (const copy of all) for (const child of childrenOf(copy)) all.add(child);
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
    parse.interruption ??= () => {
      throw error;
    };
    return abort(payload);
  };
  return (payload, context) => {
    const { parse } = context;
    if (parse.interruption) return abort(payload);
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

function asCollection(run: Run<ParseContext>): Run<ParseContext> {
  return (payload, context) => {
    const { parse } = context;
    if (!parse.stopsEarly) return run(payload, context);
    const outer = parse.collection;
    parse.collection = { payload, issuesBefore: payload.issues.length, hasStopped: false };
    const outcome = run(payload, context);
    parse.collection = outer;
    return outcome;
  };
}

function asMember(run: Run<ParseContext>): Run<ParseContext> {
  return (payload, context) => {
    const { parse } = context;
    const { collection } = parse;
    if (!collection) return run(payload, context);
    if (collection.payload.issues.length > collection.issuesBefore) {
      if (!collection.hasStopped) abort(collection.payload);
      collection.hasStopped = true;
      return payload;
    }
    if (parse.members++ % MEMBERS_PER_CONTEXT === 0) parse.context = { async: context.async, parse };
    const outcome = run(payload, parse.context ?? context);
    if (outcome instanceof Promise && ++parse.waiting > MAX_WAITING_CHECKS) {
      const message = `more than ${MAX_WAITING_CHECKS} items need an asynchronous check. Send fewer at a time`;
      parse.interruption ??= () => ({ issues: [{ message }] });
    }
    return outcome;
  };
}

/** Fails a value in the way that keeps the refinements around it from running on it. */
function abort(payload: Payload): Payload {
  payload.issues.push({ code: 'custom', message: 'the rest was not checked', continue: false });
  return payload;
}
