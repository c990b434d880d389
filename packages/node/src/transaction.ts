import type { IncomingMessage, ServerResponse } from 'node:http';
import { pipeline, Readable } from 'node:stream';
import {
  JSON_REPLY_TYPE,
  piecesOf,
  type EventSink,
  type HttpTransaction,
  type Logger,
  type RouteParams,
} from '#core';
import { flushHeaders, SocketTransaction } from './socket-transaction.js';

/** Uses only what Node's own request and response have, so that it also serves every version of Express. */
export class NodeTransaction extends SocketTransaction implements HttpTransaction {
  readonly request: IncomingMessage;
  readonly method: string;
  readonly headers: IncomingMessage['headers'];
  readonly params: RouteParams;
  body: unknown;
  protected readonly response: ServerResponse;

  constructor(request: IncomingMessage, response: ServerResponse, params: RouteParams, body: unknown) {
    super();
    this.request = request;
    this.method = request.method!;
    this.headers = request.headers;
    this.params = params;
    this.body = body;
    this.response = response;
  }

  get url(): string {
    return this.request.url!;
  }

  /** Where `pino-http` puts the request's logger. */
  get log(): Logger | undefined {
    const { log } = this.request as { log?: Logger };
    return typeof log?.isLevelEnabled === 'function' ? log : undefined;
  }

  getHeader(name: string): number | string | string[] | undefined {
    return this.response.getHeader(name);
  }

  setHeader(name: string, value: string): void {
    if (this.response.headersSent) return;
    if (name === 'set-cookie') this.response.appendHeader(name, value);
    else this.response.setHeader(name, value);
  }

  respond(status: number, body: string | undefined, type = JSON_REPLY_TYPE): void {
    // The app's own middleware, such as a timeout, may have answered first.
    if (this.response.headersSent) return;
    this.response.statusCode = status;
    if (body !== undefined) this.#describeBody(type, Buffer.byteLength(body));
    this.response.end(body);
  }

  respondInPieces(status: number, json: string, onProgress: () => void): void {
    if (this.response.headersSent) return;
    const bytes = Buffer.from(json);
    this.#describeBody(JSON_REPLY_TYPE, bytes.length);
    Readable.from(piecesOf(bytes, onProgress)).pipe(this.response.writeHead(status));
  }

  respondWithStream(status: number, body: ReadableStream<Uint8Array>): void {
    pipeline(Readable.fromWeb(body), this.response.writeHead(status), () => {});
  }

  openStream(onOpen: (sink: EventSink) => void): void {
    if (this.response.headersSent) return;
    flushHeaders(this.response.writeHead(200));
    onOpen(this.response);
  }

  #describeBody(type: string, length: number): void {
    this.response.setHeader('content-type', type);
    this.response.setHeader('content-length', length);
  }
}
