import { allowedValues, listOf, quote, shapeOf, type JsonObject, type Shape } from '#core';

export type Side = 'argument' | 'output field';
type Branch = Shape[number];

function valuesOf({ schemas }: Branch): readonly unknown[] | undefined {
  return schemas.map(allowedValues).find(Boolean);
}

function typesOf(shape: Shape): string[] {
  const typeOf = (value: unknown): string =>
    value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
  const types = shape.map(
    (branch) => branch.schemas.find(({ type }) => type)?.type ?? valuesOf(branch)?.map(typeOf) ?? 'any',
  );
  return [...new Set(types.flat().map(String))];
}

function hasType(shape: Shape, type: string): boolean {
  return typesOf(shape).some((each) => each === type || each === 'any');
}

/** An argument may gain a type, and a result may lose one. */
function typeChange(before: Shape, now: Shape, side: Side): string | undefined {
  const [sent, expected] = side === 'argument' ? [before, now] : [now, before];
  if (typesOf(sent).every((type) => hasType(expected, type))) return undefined;
  return `changed its type from ${typesOf(before).join(' or ')} to ${typesOf(now).join(' or ')}`;
}

function valueChange(before: Shape, now: Shape, side: Side): string | undefined {
  const allValues = (shape: Shape): unknown[] => shape.flatMap((branch) => valuesOf(branch) ?? []);
  const lost = allValues(before).filter(
    (value) => before.some((branch) => branch.fits(value)) && !now.some((branch) => branch.fits(value)),
  );
  if (lost.length > 0) return `lost the enum value ${lost.map(quote).join(', ')}`;

  const open = (shape: Shape): Shape => shape.filter((branch) => !valuesOf(branch));
  const isNarrowed = typesOf(open(before)).some((type) => type !== 'null' && !hasType(open(now), type));
  return isNarrowed && side === 'argument'
    ? `now takes only the enum values ${quote(allValues(now))}`
    : undefined;
}

/** The constants that tell one object of a union from the others, as text. */
function tagOf(branch: Branch): string {
  const tags = branch.required.toSorted().flatMap((name) => {
    const [value, ...others] = branch.member(name).flatMap((member) => valuesOf(member) ?? [undefined]);
    return value === undefined || others.length > 0 ? [] : [[name, value]];
  });
  return JSON.stringify(tags);
}

/** Pairs the objects that have the same tag. Those whose tag has gone are held against all of today's. */
function pairObjects(before: Shape, now: Shape): [Shape, Shape][] {
  const objectsOf = (shape: Shape, tag?: string): Shape =>
    shape.filter((branch) => hasType([branch], 'object') && (tag === undefined || tagOf(branch) === tag));
  return [...new Set(objectsOf(before).map(tagOf))].map((tag) => {
    const namesakes = objectsOf(now, tag);
    return [objectsOf(before, tag), namesakes.length > 0 ? namesakes : objectsOf(now)];
  });
}

/** What an object that was accepted lacks for the nearest one that is accepted now. */
function newlyRequired(before: Branch, now: Shape): string[] {
  const lacks = now.map(({ required }) => required.filter((name) => !before.required.includes(name)));
  return lacks.sort((one, other) => one.length - other.length)[0] ?? [];
}

/** Compares two schemas place by place, outermost first. */
class Comparison {
  readonly #side: Side;
  readonly #breaks = new Set<string>();
  /** By the ids of their branches, so that a recursive schema is compared once. */
  readonly #places = new Map<string, [path: string, before: Shape, now: Shape]>();
  readonly #ids = new Map<Branch, number>();

  constructor(side: Side) {
    this.#side = side;
  }

  run(before: Shape, now: Shape): string[] {
    this.#enqueue('', before, now);
    for (const place of this.#places.values()) this.#compare(...place);
    return [...this.#breaks];
  }

  #enqueue(path: string, before: Shape, now: Shape): void {
    const idOf = (branch: Branch): number =>
      this.#ids.get(branch) ?? this.#ids.set(branch, this.#ids.size).size - 1;
    const [was, is] = [[...new Set(before)], [...new Set(now)]];
    const key = `${was.map(idOf).join()} ${is.map(idOf).join()}`;
    if (was.length > 0 && !this.#places.has(key)) this.#places.set(key, [path, was, is]);
  }

  #note(path: string, change: string): void {
    this.#breaks.add(
      `${path ? `the ${this.#side} ${quote(path.replace(/^\./, ''))}` : 'the result'} ${change}`,
    );
  }

  #compare(path: string, before: Shape, now: Shape): void {
    if (now.length === 0) return this.#note(path, 'was removed');
    const change = typeChange(before, now, this.#side) ?? valueChange(before, now, this.#side);
    if (change) return this.#note(path, change);
    for (const [was, is] of pairObjects(before, now)) if (is.length > 0) this.#compareObjects(path, was, is);
    this.#compareArrays(path, before, now);
  }

  #compareObjects(path: string, before: Shape, now: Shape): void {
    const memberOf = (shape: Shape, name: string): Shape =>
      shape.flatMap((branch) => (branch.fields.has(name) ? branch.member(name) : []));
    for (const name of new Set(before.flatMap(({ fields }) => [...fields])))
      this.#enqueue(`${path}.${name}`, memberOf(before, name), memberOf(now, name));

    const valuesOfRecord = (shape: Shape): Shape => shape.flatMap((branch) => branch.member('*'));
    if (!hasType(valuesOfRecord(before), 'any'))
      this.#enqueue(`${path}.*`, valuesOfRecord(before), valuesOfRecord(now));

    if (this.#side !== 'argument') return;
    for (const name of before.flatMap((branch) => newlyRequired(branch, now)))
      this.#note(`${path}.${name}`, 'is now required');
  }

  #compareArrays(path: string, before: Shape, now: Shape): void {
    if (!hasType(now, 'array')) return;
    const itemOf = (shape: Shape, index: number): Shape =>
      shape.flatMap((branch) => (hasType([branch], 'array') ? branch.item(index) : []));
    const tuples = before.flatMap(({ schemas }) =>
      schemas.map(({ prefixItems }) => listOf(prefixItems).length),
    );
    const fixed = Math.max(0, ...tuples);
    for (let index = 0; index <= fixed; index++)
      this.#enqueue(`${path}[${index < fixed ? index : ''}]`, itemOf(before, index), itemOf(now, index));
  }
}

/** Describes each change of a schema that can break a client. */
export function schemaBreaks(before: JsonObject, now: JsonObject, side: Side): string[] {
  return new Comparison(side).run(shapeOf(before), shapeOf(now));
}
