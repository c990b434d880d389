import { isDeepStrictEqual } from 'node:util';
import {
  copyJson,
  declaredSchemas,
  digest,
  expanderFor,
  isObject,
  itemSchema,
  objectOf,
  quote,
  type Checked,
  type Expand,
  type InputSchema,
  type JsonObject,
} from '#core';

/**
 * How the replica that accepted a task read its arguments. In a deploy a worker may have another schema, which
 * would silently drop an argument such as `dryRun`. A path is a field's name, as in `lines[].price`.
 */
export interface Reading {
  /** The digest of the input schema. */
  readonly schema: string;
  readonly fields: readonly (readonly [path: string, use: FieldUse])[];
  /**
   * How many of the client's keys came through validation and were not replaced. This also covers the keys that
   * no field names, as in a record. Release 0.2.0 did not store it.
   */
  readonly kept?: number;
}

interface FieldUse {
  /** Whether it came out of validation under its own name, as it does unless a transform moves it. */
  readonly isKept: boolean;
  /** The constant that stood in for it, where the client left it out. */
  readonly default?: unknown;
}

/** A declared field in one object of the arguments. */
interface Field {
  readonly path: string;
  readonly key: string;
  readonly schemas: readonly JsonObject[];
  /** The object as the client sent it, and as validation gave it. */
  readonly sent: JsonObject;
  readonly parsed: JsonObject;
}

/** What the schema says of the members at one place in the arguments. */
interface Layout {
  readonly schemas: readonly JsonObject[];
  readonly named: ReadonlyMap<string, NamedField>;
}

interface NamedField {
  /** As they are declared, and with references and unions followed. */
  readonly members: unknown[];
  readonly schemas: readonly JsonObject[];
}

/** Only a recursive schema has endless paths. Past this many, a path is kept only for a field not yet seen. */
const MANY_PATHS = 1000;

const MEMBER_KEYWORDS = ['properties', 'patternProperties', 'additionalProperties', 'items', 'prefixItems'];

const prepared = new WeakMap<InputSchema, { digest: string; expand: Expand }>();

function prepare(input: InputSchema): { digest: string; expand: Expand } {
  if (!prepared.has(input))
    prepared.set(input, { digest: digest(input.json), expand: expanderFor(input.json) });
  return prepared.get(input)!;
}

/** `value` is what validation made of `args`. */
export function readingOf(input: InputSchema, args: unknown, value: unknown): Reading {
  const fields = new Map<string, FieldUse>();
  const seen = new Set<JsonObject | undefined>();
  let kept = countSharedKeys(args, value);
  visitFields(input, args, value, (field) => {
    if (wasReplaced(field)) kept--;
    const { key, sent, parsed } = field;
    if (!hasValue(sent, key) && !hasValue(parsed, key)) return;
    const known = fields.get(field.path);
    if (!known && fields.size >= MANY_PATHS && seen.has(field.schemas[0])) return;
    seen.add(field.schemas[0]);
    const isKept = Boolean(known?.isKept) || Object.hasOwn(parsed, key);
    fields.set(field.path, { ...known, isKept, ...constantDefault(field) });
  });
  return { schema: prepare(input).digest, fields: [...fields], kept };
}

/**
 * The arguments with which this worker reads what the accepting replica read, or the reason why it cannot.
 * It may know further fields, and a default that has changed since is replaced by the earlier one.
 */
export async function argumentsFor(
  input: InputSchema,
  stored: unknown,
  reading: Reading | undefined,
  isLenient: boolean,
): Promise<{ args: unknown; problem?: undefined } | { problem: string }> {
  // Release 0.1.0 stored no reading.
  if (!reading || reading.schema === prepare(input).digest) return { args: stored };
  const args = objectOf(stored);
  const check = async (): Promise<Checked> => input.check(args, isLenient);
  const checked = await check().catch(() => undefined);
  if (!checked || checked.problem !== undefined) return { problem: 'its input schema refuses the arguments' };

  let kept = countSharedKeys(args, checked.value);
  visitFields(input, args, checked.value, (field) => {
    if (wasReplaced(field)) kept--;
  });

  const uses = new Map(reading.fields);
  const missing = new Set(uses.keys());
  visitFields(input, args, checked.value, ({ path, key, sent, parsed }) => {
    const use = uses.get(path);
    if (!use) return;
    const takesEarlierDefault = use.default !== undefined && !Object.hasOwn(sent, key);
    if (takesEarlierDefault) sent[key] = copyJson(use.default);
    if (takesEarlierDefault || !use.isKept || Object.hasOwn(parsed, key)) missing.delete(path);
  });
  const [lost] = missing;
  if (lost !== undefined) return { problem: `its input schema lacks the argument ${quote(lost)}` };
  if (kept < (reading.kept ?? 0))
    return { problem: 'its input schema drops or replaces a part of the arguments' };
  return { args };
}

/** The keys, at any depth, that both have in the same place. */
function countSharedKeys(sent: unknown, parsed: unknown): number {
  if (Array.isArray(sent))
    return sent.reduce((sum: number, item, index) => sum + countSharedKeys(item, itemOf(parsed, index)), 0);
  if (!isObject(sent) || !isObject(parsed)) return 0;
  const shared = Object.keys(sent).filter((key) => hasValue(sent, key) && Object.hasOwn(parsed, key));
  return shared.reduce((sum, key) => sum + 1 + countSharedKeys(sent[key], parsed[key]), 0);
}

/** Whether the default took the place of what the client sent, as zod's `catch` does with a choice that it lacks. */
function wasReplaced({ key, schemas, sent, parsed }: Field): boolean {
  const [before, after] = [sent[key], parsed[key]];
  if (before === after || typeof before !== typeof after || isContainer(before)) return false;
  return defaultOf(schemas, after) !== undefined && !isSameText(before, after);
}

/** A schema that trims text or changes its case may arrive at its default, and has then lost nothing. */
function isSameText(before: unknown, after: unknown): boolean {
  const fold = (text: string): string => text.trim().toLowerCase();
  return typeof before === 'string' && typeof after === 'string' && fold(before) === fold(after);
}

/** Middleware may set an argument to `undefined`, which is not stored. */
function hasValue(object: JsonObject, key: string): boolean {
  return Object.hasOwn(object, key) && object[key] !== undefined;
}

/** A default that a function makes anew for each call differs from the published one, and is left to the worker. */
function constantDefault({ key, schemas, sent, parsed }: Field): { default: unknown } | undefined {
  return hasValue(sent, key) ? undefined : defaultOf(schemas, parsed[key]);
}

/** Gives something if the value is the published default of one of these schemas. */
function defaultOf(schemas: readonly JsonObject[], value: unknown): { default: unknown } | undefined {
  const schema = schemas.find((each) => 'default' in each && isDeepStrictEqual(each.default, value));
  return schema && { default: schema.default };
}

/** Visits the declared fields of each object in the arguments, in every branch of a union. */
function visitFields(input: InputSchema, args: unknown, value: unknown, visit: (field: Field) => void): void {
  const { expand } = prepare(input);
  const applying = (schemas: unknown[]): JsonObject[] => [
    ...new Set(schemas.flatMap((schema) => expand([schema]).flat())),
  ];

  // The items of an array share one schema, and there may be a million of them.
  const layouts = new Map<unknown, Layout>();
  function layoutOf(given: unknown[]): Layout {
    const known = given.length === 1 && layouts.get(given[0]);
    if (known) return known;
    const schemas = applying(given).filter(hasMembers);
    const names = schemas.flatMap(({ properties }) => Object.keys(objectOf(properties)));
    const fieldOf = (key: string): [string, NamedField] => {
      const members = membersAt(schemas, key);
      return [key, { members, schemas: applying(members) }];
    };
    const layout = { schemas, named: new Map(names.map(fieldOf)) };
    if (given.length === 1) layouts.set(given[0], layout);
    return layout;
  }

  function descend(path: string, given: unknown[], sent: unknown, parsed: unknown): void {
    // Only validation shows what a default holds, or an object that the client sent as text.
    const container = isContainer(sent) ? sent : parsed;
    if (!isContainer(container)) return;
    const layout = layoutOf(given);
    if (layout.schemas.length === 0) return;
    if (!Array.isArray(container)) return descendObject(path, layout, objectOf(sent), objectOf(parsed));
    const inner = `${path}[]`;
    for (const index of container.keys()) {
      const items = layout.schemas.map((schema) => itemSchema(schema, index));
      descend(inner, items, itemOf(sent, index), itemOf(parsed, index));
    }
  }

  function descendObject(
    path: string,
    { schemas, named }: Layout,
    sent: JsonObject,
    parsed: JsonObject,
  ): void {
    const prefix = path && `${path}.`;
    for (const [key, field] of named) {
      visit({ path: prefix + key, key, schemas: field.schemas, sent, parsed });
      descend(prefix + key, field.members, sent[key], parsed[key]);
    }
    for (const key of new Set([...Object.keys(sent), ...Object.keys(parsed)])) {
      if (!named.has(key)) descend(`${prefix}*`, membersAt(schemas, key), sent[key], parsed[key]);
    }
  }

  descend('', [input.json], args, value);
}

function membersAt(schemas: readonly JsonObject[], key: string): unknown[] {
  const declared = schemas.flatMap((schema) => declaredSchemas(schema, key));
  return declared.length > 0 ? declared : schemas.map((schema) => schema.additionalProperties);
}

function hasMembers(schema: JsonObject): boolean {
  return MEMBER_KEYWORDS.some((keyword) => isContainer(schema[keyword]));
}

function isContainer(value: unknown): boolean {
  return isObject(value) || Array.isArray(value);
}

function itemOf(list: unknown, index: number): unknown {
  return Array.isArray(list) ? list[index] : undefined;
}
