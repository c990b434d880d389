import { Readable } from 'node:stream';
import { JSON_REPLY_TYPE, type EventSink, type HttpTransaction, type Logger, type RouteParams } from '#core';
import { SocketTransaction } from '#node/host';
import type { FastifyBaseLogger, FastifyReply, FastifyRequest } from 'fastify';
import type { EventStreams } from './event-streams.js';

/** A bare `Fastify()` has a logger that writes nothing, and has no level. */
export function enabledLogger(log: FastifyBaseLogger): Logger | undefined {
  return log.level === undefined ? undefined : log;
}

export class FastifyTransaction extends SocketTransaction implements HttpTransaction {
  readonly request: FastifyRequest;
  readonly headers: FastifyRequest['headers'];
  readonly #reply: FastifyReply;
  readonly #streams: EventStreams | undefined;

  constructor(request: FastifyRequest, reply: FastifyReply, streams: EventStreams | undefined) {
    super();
    this.request = request;
    this.headers = request.headers;
    this.#reply = reply;
    this.#streams = streams;
  }

  get method(): string {
    return this.request.method;
  }

  get url(): string {
    return this.request.url;
  }

  get params(): RouteParams {
    return this.request.params as RouteParams;
  }

  get body(): unknown {
    return this.request.body;
  }

  set body(body: unknown) {
    this.request.body = body;
  }

  protected get response(): FastifyReply['raw'] {
    return this.#reply.raw;
  }

  get log(): Logger | undefined {
    return enabledLogger(this.request.log);
  }

  getHeader(name: string): number | string | string[] | undefined {
    return this.#reply.getHeader(name);
  }

  setHeader(name: string, value: string): void {
    this.#reply.header(name, value);
  }

  respond(status: number, body: string | undefined, type = JSON_REPLY_TYPE): void {
    if (body !== undefined) this.#reply.type(type);
    this.#reply.code(status).send(body);
  }

  respondInPieces(status: number, json: string, onProgress: () => void): void {
    this.#streams?.sendInPieces(this.#reply, onProgress);
    this.respond(status, json);
  }

  respondWithStream(status: number, body: ReadableStream<Uint8Array>): void {
    this.#reply.code(status).send(Readable.fromWeb(body));
  }

  openStream(onOpen: (sink: EventSink) => void): void {
    this.#streams?.open(this.#reply, onOpen);
  }
}
