import {
  JSON_REPLY_TYPE,
  piecesOf,
  type BodyFailure,
  type EventSink,
  type HttpRoute,
  type HttpTransaction,
  type RawHeaders,
  type RouteParams,
} from '#core';
import { BodyStream } from './body-stream.js';
import { rawHeaders } from './headers.js';

/** The status that nginx logs for a client that left before its answer. */
const CLIENT_CLOSED = 499;

/** Gives the bytes of a body of unknown length, or `undefined` once they pass the limit. */
async function readUpTo(body: ReadableStream<Uint8Array>, limit: number): Promise<Uint8Array | undefined> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of body.values({ preventCancel: true })) {
    if ((length += chunk.length) > limit) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export class FetchTransaction implements HttpTransaction {
  readonly request: Request;
  readonly method: string;
  readonly headers: RawHeaders;
  readonly params: RouteParams;
  readonly log = undefined;
  body: Uint8Array | ReadableStream<Uint8Array> | undefined;
  /** A small body counts as sent once the server has it. */
  isSent = false;
  readonly #resolve: (response: Response) => void;
  readonly #responseHeaders: Record<string, string> = {};
  #stream: BodyStream | undefined;
  #hasResponse = false;
  #onClose: (() => void) | undefined;
  /** Settles when a body that was refused has all arrived. */
  #discarded: Promise<void> | undefined;

  constructor(request: Request, params: RouteParams, resolve: (response: Response) => void) {
    this.request = request;
    this.method = request.method;
    this.headers = rawHeaders(request);
    this.params = params;
    this.#resolve = resolve;
  }

  /** Lower than on Node, because the server says nothing of such a body once it has it, so the budget cannot count it. */
  get longestWholeBody(): number {
    return 64 * 1024;
  }

  get url(): string {
    return this.request.url;
  }

  /** Reads the body, and hands the request to its route. Never rejects. */
  async serve(route: HttpRoute): Promise<void> {
    const { request } = this;
    if (this.method !== 'POST') return route.handle(this);
    if (request.bodyUsed) return route.handle(this, { status: 500 });
    if (route.streams) {
      this.body = request.body ?? undefined;
      return route.handle(this);
    }
    let bytes: Uint8Array | undefined;
    let failure: BodyFailure | undefined;
    try {
      const declared = Number(this.headers['content-length']);
      if (declared <= route.bodyLimit) bytes = new Uint8Array(await request.arrayBuffer());
      else if (!declared)
        bytes = request.body ? await readUpTo(request.body, route.bodyLimit) : new Uint8Array();
      if (!bytes || bytes.length > route.bodyLimit) failure = { status: 413 };
    } catch {
      failure = { status: 400 };
    }
    this.body = bytes;
    route.handle(this, failure);
  }

  getHeader(name: string): string | undefined {
    return this.#responseHeaders[name];
  }

  setHeader(name: string, value: string): void {
    this.#responseHeaders[name] = value;
  }

  respond(status: number, body: string | undefined, type = JSON_REPLY_TYPE): void {
    if (body !== undefined) this.setHeader('content-type', type);
    this.#send(status, body && this.#discarded ? this.#endingLate(body) : (body ?? null));
    this.#close();
  }

  respondInPieces(status: number, json: string, onProgress: () => void): void {
    const bytes = Buffer.from(json);
    this.setHeader('content-type', JSON_REPLY_TYPE);
    this.setHeader('content-length', String(bytes.length));
    this.#open(status).writeAll(piecesOf(bytes, onProgress));
  }

  respondWithStream(status: number, body: ReadableStream<Uint8Array>): void {
    this.#send(status, body);
  }

  openStream(onOpen: (sink: EventSink) => void): void {
    onOpen(this.#open(200));
  }

  onClose(listener: () => void): void {
    if (this.isSent) return listener();
    this.#onClose = listener;
    const { signal } = this.request;
    if (signal.aborted) this.handleEvent();
    else signal.addEventListener('abort', this);
  }

  /** Hears that the client has gone. The server may still wait for a response. */
  handleEvent(): void {
    if (this.#stream) this.#stream.leave();
    else if (!this.#hasResponse) this.#send(CLIENT_CLOSED, null);
    this.#close();
  }

  abort(): void {
    if (this.#stream) this.#stream.abort();
    // Not 503, which tells a proxy that no handler has run.
    else this.respond(500, undefined);
  }

  retireConnection(): void {
    this.setHeader('connection', 'close');
  }

  discardBody(): void {
    const { body } = this.request;
    if (body && !body.locked) this.#discarded = body.pipeTo(new WritableStream()).catch(() => {});
  }

  /** Sends the text at once, but ends only after the request's body, since the server may then close the connection. */
  #endingLate(text: string): ReadableStream<Uint8Array> {
    const bytes = Buffer.from(text);
    this.setHeader('content-length', String(bytes.length));
    return new ReadableStream({
      start: (controller) => controller.enqueue(bytes),
      pull: (controller) => this.#discarded?.then(() => controller.close()),
    });
  }

  #open(status: number): BodyStream {
    const stream = (this.#stream = new BodyStream(() => this.#close()));
    this.#send(status, stream.readable);
    return stream;
  }

  #send(status: number, body: string | ReadableStream<Uint8Array> | null): void {
    this.#hasResponse = true;
    this.#resolve(new Response(body, { status, headers: this.#responseHeaders }));
  }

  #close(): void {
    const listener = this.#onClose;
    this.isSent = true;
    if (!listener) return;
    this.#onClose = undefined;
    this.request.signal.removeEventListener('abort', this);
    listener();
  }
}
