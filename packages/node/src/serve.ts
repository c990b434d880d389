import type { IncomingMessage, ServerResponse } from 'node:http';
import type { BodyFailure, HttpEndpoint, HttpRoute, RouteParams } from '#core';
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

/** These hosts do not know their server, so they learn of its timeouts from its requests. */
export function noteTimeouts(endpoint: HttpEndpoint, request: IncomingMessage): void {
  endpoint.noteTimeout("The HTTP server's timeout", request.socket?.timeout);
  // `connect-timeout` sets this flag, and tells its limit only when that has passed.
  if ((request as { timedout?: boolean }).timedout === undefined) return;
  request.once('timeout', (ms: number) => endpoint.noteTimeout('The limit of connect-timeout', ms));
}

/** Hands a request to its route, with what an earlier parser has read, or else with the bytes of its body. */
export function serveRoute(
  route: HttpRoute,
  params: RouteParams,
  request: IncomingMessage & { body?: unknown },
  response: ServerResponse,
): void {
  if (request.method !== 'POST' || request.readableEnded) {
    return route.handle(new NodeTransaction(request, response, params, request.body));
  }
  getRawBody(
    request,
    { limit: route.bodyLimit, length: request.headers['content-length'] },
    (error, bytes) => {
      const failure = error ? (bodyFailure(error) ?? { status: 400 }) : undefined;
      route.handle(new NodeTransaction(request, response, params, bytes), failure);
    },
  );
}
