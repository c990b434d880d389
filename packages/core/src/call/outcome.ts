import { InsufficientScopeError } from '../protocol/auth.js';
import { ErrorCode, McpError, ToolError } from '../protocol/errors.js';
import type { JsonObject } from '../support/json.js';
import type { Ending } from './call.js';
import type { Frame } from './frame.js';
import type { CallOutcome } from './types.js';

/** The outcome of a tool call that threw. Gives `undefined` for a deliberate refusal, whose outcome is on its frame. */
export function outcomeOfError(error: unknown): CallOutcome | undefined {
  if (error instanceof InsufficientScopeError) return 'denied';
  if (error instanceof ToolError) return undefined;
  return error instanceof McpError && error.code !== ErrorCode.InternalError ? undefined : 'internal_error';
}

/** How a tool call has ended, where no abort or throw has said so. */
export function outcomeOfEnding(frame: Frame, ending: Ending): CallOutcome {
  if (ending === undefined) return 'cancelled';
  const hasFailed = ending instanceof McpError || (ending as JsonObject).isError === true;
  return hasFailed ? (frame.outcome ?? 'tool_error') : 'ok';
}
