import { redact } from '../bearer-token.js';
import type { Call, Ending } from '../call.js';
import { Stamped } from '../method-result.js';
import type { Exchange } from '../exchange.js';
import { outcomeOfEnding } from '../outcome.js';
import type { CallOutcome } from '../types.js';
import type { RpcRequest } from '../../protocol/envelope.js';
import { McpError } from '../../protocol/errors.js';
import type { RequestId } from '../../protocol/types.js';
import type { JsonObject } from '../../support/json.js';
import { logsDebug } from '../../support/logger.js';

/** The message of the debug line that each request gets. */
export const REQUEST_LINE = 'MCP request';

/** A tool call ends as `onCall` is told. `error` is for any other request that gets a JSON-RPC error. */
export type RequestOutcome = CallOutcome | 'input_required' | 'error';

/** The fields of that line. Arguments, results and headers are left out, since they may be private. */
export interface RequestLine {
  /** Absent, like the target, the version and the duration, when the request was refused. */
  method?: string;
  /** The name of the tool or prompt, the URI of the resource, or what else the method is about. */
  target?: string;
  requestId?: RequestId;
  protocolVersion?: string;
  subject?: string;
  tenant?: string;
  clientId?: string;
  /** What the client calls itself. */
  clientName?: string;
  /** `refused` is a request that was turned away before any middleware or handler saw it. */
  outcome: RequestOutcome | 'refused';
  durationMs?: number;
  /** The size of a tool's result, as JSON in UTF-8. */
  resultBytes?: number;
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

export function outcomeOf({ request, frame, outcome }: Call, reply: Ending): RequestOutcome {
  const isToolCall = request.method === 'tools/call';
  if (isToolCall && outcome) return outcome;
  if (reply === undefined) return 'cancelled';
  const sent = (reply instanceof Stamped ? JSON.parse(reply.json) : reply) as JsonObject;
  if (sent.resultType === 'input_required') return 'input_required';
  // A retry that is refused, or is given a kept reply, has no frame.
  if (isToolCall && frame) return outcomeOfEnding(frame, reply);
  if (reply instanceof McpError) return 'error';
  return sent.isError === true ? 'tool_error' : 'ok';
}

export function clientNameOf({ peer }: Call): string | undefined {
  const name = peer.clientInfo?.name;
  return name ? clip(name) : undefined;
}

/** The size of a reply that is a tool's result. It encodes the result again, so ask only if that is recorded. */
export function resultBytesOf({ request }: Call, reply: Ending, outcome: RequestOutcome): number | undefined {
  const isResult = reply !== undefined && !(reply instanceof McpError) && outcome !== 'input_required';
  if (!isResult || request.method !== 'tools/call') return undefined;
  return Buffer.byteLength(reply instanceof Stamped ? reply.json : JSON.stringify(reply));
}

/** The message of an error reply, fit for a log or a span. */
export function errorText({ exchange }: Call, reply: Ending): string | undefined {
  return reply instanceof McpError ? clip(redact(reply.message, exchange.headers)) : undefined;
}

function targetOf({ params }: RpcRequest, targetParam: string | undefined): string | undefined {
  const target = targetParam ? params[targetParam] : (params.name ?? params.uri);
  return typeof target === 'string' ? clip(target) : undefined;
}

/** Writes the request's line with its reply, if its logger is at debug level. */
export function logWhenReplied(call: Call, targetParam: string | undefined): void {
  if (logsDebug(call.exchange.log)) call.onReply(lineWriter(call, targetParam));
}

function lineWriter(call: Call, targetParam: string | undefined): (reply: Ending) => void {
  const startedAt = performance.now();
  return (reply) => {
    const { request, auth } = call;
    const outcome = outcomeOf(call, reply);
    const line: RequestLine = {
      method: clip(request.method),
      target: targetOf(request, targetParam),
      requestId: request.id,
      protocolVersion: call.peer.protocolVersion,
      subject: auth?.subject,
      tenant: auth?.tenant,
      clientId: auth?.clientId,
      clientName: clientNameOf(call),
      outcome,
      durationMs: Math.round((performance.now() - startedAt) * 100) / 100,
      resultBytes: resultBytesOf(call, reply, outcome),
      code: reply instanceof McpError ? call.errorCode(reply) : undefined,
      error: errorText(call, reply),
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
    tenant: auth?.tenant,
    clientId: auth?.clientId,
    outcome: 'refused',
    status,
    code: error.code,
    error: clip(error.message),
  };
  log.debug(line, REQUEST_LINE);
}
