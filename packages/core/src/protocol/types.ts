import type { JsonObject } from '../support/json.js';

/** A JSON-RPC id. `0` and `"0"` differ. */
export type RequestId = string | number;

/** An image that a client can show beside an item. */
export interface Icon {
  src: string;
  mimeType?: string;
  sizes?: string[];
  theme?: 'light' | 'dark';
}

/** What a client or a server says of itself. Nobody has verified it. */
export interface Implementation {
  name: string;
  version: string;
  title?: string;
  description?: string;
  websiteUrl?: string;
  icons?: Icon[];
}

/** What a client can do for the server. */
export interface ClientCapabilities {
  elicitation?: { form?: object; url?: object };
  sampling?: { context?: object; tools?: object };
  roots?: { listChanged?: boolean };
  extensions?: Record<string, object>;
  experimental?: Record<string, object>;
}

/** Whom a piece of content is for, and how much it matters. */
export interface Annotations {
  audience?: ('user' | 'assistant')[];
  priority?: number;
  lastModified?: string;
}

/** Hints about a tool's effects, which a client may use to decide when to ask for consent. */
export interface ToolAnnotations {
  title?: string;
  readOnlyHint?: boolean;
  destructiveHint?: boolean;
  idempotentHint?: boolean;
  openWorldHint?: boolean;
}

/** A tool as `tools/list` shows it. */
export interface ListedTool {
  name: string;
  title?: string;
  description?: string;
  inputSchema: Record<string, unknown>;
  outputSchema?: Record<string, unknown>;
  annotations?: ToolAnnotations;
  icons?: Icon[];
  _meta?: Record<string, unknown>;
}

/** A resource as `resources/list` shows it. */
export interface ListedResource {
  uri: string;
  name: string;
  title?: string;
  description?: string;
  mimeType?: string;
  size?: number;
  icons?: Icon[];
  annotations?: Annotations;
  _meta?: JsonObject;
}

/** One block of a resource on the wire: text, or bytes in base64. */
export type ResourceContents = { uri: string; mimeType?: string; _meta?: JsonObject } & (
  { text: string; blob?: undefined } | { blob: string; text?: undefined }
);

/** One block of a tool's result or of a prompt's message. Binary `data` is base64. */
export type ContentBlock = { annotations?: Annotations; _meta?: JsonObject } & (
  | { type: 'text'; text: string }
  | { type: 'image' | 'audio'; data: string; mimeType: string }
  | ({ type: 'resource_link' } & ListedResource)
  | { type: 'resource'; resource: ResourceContents }
);

/** The result of `tools/call`. */
export type CallToolResult = {
  content: ContentBlock[];
  structuredContent?: unknown;
  isError?: boolean;
  _meta?: JsonObject;
};

/** One message of a prompt. A string stands for a text block. */
export interface PromptMessage {
  role: 'user' | 'assistant';
  content: ContentBlock | string;
}

/** How long, and for whom, a client may keep a result. */
export interface CacheHints {
  /** Default: 0, which means that the result is stale at once. */
  ttlMs?: number;
  /** Default: `'private'`. `'public'` lets a shared cache give it to any caller. */
  scope?: 'public' | 'private';
}

/** From least to most severe. */
export const LOGGING_LEVELS = [
  'debug',
  'info',
  'notice',
  'warning',
  'error',
  'critical',
  'alert',
  'emergency',
] as const;

/** The severity of a log message for the client. */
export type LoggingLevel = (typeof LOGGING_LEVELS)[number];
