import type { HttpEndpoint } from '#core';
import type { FastifyError, FastifyInstance, FastifyRequest } from 'fastify';

/** Replaces Fastify's stock JSON parser in this scope. One that the app has set stays. */
export function parseBodies(app: FastifyInstance, endpoint: HttpEndpoint): void {
  try {
    app.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_request, bytes: Buffer, done) =>
      done(null, endpoint.parseBody(bytes)),
    );
  } catch (error) {
    if ((error as FastifyError).code !== 'FST_ERR_CTP_ALREADY_PRESENT') throw error;
  }
}

/** Clients send DELETE with a JSON content type and no body, which a JSON parser refuses. */
export function ignoreBodies(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, _bytes, done) => done(null, undefined));
}

/** Hands on a form or JSON as it was sent, whatever parsers the app has. */
export function keepBodies(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, bytes, done) => done(null, bytes));
}

/** Hands on the request's own stream, unread. */
export function streamBodies(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', (_request, stream, done) => done(null, stream));
}

export function isBodyError(error: FastifyError, request: FastifyRequest): boolean {
  return (
    String(error.code).startsWith('FST_ERR_CTP_') ||
    (error instanceof SyntaxError && request.body === undefined)
  );
}
