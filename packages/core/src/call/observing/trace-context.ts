import {
  createTraceState,
  isSpanContextValid,
  propagation,
  trace,
  type Context,
  type Link,
  type SpanContext,
} from '@opentelemetry/api';
import type { JsonObject } from '../../support/json.js';

/** W3C Trace Context. Versions after 00 may add fields, and the version ff is invalid. */
const TRACEPARENT = /^(?!ff|00.{54})[\da-f]{2}-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})(?:-|$)/;
/** What W3C Baggage obliges a receiver to take. */
const LONGEST_BAGGAGE = 8192;

/** Read here, since MCP fixes this format whichever propagator the app uses for its HTTP headers. */
function remoteSpan({ traceparent, tracestate }: JsonObject): SpanContext | undefined {
  const match = typeof traceparent === 'string' && TRACEPARENT.exec(traceparent);
  if (!match) return undefined;
  const span: SpanContext = {
    traceId: match[1]!,
    spanId: match[2]!,
    traceFlags: parseInt(match[3]!, 16),
    traceState: typeof tracestate === 'string' ? createTraceState(tracestate) : undefined,
    isRemote: true,
  };
  return isSpanContextValid(span) ? span : undefined;
}

/**
 * Where a request's span belongs: under the client's span that `_meta` names, with a link to the
 * transport's span, or else under the transport's.
 */
export function placeInTrace(meta: JsonObject, ambient: Context): { parent: Context; links: Link[] } {
  const { baggage } = meta;
  const hasBaggage = typeof baggage === 'string' && baggage.length <= LONGEST_BAGGAGE;
  const parent = hasBaggage ? propagation.extract(ambient, { baggage }) : ambient;
  const remote = remoteSpan(meta);
  if (!remote) return { parent, links: [] };
  const transport = trace.getSpanContext(ambient);
  return { parent: trace.setSpanContext(parent, remote), links: transport ? [{ context: transport }] : [] };
}
