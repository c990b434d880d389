import { isObject, type JsonObject } from '../support/json.js';
import { expanderFor, type Alternative, type Expand } from './alternatives.js';
import { allowedValues, allowsType, descendants, listOf, objectOf } from './walk.js';

/**
 * What a schema says of the structure of the value at one place: a branch for each way through its unions. It knows
 * types, constants and fields, and leaves bounds, patterns and formats to the validator.
 */
export type Shape = readonly Branch[];

/** Marks a generated schema whose value the app rewrites first, so that it may read any key. */
export const PREPROCESSED = 'x-preprocessed';

/** How far below an object its values are looked at to tell the branches of a union apart. */
const LEVELS = 3;

const STRUCTURAL = ['type', 'const', 'enum', 'properties', 'required'];

export function shapeOf(root: JsonObject): Shape {
  return new Shapes(expanderFor(root)).of([root]);
}

/** The shapes of one document. Equal branches are one object, so a recursive schema has finitely many. */
class Shapes {
  readonly #expand: Expand;
  readonly #ids = new Map<JsonObject, number>();
  readonly #branches = new Map<string, Branch>();

  constructor(expand: Expand) {
    this.#expand = expand;
  }

  /** The shape of a value that has to satisfy all of `schemas`, and also those of `base`. */
  of(schemas: readonly unknown[], base: Alternative = []): Shape {
    return this.#expand(schemas).map((alternative) => this.#branchOf([...base, ...alternative]));
  }

  #branchOf(schemas: Alternative): Branch {
    for (const schema of schemas) if (!this.#ids.has(schema)) this.#ids.set(schema, this.#ids.size);
    const key = schemas.map((schema) => this.#ids.get(schema)).join();
    if (!this.#branches.has(key)) this.#branches.set(key, new Branch(schemas, this));
    return this.#branches.get(key)!;
  }
}

/** A subschema that applies only to some objects, as `then` does, joined with the branch that has it. */
interface Condition {
  readonly shape: Shape;
  applies(object: JsonObject): boolean;
}

/** The subschemas that all apply to a value that takes one way through the unions. */
export class Branch {
  readonly schemas: Alternative;
  readonly required: readonly string[];
  /** The keys that it declares by name. */
  readonly fields: ReadonlySet<string>;
  readonly isPreprocessed: boolean;
  readonly #shapes: Shapes;
  readonly #patterns: readonly (readonly [RegExp, JsonObject, unknown])[];
  /** Whether it lists its properties, and says nothing that allows others. */
  readonly #isClosed: boolean;
  readonly #prefixLength: number;
  readonly #members = new Map<string | undefined, Shape>();
  readonly #items: Shape[] = [];
  readonly #alone: Shape = [this];
  #conditions: readonly Condition[] | undefined;

  constructor(schemas: Alternative, shapes: Shapes) {
    this.schemas = schemas;
    this.#shapes = shapes;
    this.isPreprocessed = schemas.some((schema) => PREPROCESSED in schema);
    this.required = schemas.flatMap(({ required }) => listOf(required) as string[]);
    this.fields = new Set([
      ...schemas.flatMap(({ properties }) => Object.keys(objectOf(properties))),
      ...schemas.flatMap(({ dependentRequired }) => Object.entries(objectOf(dependentRequired)).flat(2)),
      ...this.required,
    ] as string[]);
    this.#patterns = schemas.flatMap((schema) =>
      Object.entries(objectOf(schema.patternProperties)).map(
        ([source, member]) => [toRegExp(source), schema, member] as const,
      ),
    );
    const others = schemas.map((schema) => schema.additionalProperties ?? schema.unevaluatedProperties);
    this.#isClosed =
      !others.some(Boolean) && (others.includes(false) || schemas.some((schema) => 'properties' in schema));
    this.#prefixLength = Math.max(0, ...schemas.map(({ prefixItems }) => listOf(prefixItems).length));
  }

  /** Whether an object may have this key. */
  allows(key: string): boolean {
    return this.fields.has(key) || !this.#isClosed || this.#patterns.some(([pattern]) => pattern.test(key));
  }

  /** The shape of an object's member. */
  member(key: string): Shape {
    const name = this.fields.has(key) ? key : undefined;
    // Clients choose the other keys, so nothing is remembered for each of them.
    if (name === undefined && this.#patterns.length > 0) return this.#shapeOfMember(key);
    if (!this.#members.has(name)) this.#members.set(name, this.#shapeOfMember(key));
    return this.#members.get(name)!;
  }

  /** The shape of an array's item. */
  item(index: number): Shape {
    const place = Math.min(index, this.#prefixLength);
    return (this.#items[place] ??= this.#shapes.of(
      this.schemas.map(({ prefixItems, items }) => listOf(prefixItems)[place] ?? items),
    ));
  }

  /** Whether the value has the types, constants and required fields that are asked for, down to `levels` below it. */
  fits(value: unknown, levels = 0): boolean {
    if (!this.schemas.every((schema) => admits(schema, value))) return false;
    if (levels === 0) return true;
    if (Array.isArray(value)) return value.every((item, index) => fits(item, this.item(index), levels - 1));
    if (!isObject(value)) return true;
    return (
      this.required.every((key) => Object.hasOwn(value, key)) &&
      Object.keys(value).every((key) => fits(value[key], this.member(key), levels - 1))
    );
  }

  /**
   * Whether the object has each constant that is required, such as a discriminator, or the JSON text of it. Gives
   * `undefined` if none is required.
   */
  matchesTags(object: JsonObject): boolean | undefined {
    const tags = this.required.flatMap((key) => {
      const lists = this.member(key).map(({ schemas }) => schemas.map(allowedValues).find(Boolean));
      return lists.every(Boolean) ? [{ sent: object[key], values: lists.flat() }] : [];
    });
    if (tags.length === 0) return undefined;
    return tags.every(({ sent, values }) =>
      values.some((one) => one === sent || JSON.stringify(one) === sent),
    );
  }

  /** This branch, and its join with each conditional subschema that may apply to the object. */
  withConditions(object: JsonObject): Shape {
    this.#conditions ??= this.#conditionsIn(this.schemas, () => true, new Set());
    if (this.#conditions.length === 0) return this.#alone;
    return [this, ...this.#conditions.flatMap((each) => (each.applies(object) ? each.shape : []))];
  }

  #shapeOfMember(key: string): Shape {
    const schemas = this.schemas.flatMap((schema) => {
      const properties = objectOf(schema.properties);
      const declared = this.#patterns
        .filter(([pattern, holder]) => holder === schema && pattern.test(key))
        .map(([, , member]) => member)
        .concat(Object.hasOwn(properties, key) ? [properties[key]] : []);
      if (declared.length > 0) return declared;
      const others = schema.additionalProperties ?? (!this.fields.has(key) && schema.unevaluatedProperties);
      // The libraries pool the keys of intersected objects, so a `false` in one part does not rule a key out.
      return isObject(others) ? [others] : [];
    });
    return this.#shapes.of(schemas);
  }

  #conditionsIn(schemas: Alternative, outer: Condition['applies'], seen: Set<unknown>): Condition[] {
    const when = (part: unknown, test: Condition['applies']): Condition[] => {
      if (!isObject(part) || seen.has(part)) return [];
      seen.add(part);
      const applies = (object: JsonObject): boolean => outer(object) && test(object);
      const inner = this.#shapes.of([part]).flatMap((branch) => branch.schemas);
      return [
        { shape: this.#shapes.of([part], this.schemas), applies },
        ...this.#conditionsIn(inner, applies, seen),
      ];
    };
    return schemas.flatMap((schema) => {
      const mayHold = (object: JsonObject): boolean => fits(object, this.#shapes.of([schema.if]), LEVELS);
      return [
        ...when(schema.if, () => true),
        ...when(schema.then, mayHold),
        ...when(schema.else, (object) => !mayHold(object) || !isStructural(objectOf(schema.if))),
        ...Object.entries(objectOf(schema.dependentSchemas)).flatMap(([key, part]) =>
          when(part, (object) => Object.hasOwn(object, key)),
        ),
      ];
    });
  }
}

export function fits(value: unknown, shape: Shape, levels = 0): boolean {
  return shape.some((branch) => branch.fits(value, levels));
}

/**
 * The branches that describe an object. With `isExclusive` one of them has to allow all of its keys, since a library
 * parses a value by one option of a union. In JSON Schema, every branch that fits applies.
 */
export function branchesFor(object: JsonObject, shape: Shape, isExclusive: boolean): Shape {
  if (shape.length === 1) return shape[0]!.withConditions(object);
  let branches: Shape = shape.filter((branch) => branch.fits(object, 1));
  if (branches.length === 0) {
    // The validator will say what is wrong. Until then, only a discriminator rules a branch out.
    const forObjects = shape.filter((branch) => branch.fits(object));
    branches = prefer(forObjects, (branch) => branch.matchesTags(object) === true);
  } else if (branches.length > 1) {
    branches = prefer(branches, (branch) => branch.fits(object, LEVELS));
    if (isExclusive) {
      const allowsAll = (branch: Branch): boolean => Object.keys(object).every((key) => branch.allows(key));
      branches = branches.some(allowsAll) ? branches.filter(allowsAll) : branches.slice(0, 1);
    }
  }
  return branches.flatMap((branch) => branch.withConditions(object));
}

/** The branches that pass the test, or all if none does. */
function prefer(branches: Shape, test: (branch: Branch) => boolean): Shape {
  const passing = branches.filter(test);
  return passing.length > 0 ? passing : branches;
}

/** Whether the value has the type, and is among the constants, that one schema asks for. */
function admits(schema: JsonObject, value: unknown): boolean {
  const type = value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
  const hasType =
    !('type' in schema) ||
    allowsType(schema, type) ||
    (Number.isInteger(value) && allowsType(schema, 'integer')) ||
    (value === null && schema.nullable === true);
  return (
    hasType && (type === 'object' || type === 'array' || (allowedValues(schema)?.includes(value) ?? true))
  );
}

/** Whether a shape decides the schema as a validator does. */
function isStructural(root: JsonObject): boolean {
  return descendants(root).every(({ schema }) =>
    Object.keys(schema).every((name) => STRUCTURAL.includes(name)),
  );
}

/** JSON Schema's patterns are in Unicode mode, in which a library's need not be valid. */
function toRegExp(source: string): RegExp {
  try {
    return new RegExp(source, 'u');
  } catch {
    return new RegExp(source);
  }
}
