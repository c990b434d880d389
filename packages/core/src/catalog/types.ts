import type { Context, Resolver } from '../call/types.js';
import type { Auth } from '../protocol/auth.js';
import type {
  Annotations,
  CacheHints,
  ClientCapabilities,
  ContentBlock,
  Icon,
  ListedResource,
  PromptMessage,
  ToolAnnotations,
} from '../protocol/types.js';
import type { Parsed, Schema, Unparsed } from '../schema/types.js';
import type { JsonObject } from '../support/json.js';
import type { ResourceBlocks } from './resource-contents.js';
import type { ToolResult } from './tool-result.js';
import type { TemplateVariables } from './uri-template/uri-template.js';

export type Awaitable<Value> = Value | PromiseLike<Value>;

/** Options that tools, resources and prompts share. */
export interface ItemOptions {
  /** A name for people. */
  title?: string;
  /** What the item is for. The model reads this. */
  description?: string;
  icons?: Icon[];
  /** Published as it is. */
  _meta?: JsonObject;
  /** All are required. The item stays listed, and using it without them gives 403 `insufficient_scope`. */
  scopes?: readonly string[];
  /** Hides the item from a caller, who then cannot tell it from one that does not exist. */
  visible?: (auth: Auth | null) => boolean;
  /** With `true` a question ends the round, and the handler runs again from the top. Default: the server's. */
  replay?: boolean;
  /** How long a paused call waits for an answer. Default: the server's. */
  pauseMs?: number;
}

/** Each extension that gives tools an option declares it on this interface. */
export interface ExtensionToolOptions {}

/** The options of a tool. */
export interface ToolOptions<Input = undefined, Output = undefined, Deps = unknown, Lifespan = unknown>
  extends ItemOptions, ExtensionToolOptions {
  /** The schema of the arguments. Default: none. */
  input?: Input;
  /** The schema of the value that the handler returns, which is sent as `structuredContent`. */
  output?: Output;
  annotations?: ToolAnnotations;
  /** Resolvers that run before the handler, whose values it reads from `ctx.deps`. */
  deps?: { [Name in keyof Deps]: Resolver<Deps[Name], Parsed<Input>, Lifespan> };
  /** Gives a question, or `undefined` for none. The handler runs only once the user has accepted it. */
  confirm?: (
    args: Parsed<Input>,
    ctx: Context<Lifespan, Deps, Parsed<Input>>,
  ) => Awaitable<string | false | null | undefined>;
  /** Client capabilities without which a call is refused before anything runs. */
  requires?: ClientCapabilities;
  /** Default: `true`. With `false` the tool does not exist for clients until `enableTool`. */
  enabled?: boolean;
  /** How long a call may take, without its waits for answers. Then `ctx.signal` aborts, and the model gets an error. Default: the server's. */
  timeoutMs?: number;
}

type ToolFunction<Args, Deps, Lifespan, Value> = (
  args: Args,
  ctx: Context<Lifespan, Deps, Args>,
) => Awaitable<Value | ToolResult>;

/**
 * The function behind a tool. It returns its `output` value, or without one text, blocks or nothing.
 * The condition stands outside the function type, or literals in what it returns would widen to `string`.
 */
export type ToolHandler<Input, Output, Deps, Lifespan> = [Output] extends [Schema]
  ? ToolFunction<Parsed<Input>, Deps, Lifespan, Unparsed<Output>>
  : ToolFunction<Parsed<Input>, Deps, Lifespan, string | readonly ContentBlock[] | undefined | void>;

/** Suggests values for what the user has typed so far. `chosen` holds the arguments that are already set. */
export type Completer<Lifespan = unknown> = (
  typed: string,
  ctx: Context<Lifespan>,
  chosen: Readonly<Record<string, string>>,
) => Awaitable<readonly string[]>;

/** Which page a template's `list` is asked for. */
export interface PageRequest {
  /** The `nextCursor` that it gave last, or `undefined` for its first page. */
  readonly cursor: string | undefined;
  /** How many resources fit. */
  readonly limit: number;
}

/** One page from a template's `list`. The last has no `nextCursor`. */
export interface ResourcePage {
  readonly resources: readonly ListedResource[];
  readonly nextCursor?: string | null | undefined;
}

/** The options of a resource or a resource template. */
export interface ResourceOptions<Uri extends string = string, Lifespan = unknown> extends ItemOptions {
  /** Default: the URI or template. */
  name?: string;
  /** Default: by what the handler returns, `text/plain`, `application/octet-stream` or `application/json`. */
  mimeType?: string;
  /** For a fixed URI: the size of the content in bytes, which lists show. */
  size?: number;
  annotations?: Annotations;
  /** Default: stale at once and private. It is always private with `scopes` or `visible`, or if the handler reads who is calling. */
  cache?: CacheHints;
  /** For a template: the resources that `resources/list` shows for it, all at once or a page at a time. */
  list?: (ctx: Context<Lifespan>, page: PageRequest) => Awaitable<readonly ListedResource[] | ResourcePage>;
  /**
   * For a template: who may hear that one of its URIs has changed, or `true` for all who pass its `scopes` and
   * `visible`. It is asked at the subscription and at each notice. Default: nobody, on a mount with auth.
   */
  watch?: true | ((variables: TemplateVariables<Uri>, ctx: Context<Lifespan>) => Awaitable<boolean>);
  /** For a template: suggestions for its variables. */
  complete?: { [Name in keyof TemplateVariables<Uri>]?: Completer<Lifespan> };
  /** Variables that may hold `..`, an absolute path or NUL. Any other that does so does not match. */
  unchecked?: readonly (keyof TemplateVariables<Uri>)[];
}

/** What a resource may return: text, bytes, a JSON value or `resourceContents`. `null` and `undefined` mean not found. */
export type ResourceReturn =
  string | Uint8Array | ResourceBlocks | object | number | boolean | null | undefined;

/** The function behind a resource. */
export type ResourceHandler<Uri extends string = string, Lifespan = unknown> = (
  variables: TemplateVariables<Uri>,
  ctx: Context<Lifespan, unknown, TemplateVariables<Uri>>,
) => Awaitable<ResourceReturn>;

/** The options of a prompt. */
export interface PromptOptions<Input = undefined, Lifespan = unknown> extends ItemOptions {
  /** The schema of the arguments. Clients send strings, which become the numbers or booleans it asks for. */
  input?: Input;
  /** Suggestions for the arguments. */
  complete?: { [Name in keyof Parsed<Input>]?: Completer<Lifespan> };
}

/** The function behind a prompt. A string is one message from the user, and `description` replaces the listed one. */
export type PromptHandler<Input = undefined, Lifespan = unknown> = (
  args: Parsed<Input>,
  ctx: Context<Lifespan, unknown, Parsed<Input>>,
) => Awaitable<
  string | readonly PromptMessage[] | { description?: string; messages: readonly PromptMessage[] }
>;

/** A handler after registration, when its schema and no longer its type vouches for the arguments. */
export type UntypedHandler = (args: unknown, ctx: Context) => unknown;
