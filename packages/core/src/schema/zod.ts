import { isObject, type JsonObject } from '../support/json.js';

// What zod documents for the authors of libraries: a schema's `_zod.def` describes it, and `clone` makes a schema from
// such a definition. The types are declared here because the app's schemas may come from another copy of zod than ours.

export interface ZodSchema {
  readonly _zod: { readonly def: ZodDefinition };
  clone(def: ZodDefinition): ZodSchema;
  check(check: (payload: { value: unknown; issues: JsonObject[] }) => void): ZodSchema;
}

export interface ZodCheck {
  readonly _zod: { readonly def: { readonly check?: string; readonly pattern?: RegExp } };
}

const CHILD = [
  'element',
  'rest',
  'keyType',
  'valueType',
  'catchall',
  'left',
  'right',
  'innerType',
  'in',
  'out',
] as const;
const CHILDREN = ['items', 'options'] as const;

export interface ZodDefinition
  extends
    Partial<Record<(typeof CHILD)[number], ZodSchema>>,
    Partial<Record<(typeof CHILDREN)[number], readonly ZodSchema[]>> {
  readonly type: string;
  readonly checks?: readonly ZodCheck[];
  readonly shape?: Record<string, ZodSchema>;
  readonly getter?: () => ZodSchema;
  readonly values?: readonly unknown[];
  readonly pattern?: RegExp;
  readonly error?: unknown;
}

export function isZod4(value: unknown): value is ZodSchema {
  return isObject(value) && '_zod' in value;
}

/** Before 3.24, zod's schemas were not even Standard Schemas. */
export function isZod3(value: unknown): boolean {
  return isObject(value) && typeof value.safeParseAsync === 'function' && !isZod4(value);
}

/** The regular expressions of a schema that have a flag, which its JSON Schema cannot show. */
export function flaggedPatterns(schema: ZodSchema): string[] {
  const patterns = [schema, ...(schema._zod.def.checks ?? [])].flatMap((each) => each._zod.def.pattern ?? []);
  return patterns.filter(({ flags }) => /[ims]/.test(flags)).map(({ source }) => source);
}

export function isPreprocess(def: ZodDefinition): def is ZodDefinition & Record<'in' | 'out', ZodSchema> {
  return def.in?._zod.def.type === 'transform';
}

export function mayBeUndefined(schema: ZodSchema | undefined): boolean {
  const def = schema?._zod.def;
  if (!def || ['default', 'prefault', 'nonoptional'].includes(def.type)) return false;
  return def.type === 'optional' || [def.innerType, def.out, ...(def.options ?? [])].some(mayBeUndefined);
}

const lazySchemas = new WeakMap<object, ZodSchema>();

/** The function of `z.lazy` makes a new schema at each call, so a walk through a recursive one would never end. */
function callOnce(getter: () => ZodSchema): ZodSchema {
  if (!lazySchemas.has(getter)) lazySchemas.set(getter, getter());
  return lazySchemas.get(getter)!;
}

export function childrenOf({ _zod: { def } }: ZodSchema): ZodSchema[] {
  if (def.getter) return [callOnce(def.getter)];
  const children = [...CHILD, ...CHILDREN].flatMap((name) => def[name] ?? []);
  return [...children, ...Object.values(def.shape ?? {})];
}

/** A copy of a schema with other checks, and with each child replaced. */
export function copyOf(
  schema: ZodSchema,
  checks: readonly ZodCheck[] | undefined,
  replace: (child: ZodSchema) => ZodSchema,
): ZodSchema {
  const { def } = schema._zod;
  const { type, error, getter, shape } = def;
  // Recursion always passes through a lazy schema or a shape, so their children are replaced when they are read.
  if (getter) return schema.clone({ type, error, checks, getter: () => replace(callOnce(getter)) });
  const changes: JsonObject = { checks, ...(shape && { shape: {} }) };
  for (const [key, child] of Object.entries(shape ?? {})) {
    Object.defineProperty(changes.shape, key, { get: () => replace(child), enumerable: true });
  }
  for (const name of CHILD) if (def[name]) changes[name] = replace(def[name]);
  for (const name of CHILDREN) if (def[name]) changes[name] = def[name].map(replace);
  // By descriptor, since a default is a getter that gives a new value each time.
  const fields = { ...Object.getOwnPropertyDescriptors(def), ...Object.getOwnPropertyDescriptors(changes) };
  return schema.clone(Object.defineProperties({ type }, fields));
}
