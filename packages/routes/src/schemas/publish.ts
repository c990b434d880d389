import { IN_PLACE, isObject, makePortable, mapChildren, omit, rewrite, type JsonObject } from '#core';
import type { LinkedSchema } from '../route.js';
import type { Default } from './modernize.js';
import { LONGEST_SCHEMA, select, type Selection } from './select.js';

const ANNOTATIONS = ['title', 'description', 'examples', 'deprecated', 'default', 'note'];
/** A shared schema of up to this many characters is repeated, since some clients follow no `$ref`. */
const LONGEST_REPEATED = 1000;
/** Where repeating makes the whole too long, only what is hardly longer than a `$ref` is repeated. */
const LONGEST_ALWAYS_REPEATED = 45;

/** A validator visits each subschema that applies to a value, and unions of shared unions double them at each level. */
const MOST_APPLIED = 1000;

/** Takes out the steps by which a schema applies itself, or too many others, to one value. Gives true for too many. */
function breakLoops(shown: Map<LinkedSchema, LinkedSchema>): boolean {
  let isCut = false;
  const chain = new Set<LinkedSchema>();
  const counts = new Map<LinkedSchema, number>();
  const countApplied = (schema: LinkedSchema): number => {
    const content = shown.get(schema)!;
    if (!Object.keys(content).some((keyword) => IN_PLACE.has(keyword))) return 1;
    if (counts.has(schema)) return counts.get(schema)!;
    chain.add(schema);
    let count = 1;
    const kept = mapChildren(content, (child, { keyword }) => {
      if (!IN_PLACE.has(keyword)) return child;
      if (chain.has(child)) return {};
      const added = countApplied(child);
      const fits = added === 1 || count + added <= MOST_APPLIED;
      count += fits ? added : 1;
      isCut ||= !fits;
      return fits ? child : { additionalProperties: true };
    });
    chain.delete(schema);
    shown.set(schema, kept);
    counts.set(schema, count);
    return count;
  };
  for (const schema of shown.keys()) countApplied(schema);
  return isCut;
}

/** Undoes the `allOf` that stands for a reference, and writes OpenAPI's `nullable` beside one as a union. */
function simplify(schema: JsonObject): JsonObject {
  if (schema.nullable) return { anyOf: [simplify(omit(schema, ['nullable'])), { type: 'null' }] };
  const { allOf, readOnly: _readOnly, ...own } = schema;
  if (!Array.isArray(allOf)) return own;
  const parts = allOf.filter((part) => !isObject(part) || Object.keys(part).length > 0) as unknown[];
  if (parts.length === 0) return own;
  const isAnnotated = Object.keys(own).every((keyword) => ANNOTATIONS.includes(keyword));
  return parts.length === 1 && isAnnotated && isObject(parts[0])
    ? { ...parts[0], ...own }
    : { ...own, allOf: parts };
}

/** Moves a schema's note and default to the end of its description. */
function describe({ note, default: given, ...schema }: JsonObject): JsonObject {
  const added = [note, (given as Default | undefined)?.sentence].filter(Boolean).join(' ');
  if (added === '') return schema;
  const before = typeof schema.description === 'string' ? schema.description.trimEnd() : '';
  return { ...schema, description: before === '' ? added : `${before.replace(/(?<![.!?])$/, '.')} ${added}` };
}

/** What is recursive, or shared and longer than `longestRepeated`, goes into `$defs` once. */
function write(root: LinkedSchema, { shown, shared }: Selection, longestRepeated: number): JsonObject {
  const written = new Map<LinkedSchema, JsonObject>();
  const unfinished = new Set<LinkedSchema>();
  const names = new Map<LinkedSchema, string>();
  const $defs: JsonObject = {};
  const referTo = (schema: LinkedSchema): JsonObject => {
    if (!names.has(schema)) names.set(schema, `schema${names.size + 1}`);
    return { $ref: `#/$defs/${names.get(schema)}` };
  };
  const writeOne = (schema: LinkedSchema): JsonObject => {
    if (written.has(schema)) return written.get(schema)!;
    if (unfinished.has(schema)) return referTo(schema);
    unfinished.add(schema);
    let json = simplify(mapChildren(shown.get(schema) ?? schema, writeOne));
    if (names.has(schema) || (shared.has(schema) && JSON.stringify(json).length > longestRepeated)) {
      const reference = referTo(schema);
      $defs[names.get(schema)!] = json;
      json = reference;
    }
    written.set(schema, json);
    return json;
  };
  const json = writeOne(root);
  return names.size === 0 ? json : { ...json, $defs };
}

/** Writes a graph of schemas as the JSON Schema of a tool's input. */
export function publish(root: LinkedSchema): { schema: JsonObject; isCut: boolean } {
  const selection = select(root);
  const isCut = breakLoops(selection.shown) || selection.isCut;
  let json = write(root, selection, LONGEST_REPEATED);
  if (JSON.stringify(json).length > LONGEST_SCHEMA) json = write(root, selection, LONGEST_ALWAYS_REPEATED);
  return { schema: makePortable(rewrite(json, describe)), isCut };
}
