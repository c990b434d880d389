import { isObject, makePortable, mapChildren, omit, rewrite, type JsonObject } from '#core';
import type { LinkedSchema } from '../route.js';
import type { Default } from './modernize.js';
import { LONGEST_SCHEMA, select, type Selection } from './select.js';

const ANNOTATIONS = ['title', 'description', 'examples', 'deprecated', 'default', 'note'];
/** A shared schema of up to this many characters is repeated, since some clients follow no `$ref`. */
const LONGEST_REPEATED = 1000;
/** Where repeating makes the whole too long, only what is hardly longer than a `$ref` is repeated. */
const LONGEST_ALWAYS_REPEATED = 45;

/** Keywords whose schemas apply to the same value, and not to a member of it. */
const IN_PLACE = ['allOf', 'anyOf', 'not', 'if', 'then', 'else', 'dependentSchemas'];

/** A schema that applies itself to the same value would never finish validating, so that step is taken out. */
function breakLoops(shown: Map<LinkedSchema, LinkedSchema>): void {
  const chain = new Set<LinkedSchema>();
  const done = new Set<LinkedSchema>();
  const follow = (schema: LinkedSchema): LinkedSchema => {
    if (chain.has(schema)) return {};
    const content = shown.get(schema)!;
    if (done.has(schema) || !IN_PLACE.some((keyword) => keyword in content)) return schema;
    chain.add(schema);
    shown.set(
      schema,
      mapChildren(content, (child, { keyword }) => (IN_PLACE.includes(keyword) ? follow(child) : child)),
    );
    chain.delete(schema);
    done.add(schema);
    return schema;
  };
  for (const schema of shown.keys()) follow(schema);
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
  breakLoops(selection.shown);
  let json = write(root, selection, LONGEST_REPEATED);
  if (JSON.stringify(json).length > LONGEST_SCHEMA) json = write(root, selection, LONGEST_ALWAYS_REPEATED);
  return { schema: makePortable(rewrite(json, describe), 'input'), isCut: selection.isCut };
}
