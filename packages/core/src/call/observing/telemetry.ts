import {
  context,
  metrics,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
  type Attributes,
  type Counter,
  type Histogram,
  type MeterProvider,
  type Span,
} from '@opentelemetry/api';
import { McpError, type RefusalKind } from '../../protocol/errors.js';
import type { Call, Ending } from '../call.js';
import { ClientNames } from './client-names.js';
import {
  clientNameOf,
  clip,
  errorText,
  outcomeOf,
  resultBytesOf,
  type RequestOutcome,
} from './request-log.js';
import { placeInTrace } from './trace-context.js';

// Names and values follow OpenTelemetry's semantic conventions for MCP. What they lack begins with `mcp_mount.`.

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

interface Instruments {
  readonly duration: Histogram;
  readonly refused: Counter;
  readonly clientNames: ClientNames;
}

const instrumentsByProvider = new WeakMap<MeterProvider, Instruments>();

function instruments(): Instruments {
  const provider = metrics.getMeterProvider();
  let made = instrumentsByProvider.get(provider);
  if (!made) {
    const meter = provider.getMeter(SCOPE);
    made = {
      duration: meter.createHistogram('mcp.server.operation.duration', {
        description: 'The time from the dispatch of an MCP request to its reply.',
        unit: 's',
        advice: { explicitBucketBoundaries: BUCKETS },
      }),
      refused: meter.createCounter('mcp_mount.requests.refused', {
        description: 'The requests that were turned away before any middleware or handler saw them.',
        unit: '{request}',
      }),
      clientNames: new ClientNames(),
    };
    instrumentsByProvider.set(provider, made);
  }
  return made;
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

/** What failed: for a tool call its outcome, and for another request the code of its error. */
function errorTypeOf(outcome: RequestOutcome, code: number | undefined): string | undefined {
  if (outcome === 'ok' || outcome === 'input_required') return undefined;
  if (code !== undefined && CALLER_MISTAKES.has(code)) return undefined;
  return outcome === 'error' ? String(code) : outcome;
}

/** Gives the attributes that say how the request has ended. All of them are bounded. */
function endSpan(span: Span, call: Call, reply: Ending): Attributes {
  const outcome = outcomeOf(call, reply);
  const code = reply instanceof McpError ? call.errorCode(reply) : undefined;
  const errorType = errorTypeOf(outcome, code);
  const ending: Attributes = {
    ...(call.request.method === 'tools/call' && { 'mcp_mount.outcome': outcome }),
    ...(errorType && { 'error.type': errorType }),
    ...(code !== undefined && { 'rpc.response.status_code': String(code) }),
  };
  if (span.isRecording()) {
    span.setAttributes({
      ...ending,
      'mcp_mount.tenant': call.auth?.tenant,
      'mcp_mount.client.name': clientNameOf(call),
      'mcp_mount.result.size': resultBytesOf(call, reply, outcome),
    });
    if (errorType) span.setStatus({ code: SpanStatusCode.ERROR, message: errorText(call, reply) });
  }
  span.end();
  return ending;
}

/** Runs `start` inside a span that ends with the reply, and records the request's duration then. */
export function observe<T>(call: Call, isServed: boolean, isRegistered: IsRegistered, start: () => T): T {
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
    const seconds = (performance.now() - startedAt) / 1000;
    const { duration, clientNames } = instruments();
    const labels = { ...bounded, ...endSpan(span, call, reply) };
    const clientName = call.request.method === 'tools/call' && clientNameOf(call);
    if (clientName) labels['mcp_mount.client.name'] = clientNames.labelOf(clientName);
    duration.record(seconds, labels, inside);
  });
  return context.with(inside, start);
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

export function observeRefusal(kind: RefusalKind, status: number | undefined): void {
  instruments().refused.add(1, {
    'mcp_mount.outcome': 'refused',
    'error.type': kind,
    ...(status !== undefined && { 'http.response.status_code': status }),
  });
}
