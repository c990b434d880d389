import type { AskOptions, ElicitUrlOptions } from './asking/questions.js';
import type { Audience } from '../protocol/audience.js';
import type { Auth } from '../protocol/auth.js';
import type {
  CreateMessageParams,
  CreateMessageResult,
  ElicitResult,
  ElicitUrlResult,
  ListRootsResult,
} from '../protocol/input-types.js';
import type { ContextRequest } from '../protocol/register.js';
import type {
  CallToolResult,
  ClientCapabilities,
  Implementation,
  ListedTool,
  LoggingLevel,
  RequestId,
  ToolAnnotations,
} from '../protocol/types.js';
import type { Parsed, Schema } from '../schema/types.js';
import type { JsonObject } from '../support/json.js';
import type { RequestHeaders } from './headers.js';

/**
 * The second parameter of every tool, resource and prompt. It is fresh for each request, and the
 * model never sees it. Its functions work when destructured.
 */
export interface Context<Lifespan = unknown, Deps = unknown, Args = unknown> {
  /** The JSON-RPC id of this request. */
  readonly requestId: RequestId;
  /** This request's HTTP headers, or `null` on stdio. Client input: never an identity. */
  readonly headers: RequestHeaders | null;
  /** The verified caller, or `null`. After a question, it is that of the request which brought the answer. */
  readonly auth: Auth | null;
  /** Aborts when the client cancels, at `timeoutMs` or `pauseMs`, and at the end of a drain. */
  readonly signal: AbortSignal;
  /** The values of the tool's `deps`. */
  readonly deps: Deps;
  /** The tool that is called, or `null` in any other request and for a tool that this caller cannot see. */
  readonly tool: CalledTool | null;
  /** The way back to this one client. */
  readonly session: Session;
  /** The raw record of the request. */
  readonly requestContext: RequestContext<Lifespan>;

  /** Reads one of the server's resources as this caller. Throws if it does not exist. */
  readResource(uri: string): Promise<[ResourceBlock, ...ResourceBlock[]]>;
  /** Every tool that this caller may see. */
  listTools(): Promise<ListedTool[]>;
  /** Runs another tool as this caller, through the middleware. */
  callTool(name: string, args?: Readonly<Record<string, unknown>>): Promise<CallToolResult>;
  /** Streams progress to a caller that asked for it. Values that do not increase are dropped. */
  reportProgress(progress: number, total?: number, message?: string): Promise<void>;

  /** Asks the user to fill in a form, and pauses the handler until the answer comes. */
  elicit<Form extends Schema>(
    message: string,
    schema: Form,
    options?: AskOptions,
  ): Promise<ElicitResult<Parsed<Form>>>;
  /** Asks the user to visit a URL, and pauses the handler until the answer comes. */
  elicitUrl(message: string, url: string | URL, options?: ElicitUrlOptions): Promise<ElicitUrlResult>;
  /** Runs work with an idempotency key. Under `replay` and in a task, a later run gets its recorded JSON value. */
  step<Value>(
    key: string,
    work: (step: { idempotencyKey: string }) => Value,
  ): Promise<Jsonified<Awaited<Value>>>;
  /** Gives a resolver's value, running it once for equal arguments. */
  resolve<Value>(resolver: Resolver<Value, Args, Lifespan>): Promise<Awaited<Value>>;

  /** Tells every subscriber, or those of the audience, on every replica, that the list of tools has changed. */
  notifyToolsChanged(audience?: Audience): Promise<void>;
  /** Tells every subscriber, or those of the audience, on every replica, that the list of prompts has changed. */
  notifyPromptsChanged(audience?: Audience): Promise<void>;
  /** Tells every subscriber, or those of the audience, on every replica, that the list of resources has changed. */
  notifyResourcesChanged(audience?: Audience): Promise<void>;
  /** Tells those who watch this URI, on every replica, to read it again. The default audience is the caller's tenant. */
  notifyResourceUpdated(uri: string, audience?: Audience): Promise<void>;
  /** Tells the legacy client that was sent to a URL under this id that the visit is over. */
  notifyElicitComplete(elicitationId: string): Promise<void>;
}

/**
 * Wraps every call, with all of its questions. `next` gives the protocol's result, and throws what the handler
 * throws, but for a `ToolError`, which has become an `isError` result. Return that result, or another.
 */
export type Middleware<Lifespan = unknown> = (
  ctx: Context<Lifespan>,
  next: () => Promise<Record<string, unknown>>,
) => object | Promise<object>;

/** How a tool call has ended. */
export type CallOutcome =
  | 'ok'
  | 'invalid_arguments'
  | 'tool_error'
  | 'internal_error'
  | 'denied'
  | 'declined'
  | 'rate_limited'
  | 'timeout'
  | 'cancelled'
  | 'interrupted';

/** What `onCall` is told about a tool call that has ended. */
export interface CallReport {
  readonly callId: string;
  /** For a call made with `ctx.callTool`, the `callId` of the tool that made it. */
  readonly parentId: string | undefined;
  /** The tool's name. */
  readonly tool: string;
  /** The arguments as they were sent, valid or not. */
  readonly arguments: Readonly<JsonObject>;
  readonly auth: Auth | null;
  /** What the client says of itself, if anything. */
  readonly client: Implementation | null;
  readonly outcome: CallOutcome;
  /** From the first request to the end, with the time spent waiting for answers or for a worker. */
  readonly durationMs: number;
}

/** The tool that a request calls, as its list entry describes it. */
export interface CalledTool {
  readonly name: string;
  readonly title?: string;
  readonly description?: string;
  readonly annotations?: Readonly<ToolAnnotations>;
  readonly _meta?: Readonly<JsonObject>;
}

/** The way back to one client. The `send…` functions never reject. */
export interface Session {
  /** What the client says of itself, if anything. */
  readonly clientInfo: Implementation | null;
  /** What the client says that it can do. */
  readonly clientCapabilities: ClientCapabilities;

  /** Tells this legacy client that the list of tools has changed. Does nothing on 2026-07-28. */
  sendToolListChanged(): Promise<void>;
  /** Tells this legacy client that the list of prompts has changed. Does nothing on 2026-07-28. */
  sendPromptListChanged(): Promise<void>;
  /** Tells this legacy client that the list of resources has changed. Does nothing on 2026-07-28. */
  sendResourceListChanged(): Promise<void>;
  /** Tells this legacy client to read a resource again. Does nothing on 2026-07-28. */
  sendResourceUpdated(uri: string): Promise<void>;
  /** Tells this legacy client that a visit to a URL is over. Does nothing on 2026-07-28. */
  sendElicitComplete(elicitationId: string): Promise<void>;

  /** Asks the client's model, and pauses the handler until the answer comes. */
  createMessage(params: CreateMessageParams, options?: AskOptions): Promise<CreateMessageResult>;
  /** Asks for the client's roots, and pauses the handler until the answer comes. */
  listRoots(options?: AskOptions): Promise<ListRootsResult>;
  /** Sends a log message, if the client asked for this level. */
  sendLogMessage(level: LoggingLevel, data: unknown): Promise<void>;
}

/** The raw record of a request. */
export interface RequestContext<Lifespan = unknown> {
  /** What the server's `lifespan` yielded. */
  readonly lifespanContext: Lifespan;
  /** The JSON-RPC method, such as `tools/call`. */
  readonly method: string;
  /** The parameters as the client sent them. */
  readonly params: Readonly<JsonObject>;
  /** The request's `_meta`, or an empty object. */
  readonly meta: Readonly<JsonObject>;
  /** The revision that the client speaks, such as `2026-07-28`. */
  readonly protocolVersion: string;
  /** The framework's own request object, or `null` on stdio and in a task. */
  readonly request: ContextRequest;
}

/** One block of a resource, as `ctx.readResource` gives it. */
export interface ResourceBlock {
  uri: string;
  /** Text, or bytes. A JSON value arrives as its text. */
  content: string | Uint8Array;
  mimeType: string;
}

/** Works out a dependency from the validated arguments. It may ask, and may throw a `ToolError`. */
export type Resolver<Value = unknown, Args = unknown, Lifespan = unknown> = (
  args: Args,
  ctx: Context<Lifespan, unknown, Args>,
) => Value | Promise<Value>;

/** A value after a trip through JSON, on which a `Date` becomes a string. */
export type Jsonified<Value> = Value extends { toJSON(): infer Json }
  ? Json
  : Value extends object
    ? { [Key in keyof Value]: Jsonified<Value[Key]> }
    : Value;
