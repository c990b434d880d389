import { isObject, type JsonObject } from '../support/json.js';

/** Keywords whose value maps names, which are never keywords, to schemas. */
export const NAMED_SCHEMAS: ReadonlySet<string> = new Set(
  'properties patternProperties dependentSchemas dependencies $defs definitions'.split(' '),
);

/** Keywords whose schemas apply to the same value, and not to a member of it. */
export const IN_PLACE: ReadonlySet<string> = new Set(
  'allOf anyOf oneOf not if then else dependentSchemas dependencies'.split(' '),
);

/** Keywords whose value is a schema, a list of them or a map of them. Every other keyword holds data. */
const APPLICATORS: ReadonlySet<string> = new Set([
  ...NAMED_SCHEMAS,
  ...IN_PLACE,
  ...'items prefixItems additionalItems unevaluatedItems contains contentSchema'.split(' '),
  ...'additionalProperties unevaluatedProperties propertyNames'.split(' '),
]);

/** One step down a schema: the keyword, and the name or index below it. */
export interface Step {
  readonly keyword: string;
  readonly key?: string | number;
}

/** Copies a schema with each direct subschema replaced. Boolean schemas and data stay as they are. */
export function mapChildren(
  schema: JsonObject,
  map: (child: JsonObject, step: Step) => JsonObject,
): JsonObject {
  const copy = { ...schema };
  for (const keyword of Object.keys(schema)) {
    if (!APPLICATORS.has(keyword)) continue;
    const value = schema[keyword];
    const mapChild = (child: unknown, key?: string | number): unknown =>
      isObject(child) ? map(child, { keyword, key }) : child;
    if (NAMED_SCHEMAS.has(keyword)) copy[keyword] = isObject(value) ? mapValues(value, mapChild) : value;
    else copy[keyword] = Array.isArray(value) ? value.map(mapChild) : mapChild(value);
  }
  return copy;
}

/** Rewrites every subschema, innermost first. `change` gets a copy that it may edit. */
export function rewrite(schema: JsonObject, change: (copy: JsonObject) => JsonObject): JsonObject {
  return change(mapChildren(schema, (child) => rewrite(child, change)));
}

/** Visits each direct subschema. */
export function forEachChild(schema: JsonObject, visit: (child: JsonObject, step: Step) => void): void {
  for (const keyword in schema) {
    if (!APPLICATORS.has(keyword)) continue;
    const value = schema[keyword];
    const hasMany = Array.isArray(value) || NAMED_SCHEMAS.has(keyword);
    if (!hasMany && isObject(value)) visit(value, { keyword });
    for (const key in hasMany ? (value as JsonObject) : undefined) {
      const child = (value as JsonObject)[key];
      if (isObject(child)) visit(child, { keyword, key });
    }
  }
}

/** A subschema, with the step that leads to it from the one above. The root has neither. */
export interface Subschema {
  readonly schema: JsonObject;
  readonly step?: Step;
  readonly parent?: Subschema;
}

/** The schema and all of its subschemas, outermost first. */
export function descendants(root: JsonObject): Subschema[] {
  const found: Subschema[] = [{ schema: root }];
  for (const parent of found)
    forEachChild(parent.schema, (schema, step) => found.push({ schema, step, parent }));
  return found;
}

export function stepsTo({ parent, step }: Subschema): Step[] {
  return parent && step ? [...stepsTo(parent), step] : [];
}

/** Names the field that the steps lead to, as in `authors[].born`. The root has an empty name. */
export function fieldName(steps: readonly Step[]): string {
  const parts = steps.map(({ keyword, key }) => {
    if (keyword === 'properties') return `.${key}`;
    if (keyword === 'items' || keyword === 'prefixItems') return `[${key ?? ''}]`;
    return keyword === 'additionalProperties' || keyword === 'patternProperties' ? '.*' : '';
  });
  return parts.join('').replace(/^\./, '');
}

/** The values that `const` or `enum` allow, if the schema has either. */
export function allowedValues(schema: JsonObject): readonly unknown[] | undefined {
  if ('const' in schema) return [schema.const];
  return Array.isArray(schema.enum) ? schema.enum : undefined;
}

export function allowsType({ type }: JsonObject, name: string): boolean {
  return type === name || listOf(type).includes(name);
}

/** A schema for what any of the given ones accepts. */
export function anyOf(schemas: readonly unknown[]): unknown {
  const options = distinct(schemas);
  return options.length === 1 ? options[0] : { anyOf: options };
}

export function distinct<T>(values: readonly T[]): T[] {
  return [...new Map(values.map((value) => [JSON.stringify(value), value])).values()];
}

export function listOf(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}

export function objectOf(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

export function mapValues(object: JsonObject, map: (value: unknown, key: string) => unknown): JsonObject {
  // Copied first, so that a member named `__proto__` is assigned like any other.
  const copy = { ...object };
  for (const key of Object.keys(copy)) copy[key] = map(copy[key], key);
  return copy;
}

export function omit(object: JsonObject, keys: readonly string[]): JsonObject {
  const rest = { ...object };
  for (const key of keys) delete rest[key];
  return rest;
}
