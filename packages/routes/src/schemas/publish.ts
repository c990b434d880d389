import { isObject, makePortable, mapChildren, objectOf, omit, type JsonObject } from '#core';
import type { LinkedSchema } from '../route.js';
import { isDecidedUnion, isReadOnly } from './fields.js';
import { partsOf } from './link.js';

const ANNOTATIONS = ['title', 'description', 'examples', 'deprecated'];
/** A shared schema of up to this many characters is repeated, since some clients follow no `$ref`. */
const LONGEST_REPEATED = 1000;

/** Keywords whose schemas apply to the same value, and not to a member of it. */
const IN_PLACE = ['allOf', 'anyOf', 'not', 'if', 'then', 'else'];

/** Drops the members that only the server writes, from all parts, and the choices that are already made. */
function forWriting(schema: LinkedSchema): LinkedSchema {
  if (!schema.properties && !schema.allOf) return schema;
  const parts = partsOf(schema);
  const decided = parts.filter((part) => isDecidedUnion(part, parts));
  const names = parts
    .flatMap(({ properties }) => Object.entries(objectOf(properties)))
    .filter(([, member]) => isReadOnly(member as LinkedSchema))
    .map(([name]) => name);
  if (names.length === 0 && decided.length === 0) return schema;
  const strip = (part: LinkedSchema): LinkedSchema => ({
    ...omit(part, decided.includes(part) ? ['allOf', 'anyOf'] : ['allOf']),
    ...(isObject(part.properties) && { properties: omit(part.properties, names) }),
    ...(Array.isArray(part.required) && {
      required: part.required.filter((name: string) => !names.includes(name)),
    }),
  });
  const [own, ...others] = parts.map(strip);
  return others.length === 0 ? own! : { ...own, allOf: others };
}

/** A schema that applies itself to the same value would never finish validating, so that step is taken out. */
function breakLoops(writable: Map<LinkedSchema, LinkedSchema>): void {
  const chain = new Set<LinkedSchema>();
  const done = new Set<LinkedSchema>();
  const follow = (schema: LinkedSchema): LinkedSchema => {
    if (chain.has(schema)) return {};
    const content = writable.get(schema)!;
    if (done.has(schema) || !IN_PLACE.some((keyword) => keyword in content)) return schema;
    chain.add(schema);
    writable.set(
      schema,
      mapChildren(content, (child, { keyword }) => (IN_PLACE.includes(keyword) ? follow(child) : child)),
    );
    chain.delete(schema);
    done.add(schema);
    return schema;
  };
  for (const schema of writable.keys()) follow(schema);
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

/**
 * Writes a graph of schemas as one JSON Schema. What is recursive, or large and shared, goes into `$defs`
 * once. The root's own fields all stay, since a parameter may share the schema of a `readOnly` id.
 */
export function publish(root: LinkedSchema): JsonObject {
  const writable = new Map<LinkedSchema, LinkedSchema>();
  const shared = new Set<LinkedSchema>();
  const visit = (schema: LinkedSchema): LinkedSchema => {
    if (writable.has(schema)) shared.add(schema);
    else mapChildren(writable.set(schema, schema === root ? root : forWriting(schema)).get(schema)!, visit);
    return schema;
  };
  visit(root);
  breakLoops(writable);

  const written = new Map<LinkedSchema, JsonObject>();
  const unfinished = new Set<LinkedSchema>();
  const names = new Map<LinkedSchema, string>();
  const $defs: JsonObject = {};
  const referTo = (schema: LinkedSchema): JsonObject => {
    if (!names.has(schema)) names.set(schema, `schema${names.size + 1}`);
    return { $ref: `#/$defs/${names.get(schema)}` };
  };
  const write = (schema: LinkedSchema): JsonObject => {
    if (written.has(schema)) return written.get(schema)!;
    if (unfinished.has(schema)) return referTo(schema);
    unfinished.add(schema);
    let json = simplify(mapChildren(writable.get(schema) ?? schema, write));
    if (names.has(schema) || (shared.has(schema) && JSON.stringify(json).length > LONGEST_REPEATED)) {
      const reference = referTo(schema);
      $defs[names.get(schema)!] = json;
      json = reference;
    }
    written.set(schema, json);
    return json;
  };
  const json = write(root);
  return makePortable(names.size === 0 ? json : { ...json, $defs }, 'input');
}
