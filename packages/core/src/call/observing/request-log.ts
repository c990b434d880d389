import { redact } from '../bearer-token.js';
import type { Call, Outcome } from '../call.js';
import type { Exchange } from '../exchange.js';
import type { RpcRequest } from '../../protocol/envelope.js';
import type { McpError } from '../../protocol/errors.js';
import type { RequestId } from '../../protocol/types.js';
import { logsDebug } from '../../support/logger.js';

/** The message of the debug line that each request gets. */
export const REQUEST_LINE = 'MCP request';

/** The fields of that line. Arguments, results and headers are left out, since they may be private. */
export interface RequestLine {
  /** Absent, like the target, the version and the duration, when the request was refused. */
  method?: string;
  /** The name of the tool or prompt, the URI of the resource, or what else the method is about. */
  target?: string;
  requestId?: RequestId;
  protocolVersion?: string;
  subject?: string;
  clientId?: string;
  /** `refused` is a request that was turned away before any middleware or handler saw it. */
  outcome: Outcome | 'refused';
  durationMs?: number;
  /** The HTTP status of a refusal. */
  status?: number;
  /** The code and the message of the JSON-RPC error, as the client got them. */
  code?: number;
  error?: string;
}

const LONGEST_TEXT = 256;

/** Text that a client may have chosen, cut to a length that a log or a span can hold. */
export function clip(text: string): string {
  return text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text;
}

/** The message of the error that a call ended with, fit for a log or a span. */
export function errorText({ error, exchange }: Call): string | undefined {
  return error && clip(redact(error.message, exchange.headers));
}

function targetOf({ params }: RpcRequest, targetParam: string | undefined): string | undefined {
  const target = targetParam ? params[targetParam] : (params.name ?? params.uri);
  return typeof target === 'string' ? clip(target) : undefined;
}

/** Writes the call's line when it ends, if its logger is at debug level. */
export function logWhenEnded(call: Call, targetParam: string | undefined): void {
  if (logsDebug(call.exchange.log)) call.onEnd(lineWriter(call, targetParam));
}

function lineWriter(call: Call, targetParam: string | undefined): () => void {
  const startedAt = performance.now();
  return () => {
    const { request, auth, error } = call;
    const line: RequestLine = {
      method: clip(request.method),
      target: targetOf(request, targetParam),
      requestId: request.id,
      protocolVersion: call.peer.protocolVersion,
      subject: auth?.subject,
      clientId: auth?.clientId,
      outcome: call.outcome!,
      durationMs: Math.round((performance.now() - startedAt) * 100) / 100,
      code: error && call.delivery.errorCode(error),
      error: errorText(call),
    };
    call.exchange.log.debug(line, REQUEST_LINE);
  };
}

/** Writes the line of a request that never became a call. */
export function logRefusal(
  { log, auth }: Exchange,
  requestId: RequestId | undefined,
  error: McpError,
  status: number | undefined,
): void {
  if (!logsDebug(log)) return;
  const line: RequestLine = {
    requestId,
    subject: auth?.subject,
    clientId: auth?.clientId,
    outcome: 'refused',
    status,
    code: error.code,
    error: clip(error.message),
  };
  log.debug(line, REQUEST_LINE);
}
