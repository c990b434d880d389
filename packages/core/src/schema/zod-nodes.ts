import { isObject, type JsonObject } from '../support/json.js';
import type { MaybePromise } from '../support/maybe-promise.js';

// The parts of zod 4 that it offers to library authors, under `_zod`. They are declared here because
// the app's schemas may come from another copy of zod than ours.

export interface Payload {
  value: unknown;
  readonly issues: JsonObject[];
}

export type Run<Context = object> = (payload: Payload, context: Context) => MaybePromise<Payload>;

/** A schema, or one of its checks. */
export interface ZodNode {
  readonly _zod: {
    readonly def: ZodDefinition;
    readonly constr: new (def: ZodDefinition) => ZodNode;
    readonly innerType?: ZodNode;
    readonly optout?: 'optional';
    readonly check: (payload: Payload) => unknown;
    /** The only values that it takes, if there are finitely many. */
    values?: ReadonlySet<unknown> | undefined;
    /** Checks the type and the members. */
    parse: Run;
    /** Calls `parse`, and then the node's checks. */
    run: Run;
  };
}

export interface ZodDefinition extends JsonObject {
  readonly type: string;
  readonly check?: string;
  readonly checks?: readonly ZodNode[];
  readonly shape?: Record<string, ZodNode>;
  readonly values?: readonly unknown[];
  readonly pattern?: RegExp;
}

/** Where a definition keeps the schema that any number of members must fit. */
const MEMBER_FIELDS = ['element', 'rest', 'keyType', 'valueType', 'catchall'];
const CHILD_FIELDS = [...MEMBER_FIELDS, 'items', 'options', 'left', 'right', 'innerType', 'in', 'out'];

export function isZodNode(value: unknown): value is ZodNode {
  return isObject(value) && '_zod' in value;
}

function childrenOf({ _zod: { def, innerType } }: ZodNode): ZodNode[] {
  const children = [innerType, ...Object.values(def.shape ?? {}), ...CHILD_FIELDS.map((field) => def[field])];
  return children.flat().filter(isZodNode);
}

/** The node and all that are below it, each once. */
export function nodesOf(root: ZodNode): ZodNode[] {
  const nodes = new Set([root]);
  for (const node of nodes) for (const child of childrenOf(node)) nodes.add(child);
  return [...nodes];
}

/** Whether the node itself calls a function of the app's that may return a promise. */
export function runsUserCode({ _zod: { def } }: ZodNode): boolean {
  return def.type === 'custom' || 'transform' in def || (def.checks ?? []).some(isUserCheck);
}

function isUserCheck({ _zod: { def } }: ZodNode): boolean {
  return def.check === 'custom' || def.check === 'property';
}

/** A node like this one, with each child replaced and each of the app's checks run through `runCheck`. */
export function copyNode(
  node: ZodNode,
  replace: (child: ZodNode, isMember?: boolean) => ZodNode,
  runCheck: (check: ZodNode['_zod']['check'], payload: Payload) => unknown,
): ZodNode {
  const { def, constr, innerType } = node._zod;
  // By descriptor, since a default is a getter that gives a new value each time.
  const fields: PropertyDescriptorMap = Object.getOwnPropertyDescriptors(def);
  const set = (field: string, value: unknown): void => {
    fields[field] = { value, configurable: true, enumerable: true, writable: true };
  };

  for (const field of CHILD_FIELDS) {
    const child = def[field];
    if (isZodNode(child)) set(field, replace(child, MEMBER_FIELDS.includes(field)));
    else if (Array.isArray(child))
      set(
        field,
        child.map((each: ZodNode) => replace(each)),
      );
  }
  // Recursion always passes through a shape or a lazy schema, so those two are replaced when they are read.
  if (def.shape) {
    const getters = Object.entries(def.shape).map(([key, child]) => [
      key,
      { get: () => replace(child), enumerable: true },
    ]);
    set('shape', Object.defineProperties({}, Object.fromEntries(getters) as PropertyDescriptorMap));
  }
  if (def.type === 'lazy' && innerType) {
    set('getter', () => replace(innerType));
    delete fields._cachedInner;
  }
  const wrap = ({ _zod }: ZodNode): object => ({
    _zod: Object.create(_zod, {
      check: { value: (payload: Payload) => runCheck(_zod.check, payload) },
    }) as object,
  });
  if (def.checks)
    set(
      'checks',
      def.checks.map((check) => (isUserCheck(check) ? wrap(check) : check)),
    );
  const copy = new constr(Object.defineProperties({}, fields) as ZodDefinition);
  // In zod 4.2, `partialRecord` makes its keys optional by clearing this, which the definition does not show.
  const values = Object.getOwnPropertyDescriptor(node._zod, 'values');
  if (values?.writable && values.value === undefined) copy._zod.values = undefined;
  return copy;
}

/** A node like this one, with some fields of its definition replaced. */
export function withFields({ _zod: { def, constr } }: ZodNode, fields: JsonObject): ZodNode {
  const descriptors = {
    ...Object.getOwnPropertyDescriptors(def),
    ...Object.getOwnPropertyDescriptors(fields),
  };
  return new constr(Object.defineProperties({}, descriptors) as ZodDefinition);
}

const MAX_FOREIGN_KEYS = 1000;

/** Whether a collection is sure to fail. An intersection forgives a key of one side that its other side takes. */
export function hasFailed({ issues }: Payload, issuesBefore: number): boolean {
  const count = issues.length - issuesBefore;
  const code = count > 0 ? issues.at(-1)?.code : undefined;
  return count > (code === 'invalid_key' || code === 'unrecognized_keys' ? MAX_FOREIGN_KEYS : 0);
}

/** Fails a value in the way that keeps the refinements around it from running on it. */
export function abort(payload: Payload): Payload {
  payload.issues.push({ code: 'custom', message: 'the rest was not checked', continue: false });
  return payload;
}
