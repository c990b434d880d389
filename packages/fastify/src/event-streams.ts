import { Readable } from 'node:stream';
import { piecesOf, type EventSink } from '#core';
import { flushHeaders, keepsAlive } from '#node/host';
import type { FastifyReply, onSendHookHandler } from 'fastify';

/** `reply.sse` is there on the routes that use `@fastify/sse`. */
function sendHeaders(reply: FastifyReply): void {
  const { raw, request, sse } = reply;
  const isHttp2 = request.raw.httpVersionMajor > 1;
  // The plugin sets `Connection: keep-alive`, which HTTP/2 forbids and a client may have declined.
  if (sse && !isHttp2 && keepsAlive(request.raw)) {
    sse.keepAlive();
    sse.sendHeaders();
  } else {
    raw.writeHead(200, reply.getHeaders() as Record<string, string>);
  }
  if (!isHttp2) flushHeaders(raw);
}

function inPieces(reply: FastifyReply, text: string, onProgress: () => void): Readable {
  const bytes = Buffer.from(text);
  reply.header('content-length', bytes.length);
  return Readable.from(piecesOf(bytes, onProgress));
}

/** Opens event streams and splits long replies, once the app's hooks have seen them. */
export class EventStreams {
  readonly #opening = new WeakMap<FastifyReply, (sink: EventSink) => void>();
  readonly #large = new WeakMap<FastifyReply, () => void>();

  /** Sends the reply without a body, so that the app's `onSend` hooks can add their headers. */
  open(reply: FastifyReply, onOpen: (sink: EventSink) => void): void {
    this.#opening.set(reply, onOpen);
    reply.send();
  }

  /** The app's `onSend` hooks still see the body as text. It is split once they have run. */
  sendInPieces(reply: FastifyReply, onProgress: () => void): void {
    this.#large.set(reply, onProgress);
  }

  /** Must run after the app's hooks. It takes over a reply that is to be a stream. */
  readonly onSend: onSendHookHandler = (_request, reply, payload, done) => {
    const onProgress = this.#large.get(reply);
    if (onProgress && typeof payload === 'string') return done(null, inPieces(reply, payload, onProgress));
    // A hook, such as that of compression, has made the body a stream of its own.
    if (onProgress) reply.raw.on('drain', onProgress);
    const onOpen = this.#opening.get(reply);
    // Another status means that one of the app's hooks has refused the request.
    if (!onOpen || reply.statusCode !== 200) return done(null, payload);
    this.#opening.delete(reply);
    reply.hijack();
    sendHeaders(reply);
    onOpen(reply.raw);
  };
}
