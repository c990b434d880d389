import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Auth } from '../protocol/auth.js';
import type { TypeBoxSchema, TypeBoxValue } from './typebox-types.js';

/** A plain JSON Schema: 2020-12, or draft-07 where its `$schema` says so. */
export interface JsonSchema {
  readonly type?: string | readonly string[];
  readonly [keyword: string]: unknown;
}

/** A plain JSON Schema whose type is an interface, such as `JSONSchema7`, and so has no index signature. */
interface DeclaredJsonSchema {
  readonly type?: string | readonly string[] | undefined;
  readonly anyOf?: readonly unknown[] | undefined;
  readonly allOf?: readonly unknown[] | undefined;
}

/** A zod schema, any other Standard Schema that can give its JSON Schema, a TypeBox schema or a plain JSON Schema. */
export type Schema = StandardSchemaV1 | TypeBoxSchema | JsonSchema | DeclaredJsonSchema;

/** What a schema gives after validation. A plain JSON Schema, or none, carries no type and gives `Otherwise`. */
export type Parsed<S, Otherwise = Record<string, unknown>> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<S>
  : S extends TypeBoxSchema
    ? TypeBoxValue<S>
    : Otherwise;

/** What a schema takes, before defaults and transforms. A plain JSON Schema, or none, takes `Otherwise`. */
export type Unparsed<S, Otherwise = unknown> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferInput<S>
  : S extends TypeBoxSchema
    ? TypeBoxValue<S>
    : Otherwise;

/** The parsed value, or a short text that names each wrong field and what it expects. */
export type Checked<T = unknown> =
  { readonly value: T; readonly problem?: undefined } | { readonly problem: string };

/** Whether a schema is read for the values that it takes or for those that it gives. */
export type Side = 'input' | 'output';

/** `advice` is a sentence of our own that follows the message. */
export type Issue = StandardSchemaV1.Issue & { readonly advice?: string };
export type Verdict = StandardSchemaV1.Result<unknown>;
/** `rules` are given for what a client has sent. */
export type Validate = (value: unknown, rules?: ArgumentRules) => Verdict | Promise<Verdict>;

/** How arguments are checked, by the server's options of the same names. */
export interface ArgumentRules {
  readonly lenientArguments: boolean;
  /** With `'all'`, undeclared keys are dropped at any depth. One that resembles an absent field never is. */
  readonly ignoreArguments: readonly string[] | 'all';
}

/** Who pays for the validation of large arguments, and the limit under which those came in. */
export interface Sender {
  readonly auth: Auth | null;
  readonly mount: { readonly maxValues?: number };
  /** Set for work that has been accepted. No client could send it again, so it is never refused for lack of room. */
  readonly isInBackground?: boolean;
  /** Pays for what validation has added to the arguments, for as long as they are kept. Throws if there is no room. */
  payForGrowth?(bytes: number): void;
}
