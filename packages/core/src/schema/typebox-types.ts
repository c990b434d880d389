// The types of TypeBox schemas are read by their shape, so that an app without TypeBox still compiles.

/** A schema of `typebox` 1.x, or of `@sinclair/typebox`. */
export type TypeBoxSchema =
  { readonly '~kind': string } | { readonly static: unknown; readonly params: unknown[] };

/** The type of the values that a TypeBox schema accepts, as its own `Static` gives it. */
export type TypeBoxValue<S> = S extends { static: unknown; params: unknown[] }
  ? (S & { params: [] })['static']
  : ValueOf<S, {}>;

// prettier-ignore
type ValueOf<S, Defs> =
  S extends { '~unsafe': infer Value } ? Value :
  S extends { '~kind': 'Literal'; const: infer Value } ? Value :
  S extends { '~kind': 'Enum'; enum: (infer Value)[] } ? Value :
  S extends { '~kind': infer Kind extends keyof Primitives } ? Primitives[Kind] :
  S extends { '~kind': 'Object'; properties: infer Fields } ? ObjectOf<Fields, Defs> :
  S extends { '~kind': 'Array'; items: infer Item } ? ValueOf<Item, Defs>[] :
  S extends { '~kind': 'Tuple'; items: infer Items } ? EachValue<Items, Defs> :
  S extends { '~kind': 'Union'; anyOf: (infer Option)[] } ? ValueOf<Option, Defs> :
  S extends { '~kind': 'Intersect'; allOf: infer Parts } ? AllOf<Parts, Defs> :
  S extends { '~kind': 'Record'; patternProperties: infer ByKey } ? Record<string, ValueOf<ByKey[keyof ByKey], Defs>> :
  S extends { '~kind': 'Cyclic'; $defs: infer Own; $ref: infer Name } ? ValueOf<Member<Own, Name>, Own> :
  S extends { '~kind': 'Ref'; $ref: infer Name } ? ValueOf<Member<Defs, Name>, Defs> :
  unknown;

interface Primitives {
  String: string;
  TemplateLiteral: string;
  Number: number;
  Integer: number;
  Boolean: boolean;
  Null: null;
  Never: never;
}

type Member<Holder, Key> = Key extends keyof Holder ? Holder[Key] : unknown;

type EachValue<List, Defs> = { [Index in keyof List]: ValueOf<List[Index], Defs> };

type AllOf<List, Defs> = List extends [infer First, ...infer Rest]
  ? ValueOf<First, Defs> & AllOf<Rest, Defs>
  : unknown;

type OptionalKeys<Fields> = {
  [Key in keyof Fields]: Fields[Key] extends { '~optional': true } ? Key : never;
}[keyof Fields];

type ObjectOf<
  Fields,
  Defs,
  Keys = Omit<Fields, OptionalKeys<Fields>> & Partial<Pick<Fields, OptionalKeys<Fields>>>,
> = {
  [Key in keyof Keys]: ValueOf<Member<Fields, Key>, Defs>;
} & {};
