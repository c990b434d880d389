import { InsufficientScopeError } from '../../protocol/auth.js';
import { encodeJson } from '../../protocol/encode.js';
import { McpError, Refusal, type RefusalKind } from '../../protocol/errors.js';
import type { CallOutcome } from '../types.js';

/**
 * A message from a live call. A later one with the same `key` replaces it, and only one without a key may be dropped.
 * A drain stores these as they are.
 */
export interface CallEvent {
  readonly position: number;
  readonly json: string;
  readonly key?: string | undefined;
  /** On a last event: how the call has ended, for the log of the request that reads it. */
  readonly outcome?: CallOutcome | undefined;
}

/** The keys of a call's last event. */
export const REPLY = 'reply';
export const FAILURE = 'failure';

/** Where a live call's events go: to an exchange on this replica, or over the bus to one on another. */
export interface Reader {
  /** Nothing follows `isLast`. */
  write(events: readonly CallEvent[], isLast: boolean): void;
}

interface SentError {
  readonly code: number;
  readonly message: string;
  readonly data?: unknown;
  readonly kind?: RefusalKind | undefined;
  readonly scopes?: readonly string[] | undefined;
}

/** An error with all that the reader's transport needs for its status and its challenge. Throws unless it is JSON. */
export function failureEvent(error: McpError): CallEvent {
  const { code, message, data, kind, scopes } = error as McpError & Partial<InsufficientScopeError>;
  const sent: SentError = { code, message, data, kind, scopes };
  return { position: Number.MAX_SAFE_INTEGER, json: encodeJson(sent), key: FAILURE };
}

export function readFailure({ json }: CallEvent): McpError {
  const { code, message, data, kind, scopes } = JSON.parse(json) as SentError;
  if (scopes) return new InsufficientScopeError(scopes);
  return kind ? new Refusal(kind, code, message) : new McpError(code, message, data);
}
