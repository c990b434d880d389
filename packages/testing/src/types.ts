import type { AuthInput, CallToolResult, ContentBlock, ListedTool, ResourceContents } from '#core';

/** A question for the user, as the protocol's `elicitation/create` puts it. */
export type ElicitQuestion =
  | { mode: 'form'; message: string; requestedSchema: Record<string, unknown> }
  | { mode: 'url'; message: string; url: string };

/** The user's answer. `content` holds the fields of an accepted form. */
export interface ElicitAnswer {
  action: 'accept' | 'decline' | 'cancel';
  content?: Record<string, unknown> | undefined;
}

/** The options of `createTestClient`. */
export interface TestClientOptions {
  /** A revision from `'2024-11-05'` to `'2025-11-25'` makes a legacy client. Default: `'2026-07-28'`. */
  protocolVersion?: string | undefined;
  /** What `ctx.headers` holds. Default: none, so it is `null`, as on stdio. */
  headers?: ConstructorParameters<typeof Headers>[0];
  /** The caller of every request, as `ctx.auth`. Default: nobody. */
  auth?: AuthInput | null | undefined;
  /** Answers questions. What it throws rejects the call. Default: the client cannot be asked. */
  onElicit?: ((question: ElicitQuestion) => ElicitAnswer | Promise<ElicitAnswer>) | undefined;
  /** The extensions that the client declares, with the settings of each. Default: none. */
  extensions?: Record<string, Record<string, unknown>> | undefined;
  /** The most JSON values that the server takes in one message, as on a mount. Default: 50,000. */
  maxValues?: number | undefined;
}

/** One report from `ctx.reportProgress`. */
export interface Progress {
  progress: number;
  total?: number;
  message?: string;
}

/** The options of `callTool`. */
export interface CallOptions {
  /** Gets each report of progress. What it throws rejects the call. */
  onProgress?: ((progress: Progress) => void) | undefined;
  /** Cancels the call, which then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

/** A change that the server has announced, such as `notifications/tools/list_changed`. */
export interface Notification {
  method: string;
  params?: Record<string, unknown>;
}

/** A client in the server's own process. A JSON-RPC error rejects as an `McpError`. */
export interface TestClient {
  /** The changes announced so far that this caller may hear of, oldest first. */
  readonly notifications: Notification[];
  /** Calls a tool, through all its rounds of questions. A tool that fails gives `isError`. */
  callTool(name: string, args?: Record<string, unknown>, options?: CallOptions): Promise<CallToolResult>;
  /** Lists the tools of every page. */
  listTools(): Promise<{ tools: ListedTool[] }>;
  /** Reads a resource. */
  readResource(uri: string): Promise<{ contents: ResourceContents[] }>;
  /** Gets a prompt. Its arguments are strings, as on the wire. */
  getPrompt(
    name: string,
    args?: Record<string, string>,
  ): Promise<{ description?: string; messages: { role: 'user' | 'assistant'; content: ContentBlock }[] }>;
  /** Sends any request. One for a subscription gives what the server acknowledged. */
  request<Result = Record<string, unknown>>(
    method: string,
    params?: Record<string, unknown>,
  ): Promise<Result>;
  /** Aborts the calls in flight, and ends the lifespan if this was the server's last mount. */
  close(): Promise<void>;
}
