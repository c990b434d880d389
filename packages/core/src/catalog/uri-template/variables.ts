/**
 * The variables that a resource's handler gets for a URI template. For
 * `'books://{id}{/parts*}{?q}'` they are `{ id: string; parts: string[]; q?: string }`.
 */
export type TemplateVariables<Template extends string> = string extends Template
  ? Record<string, string | string[] | undefined>
  : Merged<VariablesIn<Template>>;

type VariablesIn<Text> = Text extends `${string}{${infer Expression}}${infer Rest}`
  ? VariablesOf<Expression> & VariablesIn<Rest>
  : unknown;

/** A query variable may be absent. So may one that brings its own delimiter, whose list is then empty. */
type VariablesOf<Expression> = Expression extends `${'?' | '&'}${infer List}`
  ? Partial<Singles<List> & Lists<List>>
  : Expression extends `${'/' | '.' | ';' | '#'}${infer List}`
    ? Partial<Singles<List>> & Lists<List>
    : Expression extends `+${infer List}`
      ? Singles<List> & Lists<List>
      : Singles<Expression> & Lists<Expression>;

type Singles<List> = { [Item in Exclude<Items<List>, `${string}*`> as WithoutPrefix<Item>]: string };
type Lists<List> = { [Item in Items<List> as Item extends `${infer Name}*` ? Name : never]: string[] };
type Items<List> = List extends `${infer First},${infer Rest}` ? First | Items<Rest> : List & string;
type WithoutPrefix<Item> = Item extends `${infer Name}:${string}` ? Name : Item;
type Merged<Members> = { [Name in keyof Members]: Members[Name] } & {};
