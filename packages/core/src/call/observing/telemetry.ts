import {
  context,
  metrics,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
  type Attributes,
  type Histogram,
  type MeterProvider,
  type Span,
} from '@opentelemetry/api';
import { McpError } from '../../protocol/errors.js';
import type { Call, Ending } from '../call.js';
import { clip, errorText, outcomeOf } from './request-log.js';
import { placeInTrace } from './trace-context.js';

// Names and values follow OpenTelemetry's semantic conventions for MCP.

const SCOPE = 'mcp-mount';
const BUCKETS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300];
const OVER_HTTP: Attributes = { 'network.transport': 'tcp', 'network.protocol.name': 'http' };
const OVER_STDIO: Attributes = { 'network.transport': 'pipe' };
const NAMED_ITEMS = new Map<string, { registry: 'tools' | 'prompts'; attribute: string }>([
  ['tools/call', { registry: 'tools', attribute: 'gen_ai.tool.name' }],
  ['prompts/get', { registry: 'prompts', attribute: 'gen_ai.prompt.name' }],
]);

/** The codes for a request that the caller got wrong. The conventions do not count them as a server's errors. */
const CALLER_MISTAKES = new Set([-32700, -32600, -32601, -32602, -32002]);

const histograms = new WeakMap<MeterProvider, Histogram>();

function durationHistogram(): Histogram {
  const provider = metrics.getMeterProvider();
  let histogram = histograms.get(provider);
  if (!histogram) {
    histogram = provider.getMeter(SCOPE).createHistogram('mcp.server.operation.duration', {
      description: 'The time from the dispatch of an MCP request to its reply.',
      unit: 's',
      advice: { explicitBucketBoundaries: BUCKETS },
    });
    histograms.set(provider, histogram);
  }
  return histogram;
}

/** Only a registered name may label a metric, since the names of a source's items have no bound. */
export type IsRegistered = (kind: 'tools' | 'prompts', name: string) => boolean;

interface Operation {
  spanName: string;
  /** Values that the server chose, so that no client can make a new time series. */
  readonly bounded: Attributes;
  /** Values that a client chose, for the span alone. */
  readonly unbounded: Attributes;
}

function operationOf(
  { request, peer, exchange }: Call,
  isServed: boolean,
  isRegistered: IsRegistered,
): Operation {
  const { id, params } = request;
  const method = isServed ? request.method : '_OTHER';
  const operation: Operation = {
    spanName: method,
    bounded: {
      'mcp.method.name': method,
      'mcp.protocol.version': peer.protocolVersion,
      ...(exchange.request === null ? OVER_STDIO : OVER_HTTP),
    },
    unbounded: { 'jsonrpc.request.id': String(id) },
  };
  const { bounded, unbounded } = operation;

  if (method === 'tools/call') bounded['gen_ai.operation.name'] = 'execute_tool';
  if (method.startsWith('resources/') && typeof params.uri === 'string') {
    unbounded['mcp.resource.uri'] = clip(params.uri);
  }
  const item = NAMED_ITEMS.get(method);
  if (item && typeof params.name === 'string') {
    const isKnown = isRegistered(item.registry, params.name);
    (isKnown ? bounded : unbounded)[item.attribute] = clip(params.name);
    if (isKnown) operation.spanName = `${method} ${params.name}`;
  }
  return operation;
}

function failureOf(call: Call, reply: Ending): Attributes | undefined {
  if (reply instanceof McpError) {
    const code = call.errorCode(reply);
    const status = { 'rpc.response.status_code': String(code) };
    return CALLER_MISTAKES.has(code) ? status : { 'error.type': String(code), ...status };
  }
  const outcome = outcomeOf(reply);
  return outcome === 'tool_error' || outcome === 'cancelled' ? { 'error.type': outcome } : undefined;
}

/** Gives the attributes of the call's failure, if it failed. */
function endSpan(span: Span, call: Call, reply: Ending): Attributes | undefined {
  const failure = failureOf(call, reply);
  if (failure) span.setAttributes(failure);
  if (failure?.['error.type'])
    span.setStatus({ code: SpanStatusCode.ERROR, message: errorText(call, reply) });
  span.end();
  return failure;
}

/** Runs `start` inside a span that ends with the reply, and records the request's duration then. */
export function observe(call: Call, isServed: boolean, isRegistered: IsRegistered, start: () => void): void {
  const startedAt = performance.now();
  const { spanName, bounded, unbounded } = operationOf(call, isServed, isRegistered);
  const { parent, links } = placeInTrace(call.request.meta, context.active());
  const attributes = { ...bounded, ...unbounded };
  const span = trace
    .getTracer(SCOPE)
    .startSpan(spanName, { kind: SpanKind.SERVER, attributes, links }, parent);
  const inside = trace.setSpan(parent, span);
  call.span = span.spanContext();

  call.onReply((reply) => {
    const failure = endSpan(span, call, reply);
    durationHistogram().record((performance.now() - startedAt) / 1000, { ...bounded, ...failure }, inside);
  });
  context.with(inside, start);
}

/** Runs a tool that no client waits for, in a span under that of the request that asked for it. */
export function observeInBackground<T>(call: Call, spanName: string, start: () => T): T {
  const name = String(call.request.params.name);
  const placed = placeInTrace(call.request.meta, ROOT_CONTEXT).parent;
  const parent = call.span ? trace.setSpanContext(placed, { ...call.span, isRemote: true }) : placed;
  const attributes = { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': name };
  const span = trace.getTracer(SCOPE).startSpan(spanName, { kind: SpanKind.CONSUMER, attributes }, parent);
  call.onReply((reply) => endSpan(span, call, reply));
  return context.with(trace.setSpan(parent, span), start);
}
