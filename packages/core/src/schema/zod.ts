import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isObject, type JsonObject } from '../support/json.js';
import { andThen, markHandled, type MaybePromise } from '../support/maybe-promise.js';
import type { ArgumentRules, Issue, Validate } from './types.js';

// The only file that looks inside zod. zod drops the promises of some asynchronous refinements, so one that rejects
// would end the process, also under `safeParseAsync`. A schema with refinements therefore runs as a guarded copy.
// The types are declared here because the app's schemas may come from another copy of zod than ours.

interface Payload {
  value: unknown;
  readonly issues: JsonObject[];
}

/** zod hands the options of `safeParseAsync` to every node. The first throw is noted in them. */
interface ParseContext {
  readonly thrown: unknown[];
  readonly review?: (schema: StandardSchemaV1, value: unknown) => Issue[];
}

/** Finds further issues in the value that a `z.preprocess` passes on to its schema. */
type Review = (schema: StandardSchemaV1, value: unknown, rules: ArgumentRules) => Issue[];

type Run = (payload: Payload, context: ParseContext) => MaybePromise<Payload>;

/** A schema, or one of its checks. */
interface ZodNode {
  readonly _zod: {
    readonly def: ZodDefinition;
    readonly constr: new (def: ZodDefinition) => ZodNode;
    readonly innerType?: ZodNode;
    readonly check: (payload: Payload) => unknown;
    run: Run;
  };
  safeParseAsync(
    value: unknown,
    context: ParseContext,
  ): Promise<{ data?: unknown; error?: { issues: Issue[] } }>;
}

interface ZodDefinition extends JsonObject {
  readonly checks?: readonly ZodNode[];
  readonly shape?: Record<string, ZodNode>;
  readonly pattern?: RegExp;
}

const CHILD_FIELDS =
  'element items rest keyType valueType catchall options left right innerType in out'.split(' ');

export function isZodNode(value: unknown): value is ZodNode {
  return isObject(value) && '_zod' in value;
}

/** Before 3.24, zod's schemas were not even Standard Schemas. */
export function isZod3(value: unknown): boolean {
  return isObject(value) && isObject(value._def) && typeof value._def.typeName === 'string';
}

/** The regular expressions that a schema checks. Its JSON Schema has lost their flags. */
export function patternsOf(schema: unknown): RegExp[] {
  if (!isZodNode(schema)) return [];
  return [schema, ...(schema._zod.def.checks ?? [])].flatMap(({ _zod }) => _zod.def.pattern ?? []);
}

/** Runs each refinement once, and rejects with the first thing that one throws. */
export function zodValidator(schema: StandardSchemaV1 & ZodNode, review: Review): Validate {
  const standard = schema['~standard'];
  if (!hasUserCode(schema)) return (value) => standard.validate(value);
  const guarded = guard(schema, new Map());
  return async (value, rules) => {
    const thrown: unknown[] = [];
    const { data, error } = await guarded.safeParseAsync(value, {
      thrown,
      review: rules && ((inner, given) => review(inner, given, rules)),
    });
    if (thrown.length > 0) throw thrown[0];
    return error ? { issues: error.issues } : { value: data };
  };
}

/** Whether the node, or one below it, calls a function of the app's that may return a promise. */
function hasUserCode(root: ZodNode): boolean {
  const nodes = new Set([root]);
  for (const { _zod } of nodes) {
    const { def, innerType } = _zod;
    if (def.type === 'custom' || 'transform' in def || def.checks?.some(isUserCheck)) return true;
    const children = [innerType, ...Object.values(def.shape ?? {}), ...CHILD_FIELDS.map((name) => def[name])];
    for (const child of children.flat()) if (isZodNode(child)) nodes.add(child);
  }
  return false;
}

function isUserCheck({ _zod: { def } }: ZodNode): boolean {
  return def.check === 'custom' || def.check === 'property';
}

/** A copy of the node that never throws or rejects. One without the app's code is safe as it is. */
function guard(node: ZodNode, copies: Map<ZodNode, ZodNode>): ZodNode {
  if (!copies.has(node)) copies.set(node, hasUserCode(node) ? guardedCopy(node, copies) : node);
  return copies.get(node)!;
}

function guardedCopy({ _zod: { def, constr, innerType } }: ZodNode, copies: Map<ZodNode, ZodNode>): ZodNode {
  const replace = (child: unknown): unknown => (isZodNode(child) ? guard(child, copies) : child);
  const changes: JsonObject = {};
  for (const name of CHILD_FIELDS) {
    const child = def[name];
    if (child) changes[name] = Array.isArray(child) ? child.map(replace) : replace(child);
  }
  if (isZodNode(def.in) && def.in._zod.def.type === 'transform')
    changes.in = reviewed(guardedCopy(def.in, copies), def.out as StandardSchemaV1);
  // Recursion always passes through a shape or a lazy schema, so those two are replaced when they are read.
  if (def.type === 'lazy')
    Object.assign(changes, { getter: () => replace(innerType), _cachedInner: undefined });
  if (def.shape) changes.shape = {};
  for (const [key, child] of Object.entries(def.shape ?? {})) {
    Object.defineProperty(changes.shape, key, { get: () => replace(child), enumerable: true });
  }
  if (def.checks)
    changes.checks = def.checks.map((check) => (isUserCheck(check) ? guardCheck(check) : check));

  // By descriptor, since a default is a getter that gives a new value each time.
  const fields = { ...Object.getOwnPropertyDescriptors(def), ...Object.getOwnPropertyDescriptors(changes) };
  const copy = new constr(Object.defineProperties({}, fields));
  copy._zod.run = neverRejecting(copy._zod.run);
  return copy;
}

/** Has the value of a preprocessor reviewed, before `next` gets it. */
function reviewed(preprocessor: ZodNode, next: StandardSchemaV1): ZodNode {
  const { run } = preprocessor._zod;
  preprocessor._zod.run = (payload, context) =>
    andThen(run(payload, context), (outcome) => {
      const issues = outcome.issues.length === 0 ? context.review?.(next, outcome.value) : undefined;
      for (const issue of issues ?? []) outcome.issues.push({ ...issue, code: 'custom' });
      return outcome;
    });
  return preprocessor;
}

/** zod awaits the checks of one node in turn, so a later one that fails sooner would go unhandled. */
function guardCheck({ _zod }: ZodNode): object {
  const check = (payload: Payload): unknown => {
    try {
      return markHandled(_zod.check(payload));
    } catch (error) {
      return markHandled(Promise.reject(error));
    }
  };
  return { _zod: Object.create(_zod, { check: { value: check } }) as object };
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
