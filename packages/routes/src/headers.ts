import { validateHeaderName, validateHeaderValue } from 'node:http';
import { frameOf, type Context } from '#core';
import type { Payload, StreamedPayload } from './bodies.js';
import type { RequestOptions } from './options.js';
import type { Route } from './route.js';
import { SAFE_METHODS } from './transports/transport.js';

type Headers = Record<string, string>;
type Given = Awaited<ReturnType<NonNullable<RequestOptions['headers']>>>;

const TRACEPARENT = /^00-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2}$/;
const TRACESTATE = /^[\x20-\x7e]{1,512}$/;

/** Names the call's own span as the parent. Without an SDK there is none, and the client's is passed on. */
function addTrace(headers: Headers, ctx: Context): void {
  const { span, request } = frameOf(ctx).call;
  const { traceparent, tracestate } = request.meta;
  const own = span && `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, '0')}`;
  const parent = own ?? traceparent;
  if (typeof parent !== 'string' || !TRACEPARENT.test(parent)) return;
  headers.traceparent = parent;
  if (typeof tracestate === 'string' && TRACESTATE.test(tracestate)) headers.tracestate = tracestate;
}

/** The headers of a request to a route. `given` are those of the `headers` option, which no argument can replace. */
export function headersOf(
  route: Route,
  ofArguments: Headers,
  payload: Payload | StreamedPayload | undefined,
  given: Given | undefined,
  ctx: Context,
): Headers {
  const headers: Headers = {
    accept: 'application/json, */*;q=0.8',
    'user-agent': 'mcp-mount',
    ...ofArguments,
    ...route.headers,
  };
  addTrace(headers, ctx);
  if (payload) headers['content-type'] = payload.type;
  for (const [name, value] of given instanceof globalThis.Headers ? given : Object.entries(given ?? {})) {
    if (value == null) continue;
    validateHeaderName(name);
    validateHeaderValue(name, value);
    headers[name.toLowerCase()] = String(value);
  }
  // These describe the body that is sent here, whatever a function that passes on the client's headers gives.
  delete headers['transfer-encoding'];
  delete headers['content-length'];
  if (payload && 'chunks' in payload) headers['transfer-encoding'] = 'chunked';
  else if (payload) headers['content-length'] = String(payload.bytes.length);
  else if (!SAFE_METHODS.includes(route.method) && route.method !== 'DELETE') headers['content-length'] = '0';
  return headers;
}
