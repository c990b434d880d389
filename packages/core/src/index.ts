// The entry `#core/public`: the names that users get from `mcp-mount`.
export {
  definePrompt,
  defineResource,
  defineTool,
  type DefinePrompt,
  type DefineResource,
  type DefineTool,
  type Definition,
} from './catalog/define.js';
export { resourceContents } from './catalog/resource-contents.js';
export { toolResult } from './catalog/tool-result.js';
export { defineExtension } from './extensions/define-extension.js';
export { isSuspension } from './call/asking/suspension.js';
export { InsufficientScopeError } from './protocol/auth.js';
export { McpError, ResourceNotFoundError, ToolError } from './protocol/errors.js';
export { McpServer, type McpServerOptions } from './server/mcp-server.js';

export type { Backend } from './backend/backend.js';
export { memoryBackend } from './backend/memory-backend.js';
export type { ResourceBlocks } from './catalog/resource-contents.js';
export type { ToolResult } from './catalog/tool-result.js';
export type { Completer, PromptOptions, ResourceOptions, ToolOptions } from './catalog/types.js';
export type { RequestHeaders } from './call/headers.js';
export type {
  CallOutcome,
  CallReport,
  Context,
  Jsonified,
  Middleware,
  RequestContext,
  Resolver,
  ResourceBlock,
  Session,
} from './call/types.js';
export type { Extension } from './extensions/extension.js';
export type { BearerAuthOptions, IdentifyAuthOptions, MountOptions, TokenVerifier } from './http/options.js';
export type { Auth, AuthInput } from './protocol/auth.js';
export type {
  CreateMessageParams,
  CreateMessageResult,
  ElicitResult,
  ElicitUrlResult,
  ListRootsResult,
} from './protocol/input-types.js';
export type { Register } from './protocol/register.js';
export type {
  CacheHints,
  CallToolResult,
  ClientCapabilities,
  ContentBlock,
  Icon,
  Implementation,
  ListedResource,
  LoggingLevel,
  PromptMessage,
  RequestId,
  ToolAnnotations,
} from './protocol/types.js';
export type { JsonSchema, Schema } from './schema/types.js';
export type { Logger } from './support/logger.js';
