import { admitMessage, REQUEST_BYTES } from '../connection/admission.js';
import type { Eras } from '../eras/eras.js';
import { holderKey } from '../protocol/auth.js';
import { budget } from '../protocol/budget.js';
import { idOf, parseJson, TooManyValues } from '../protocol/envelope.js';
import { invalidRequest, type McpError } from '../protocol/errors.js';
import { ALLOWED_METHODS } from './cors.js';
import type { HttpExchange } from './http-exchange.js';
import { checkMediaTypes, EVENT_STREAM, readAccept } from './media-types.js';
import { compressed } from './unreadable.js';

function notAllowed({ http, mount }: HttpExchange): McpError {
  if (mount.buffersReplies && http.method === 'GET') {
    http.setHeader('allow', 'POST, DELETE, OPTIONS');
    return invalidRequest(
      'This MCP endpoint has no streams (streams: false). POST JSON-RPC to it.',
      'wrong-method',
    );
  }
  http.setHeader('allow', ALLOWED_METHODS);
  return invalidRequest(
    'This is an MCP endpoint: POST JSON-RPC to it. GET and DELETE need an Mcp-Session-Id.',
    'wrong-method',
  );
}

function parseBody({ http, mount }: HttpExchange): unknown {
  try {
    return parseJson(http.body, mount.maxValues);
  } catch (error) {
    throw error instanceof TooManyValues ? error : (compressed(http) ?? error);
  }
}

/** Answers an admitted HTTP request by its method, now or later. Never throws. */
export function route(exchange: HttpExchange, eras: Eras): void {
  if (exchange.http.method !== 'POST') {
    return void serveSession(exchange, eras).catch((error: unknown) =>
      eras.refuse(exchange, undefined, error),
    );
  }
  let value: unknown;
  try {
    checkMediaTypes(exchange.headers);
    value = parseBody(exchange);
    exchange.bytes = admitMessage(value, exchange.auth);
  } catch (error) {
    return eras.refuse(exchange, idOf(value), error);
  }
  eras.accept(value, exchange);
  exchange.pay();
}

async function serveSession(exchange: HttpExchange, { legacy }: Eras): Promise<void> {
  const { method } = exchange.http;
  const isServed = method === 'DELETE' || (method === 'GET' && !exchange.mount.buffersReplies);
  if (!legacy.hasSession(exchange) || !isServed) throw notAllowed(exchange);
  if (method === 'DELETE') {
    await legacy.endSession(exchange);
    return exchange.acknowledge();
  }
  if (!readAccept(exchange.headers).stream)
    throw invalidRequest(`A GET must accept ${EVENT_STREAM}.`, 'not-acceptable');
  budget.admit(holderKey(exchange.auth), (exchange.bytes = REQUEST_BYTES));
  exchange.pay();
  await legacy.openStream(exchange);
}
