import type { IncomingMessage, ServerResponse } from 'node:http';
import type { BodyFailure, HttpRoute, RouteParams } from '#core';
import getRawBody from 'raw-body';
import { NodeTransaction } from './transaction.js';

/** The `type`s with which `raw-body` and Express's parsers say that a body could not be read. */
const BODY_ERRORS = new Set([
  'entity.parse.failed',
  'entity.too.large',
  'charset.unsupported',
  'encoding.unsupported',
]);

export function bodyFailure(error: unknown): BodyFailure | undefined {
  const { type = '', status = 400, limit } = (error ?? {}) as Partial<BodyFailure> & { type?: string };
  return BODY_ERRORS.has(type) ? { status, limit } : undefined;
}

/** With what a body parser and `connect-timeout` add to it. */
type NodeRequest = IncomingMessage & { body?: unknown; clearTimeout?(): void };

/** Hands a request to its route, with what an earlier parser has read, or else with the bytes of its body. */
export function serveRoute(
  route: HttpRoute,
  params: RouteParams,
  request: NodeRequest,
  response: ServerResponse,
): void {
  function handle(body: unknown, failure?: BodyFailure): void {
    // `connect-timeout` answers 503, which a proxy sends again. So no handler may start after it, or be cut by it.
    if (response.headersSent) return;
    request.clearTimeout?.();
    route.handle(new NodeTransaction(request, response, params, body), failure);
  }

  if (route.streams) {
    if (request.method !== 'POST') return handle(undefined);
    return handle(request, request.readableEnded ? { status: 500 } : undefined);
  }
  if (request.method !== 'POST' || request.readableEnded) return handle(request.body);
  getRawBody(request, { limit: route.bodyLimit, length: request.headers['content-length'] }, (error, bytes) =>
    handle(bytes, error ? (bodyFailure(error) ?? { status: 400 }) : undefined),
  );
}
