import { isDeepStrictEqual } from 'node:util';
import {
  copyJson,
  digest,
  isObject,
  objectOf,
  quote,
  shapeOf,
  type ArgumentRules,
  type Checked,
  type InputSchema,
  type JsonObject,
  type Shape,
} from '#core';
import type { StoredCall } from './store/stored-call.js';

/**
 * How the replica that accepted a task read its arguments. After a deploy a worker may have another schema, which
 * lacks an argument such as `dryRun`, or gives it another default.
 */
export interface AcceptedArguments {
  /** The digest of the input schema. */
  readonly schema: string;
  /** Each field that had a value, as in `lines[].price`, with the constant that stood in for it if it was not sent. */
  readonly fields: readonly (readonly [path: string, use: { readonly default?: unknown }])[];
  /** How many of the client's keys came through validation, also those that no field names, as in a record. */
  readonly kept?: number;
}

/** A key of one object in the arguments. */
interface Member {
  /** Only a declared field has one. */
  readonly path: string | undefined;
  readonly key: string;
  /** The object as the client sent it, and as validation gave it. */
  readonly sent: JsonObject;
  readonly parsed: JsonObject;
  /** Whether the parsed value is the published default. One that a function makes anew for each call is not. */
  readonly isDefault: boolean;
}

/** A recursive schema has endless paths. */
const MAX_PATHS = 1000;

const described = new WeakMap<InputSchema, { digest: string; shape: Shape }>();

function describe(input: InputSchema): { digest: string; shape: Shape } {
  if (!described.has(input)) described.set(input, { digest: digest(input.json), shape: shapeOf(input.json) });
  return described.get(input)!;
}

/** `value` is what validation made of `args`. */
export function describeArguments(input: InputSchema, args: unknown, value: unknown): AcceptedArguments {
  const fields = new Map<string, { default?: unknown }>();
  let kept = 0;
  for (const member of membersOf(describe(input).shape, '', args, value)) {
    const { path, key, sent, parsed, isDefault } = member;
    if (wasKept(member)) kept++;
    if (path === undefined || (fields.size >= MAX_PATHS && !fields.has(path))) continue;
    if (sent[key] === undefined && isDefault) fields.set(path, { default: parsed[key] });
    else if (!fields.has(path) && (parsed[key] !== undefined || sent[key] != null)) fields.set(path, {});
  }
  return { schema: describe(input).digest, fields: [...fields], kept };
}

/**
 * The arguments with which this worker reads what the accepting replica read, or the reason why it cannot.
 * It may know further fields, and a default that has changed since is replaced by the earlier one.
 */
export async function argumentsFor(
  input: InputSchema,
  { arguments: stored, reading: accepted, auth }: StoredCall,
  lenientArguments: boolean,
): Promise<{ args: unknown; problem?: undefined } | { problem: string }> {
  if (!accepted || accepted.schema === describe(input).digest) return { args: stored };
  const args = objectOf(stored);
  const rules: ArgumentRules = { lenientArguments, ignoreArguments: 'all' };
  const check = async (): Promise<Checked> =>
    input.check(args, rules, { auth, mount: {}, isInBackground: true });
  const checked = await check().catch(() => undefined);
  if (!checked || checked.problem !== undefined) return { problem: 'its input schema refuses the arguments' };

  const { shape } = describe(input);
  const missing = new Set<string | undefined>(accepted.fields.map(([path]) => path));
  let kept = 0;
  for (const member of membersOf(shape, '', args, checked.value)) {
    missing.delete(member.path);
    if (wasKept(member)) kept++;
  }
  const [lost] = missing;
  if (lost !== undefined) return { problem: `its input schema lacks the argument ${quote(lost)}` };
  if (kept < (accepted.kept ?? 0))
    return { problem: 'its input schema drops or replaces a part of the arguments' };

  const uses = new Map<string | undefined, { default?: unknown }>(accepted.fields);
  for (const { path, key, sent } of membersOf(shape, '', args, checked.value)) {
    const earlier = uses.get(path)?.default;
    if (earlier !== undefined && !Object.hasOwn(sent, key)) sent[key] = copyJson(earlier);
  }
  return { args };
}

/** False also where the default took the place of what was sent, as zod's `catch` does with a choice that it lacks. */
function wasKept({ key, sent, parsed, isDefault }: Member): boolean {
  const [before, after] = [sent[key], parsed[key]];
  if (before === undefined || !Object.hasOwn(parsed, key)) return false;
  // A schema that trims text or changes its case may arrive at its default, and has then lost nothing.
  const fold = (value: unknown): string => String(value).trim().toLowerCase();
  return (
    !isDefault || typeof before !== typeof after || typeof before === 'object' || fold(before) === fold(after)
  );
}

/** The keys of each object in the arguments, and the fields that any branch of the schema declares there. */
function* membersOf(shape: Shape, path: string, sentValue: unknown, parsedValue: unknown): Generator<Member> {
  // Only validation shows what a default holds, or an object that the client sent as text.
  const value = typeof sentValue === 'object' && sentValue !== null ? sentValue : parsedValue;
  if (Array.isArray(value)) {
    const itemOf = (list: unknown, index: number): unknown => (Array.isArray(list) ? list[index] : undefined);
    for (const index of value.keys()) {
      const inner = [...new Set(shape.flatMap((branch) => branch.item(index)))];
      yield* membersOf(inner, `${path}[]`, itemOf(sentValue, index), itemOf(parsedValue, index));
    }
  }
  if (!isObject(value)) return;
  const [sent, parsed] = [objectOf(sentValue), objectOf(parsedValue)];
  const fields = new Set(shape.flatMap((branch) => [...branch.fields]));
  for (const key of new Set([...fields, ...Object.keys(value)])) {
    const hasValue = (sent[key] ?? parsed[key]) !== undefined;
    const inner = hasValue ? [...new Set(shape.flatMap((branch) => branch.member(key)))] : [];
    const isDefault = inner.some(({ schemas }) =>
      schemas.some((schema) => 'default' in schema && isDeepStrictEqual(schema.default, parsed[key])),
    );
    const below = `${path && `${path}.`}${fields.has(key) ? key : '*'}`;
    yield { path: fields.has(key) ? below : undefined, key, sent, parsed, isDefault };
    if (hasValue) yield* membersOf(inner, below, sent[key], parsed[key]);
  }
}
