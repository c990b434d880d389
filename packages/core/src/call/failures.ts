import { randomBytes } from 'node:crypto';
import { errorResult } from '../protocol/content.js';
import { withoutToken } from './bearer-token.js';
import type { Call } from './call.js';
import type { Exchange } from './exchange.js';
import { isSuspension } from './asking/suspension.js';
import { InsufficientScopeError } from '../protocol/auth.js';
import { encodeError } from '../protocol/encode.js';
import type { RpcRequest } from '../protocol/envelope.js';
import { ErrorCode, McpError, Refusal, ToolError, UsageError } from '../protocol/errors.js';
import type { CallToolResult, RequestId } from '../protocol/types.js';
import { isError } from '../support/is-error.js';
import type { Logger } from '../support/logger.js';
import { logRefusal } from './observing/request-log.js';
import { countRefusal } from './observing/telemetry-loader.js';

/** Logs an unexpected throw under a fresh reference, and gives what the client may be told of it. */
function maskError(error: unknown, log: Logger, exposeErrors: boolean, request?: RpcRequest): string {
  const reference = randomBytes(6).toString('hex');
  const target = request?.params.name ?? request?.params.uri;
  log.error(
    {
      err: error,
      reference,
      method: request?.method,
      target: typeof target === 'string' ? target : undefined,
    },
    `Unexpected error in an MCP request (reference ${reference})`,
  );
  if (!exposeErrors && !(error instanceof UsageError)) {
    return `Internal error (reference ${reference}). The server's log has the details.`;
  }
  const message = isError(error) ? error.message : typeof error === 'string' ? error : 'Internal error';
  return `${message} (reference ${reference})`;
}

/** What a throw becomes: for a tool a result that the model can read, and otherwise a JSON-RPC error. */
export function describeFailure(
  error: unknown,
  request: RpcRequest,
  { log, headers }: Exchange,
  exposeErrors: boolean,
): McpError | CallToolResult {
  if (error instanceof McpError) return error;
  const message =
    error instanceof ToolError
      ? error.message
      : maskError(withoutToken(error, headers), log, exposeErrors, request);
  return request.method === 'tools/call'
    ? errorResult(message)
    : new McpError(ErrorCode.InternalError, message);
}

/** A tool's missing scopes as a result, for a client that starts no sign-in from a status. */
export function challengeResult(
  error: unknown,
  { request, exchange, auth }: Call,
): CallToolResult | undefined {
  if (!(error instanceof InsufficientScopeError) || request.method !== 'tools/call') return undefined;
  const challenge = exchange.challengeForResult?.(error, auth);
  return challenge
    ? { ...errorResult(error.message), _meta: { 'mcp/www_authenticate': [challenge] } }
    : undefined;
}

/** 2026-07-28 forbids two error codes of the earlier revisions. */
export function withoutRetiredCode(error: unknown): unknown {
  if (!(error instanceof McpError)) return error;
  if (error.code === ErrorCode.ResourceNotFound)
    return new McpError(ErrorCode.InvalidParams, error.message, error.data);
  if (error.code !== ErrorCode.UrlRequired) return error;
  return new UsageError(
    'A handler threw the error -32042, which this revision does not have. Send the user to a URL with ctx.elicitUrl.',
    { cause: error },
  );
}

/** For a throw that no client is told of. An abort or a deliberate refusal is not worth a line in the log. */
export function logIfUnexpected(error: unknown, { exchange: { log, headers }, request }: Call): void {
  const isAbort = isError(error) && (error.name === 'AbortError' || error.name === 'TimeoutError');
  if (isAbort || isSuspension(error) || error instanceof McpError || error instanceof ToolError) return;
  maskError(withoutToken(error, headers), log, false, request);
}

/** The error that a client gets for a throw outside a call. */
export function toMcpError(thrown: unknown, log: Logger, exposeErrors = false): McpError {
  if (thrown instanceof McpError) return thrown;
  return new Refusal('internal', ErrorCode.InternalError, maskError(thrown, log, exposeErrors));
}

/** Answers a message that was turned away before it became a call. */
export function refuse(
  exchange: Exchange,
  id: RequestId | undefined,
  thrown: unknown,
  exposeErrors: boolean,
): void {
  const error = toMcpError(thrown, exchange.log, exposeErrors);
  const kind = error instanceof Refusal ? error.kind : 'malformed';
  const status = exchange.fail(encodeError(id, error), error, kind);
  logRefusal(exchange, id, error, status);
  countRefusal(exchange, kind, status);
}
