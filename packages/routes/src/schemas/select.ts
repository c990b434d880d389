import { isObject, listOf, mapChildren, omit } from '#core';
import type { LinkedSchema } from '../route.js';
import { defaultOf, fieldsOfParts, isReadOnly } from './fields.js';
import { branchesOf, isDecidedUnion, keywordOf, partsOf } from './parts.js';

/** The part of a graph of schemas that a tool shows. */
export interface Selection {
  /** What stands for each schema that is reached. */
  readonly shown: Map<LinkedSchema, LinkedSchema>;
  /** The schemas that are reached more than once. */
  readonly shared: ReadonlySet<LinkedSchema>;
  /** Whether any schema is shown only as an outline. */
  readonly isCut: boolean;
}

/** In characters. A model reads the whole of a tool's schema. */
export const LONGEST_SCHEMA = 40_000;
/** Ajv compiles a reference by recursion, and overflows the stack on a chain of a few hundred. */
const MOST_MODELS = 100;
const DEEPEST = 64;

const ANY_OBJECT = { type: 'object', additionalProperties: true };
const OUTLINE_LENGTH = JSON.stringify(ANY_OBJECT).length;

/** Each model that inherits a field asks about it, and the answer depends on all that the field is composed of. */
const traits = new WeakMap<LinkedSchema, { readonly isReadOnly: boolean; readonly hasDefault: boolean }>();

function fieldHas(field: LinkedSchema, trait: 'isReadOnly' | 'hasDefault'): boolean {
  if (!traits.has(field))
    traits.set(field, { isReadOnly: isReadOnly(field), hasDefault: Boolean(defaultOf(field)) });
  return traits.get(field)![trait];
}

/** Drops the fields that only the server writes, the need for those with a default, and choices that are made. */
function forWriting(schema: LinkedSchema): LinkedSchema {
  const isOnlyReference = listOf(schema.allOf).length === 1 && !schema.properties && !schema.required;
  if (isOnlyReference || (!schema.properties && !schema.allOf)) return schema;
  const parts = partsOf(schema);
  const decided = parts.filter((part) => isDecidedUnion(part, parts));
  const { properties, required } = fieldsOfParts(parts);
  const namesWhere = (trait: 'isReadOnly' | 'hasDefault'): string[] =>
    [...properties].filter(([, field]) => fieldHas(field, trait)).map(([name]) => name);
  const readOnly = namesWhere('isReadOnly');
  const optional = [...readOnly, ...namesWhere('hasDefault').filter((name) => required.has(name))];
  if (optional.length === 0 && decided.length === 0) return schema;
  const strip = (part: LinkedSchema): LinkedSchema => ({
    ...omit(part, decided.includes(part) ? ['allOf', 'anyOf'] : ['allOf']),
    ...(isObject(part.properties) && { properties: omit(part.properties, readOnly) }),
    ...(Array.isArray(part.required) && {
      required: part.required.filter((name: string) => !optional.includes(name)),
    }),
  });
  const [own, ...others] = parts.map(strip);
  return others.length === 0 ? own! : { ...own, allOf: others };
}

/** A schema as it is shown, and the characters that showing it adds. */
interface Measured {
  readonly content: LinkedSchema;
  readonly added: number;
}

/** Its parent has paid for its outline, and it pays for those of its children. */
function measure(content: LinkedSchema): Measured {
  return { content, added: JSON.stringify(mapChildren(content, () => ANY_OBJECT)).length - OUTLINE_LENGTH };
}

/** Many tools show the same schemas. */
const prepared = new WeakMap<LinkedSchema, Measured>();

function prepare(schema: LinkedSchema): Measured {
  if (!prepared.has(schema)) prepared.set(schema, measure(forWriting(schema)));
  return prepared.get(schema)!;
}

/** Only the type of a schema. An object takes any field, and the route checks them. */
function outlineOf(schema: LinkedSchema): LinkedSchema {
  const type = schema.nullable ? undefined : keywordOf(schema, 'type');
  const mayBeObject = type === undefined || [type].flat().includes('object');
  return { ...(type !== undefined && { type }), ...(mayBeObject && { additionalProperties: true }) };
}

function isModel({ properties, anyOf }: LinkedSchema): boolean {
  return properties !== undefined || branchesOf(anyOf).filter((branch) => branch.allOf).length > 1;
}

/**
 * Takes the schemas that are nearest to the root, up to the limits, and an outline of each further one.
 * The root's own fields all stay, since a parameter may share the schema of a `readOnly` id.
 */
export function select(root: LinkedSchema): Selection {
  const shown = new Map<LinkedSchema, LinkedSchema>();
  const shared = new Set<LinkedSchema>();
  const depths = new Map([[root, 0]]);
  let length = 0;
  let models = 0;
  let isCut = false;
  for (const [schema, depth] of depths) {
    const { content, added } = schema === root ? measure(root) : prepare(schema);
    const hasRoom = length + added <= LONGEST_SCHEMA && (models < MOST_MODELS || !isModel(content));
    if (schema !== root && (!hasRoom || depth > DEEPEST)) {
      shown.set(schema, outlineOf(schema));
      isCut = true;
      continue;
    }
    shown.set(schema, content);
    length += added;
    if (isModel(content)) models++;
    mapChildren(content, (child) => {
      if (depths.has(child)) shared.add(child);
      else depths.set(child, depth + 1);
      return child;
    });
  }
  // An outline below `not` or `if` would refuse values that the whole schema takes.
  for (const [schema, content] of isCut ? shown : []) {
    if (content.if || Object.keys(content.not ?? {}).length > 0) shown.set(schema, outlineOf(schema));
  }
  return { shown, shared, isCut };
}
