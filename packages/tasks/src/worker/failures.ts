import { ErrorCode, McpError, type NoRoomError } from '#core';

export function internalError(message: string): McpError {
  return new McpError(ErrorCode.InternalError, message);
}

/** For a task that may not run again. */
export function interrupted(cause: string): string {
  return (
    `The task was interrupted, because ${cause}. It may have done part of its work, and will not run again. ` +
    'Check its effects before you call again.'
  );
}

export function denied(): McpError {
  return new McpError(
    ErrorCode.InvalidRequest,
    'The task was stopped, because its caller no longer has access. Sign in again.',
  );
}

export function noRoom(what: string, { bound }: NoRoomError): string {
  return `The task has run, but there is no room for ${what} within ${bound}. What it has done is not undone.`;
}
