import type { JsonObject } from '../support/json.js';
import { markHandled, type MaybePromise } from '../support/maybe-promise.js';
import type { Issue, Validate } from './types.js';
import { childrenOf, copyOf, type ZodCheck, type ZodSchema } from './zod.js';

// The one use of a library's private API. zod drops the promises of some asynchronous refinements, so one that rejects
// would end the process, also under `safeParseAsync`. A schema with refinements therefore runs as a guarded copy.

interface Payload {
  readonly issues: JsonObject[];
}

/** zod hands the options of `safeParseAsync` to every node. The first throw is noted in them. */
interface ParseContext {
  readonly thrown: unknown[];
}

type Run = (payload: Payload, context: ParseContext) => MaybePromise<Payload>;

type Guarded = ZodSchema & {
  readonly _zod: { run: Run };
  safeParseAsync(
    value: unknown,
    context: ParseContext,
  ): Promise<{ data?: unknown; error?: { issues: Issue[] } }>;
};

/** Runs each refinement once, and rejects with the first thing that one throws. `amend` may replace a node first. */
export function zodValidator(
  root: ZodSchema,
  amend: (node: ZodSchema) => ZodSchema = (node) => node,
): Validate {
  const copies = new Map<ZodSchema, ZodSchema>();
  function guard(node: ZodSchema): ZodSchema {
    if (!copies.has(node)) copies.set(node, hasUserCode(node) ? guardedCopy(amend(node), guard) : node);
    return copies.get(node)!;
  }
  const guarded = guard(root) as Guarded;
  return async (value) => {
    const thrown: unknown[] = [];
    const { data, error } = await guarded.safeParseAsync(value, { thrown });
    if (thrown.length > 0) throw thrown[0];
    return error ? { issues: error.issues } : { value: data };
  };
}

/** Whether the node, or one below it, calls a function of the app's that may return a promise. */
export function hasUserCode(root: ZodSchema): boolean {
  const nodes = new Set([root]);
  for (const node of nodes) {
    const { def } = node._zod;
    if (def.type === 'custom' || 'transform' in def || def.checks?.some(isUserCheck)) return true;
    for (const child of childrenOf(node)) nodes.add(child);
  }
  return false;
}

function isUserCheck({ _zod: { def } }: ZodCheck): boolean {
  return def.check === 'custom' || def.check === 'property';
}

/** A copy of the node that never throws or rejects. */
function guardedCopy(node: ZodSchema, guard: (child: ZodSchema) => ZodSchema): ZodSchema {
  const checks = node._zod.def.checks?.map((check) => (isUserCheck(check) ? guardCheck(check) : check));
  const copy = copyOf(node, checks, guard) as Guarded;
  copy._zod.run = neverRejecting(copy._zod.run);
  return copy;
}

/** zod awaits the checks of one node in turn, so a later one that fails sooner would go unhandled. */
function guardCheck({ _zod }: ZodCheck): ZodCheck {
  const check = (payload: Payload): unknown => {
    try {
      return markHandled((_zod as unknown as { check(payload: Payload): unknown }).check(payload));
    } catch (error) {
      return markHandled(Promise.reject(error));
    }
  };
  return { _zod: Object.create(_zod, { check: { value: check } }) as ZodCheck['_zod'] };
}

/** zod drops the promises of a node's siblings and of a union's other options, so none may reject. */
function neverRejecting(run: Run): Run {
  return (payload, context) => {
    const abort = (error: unknown): Payload => {
      context.thrown.push(error);
      payload.issues.push({ code: 'custom', message: 'was not checked', continue: false });
      return payload;
    };
    try {
      const outcome = run(payload, context);
      return outcome instanceof Promise ? outcome.catch(abort) : outcome;
    } catch (error) {
      return abort(error);
    }
  };
}
