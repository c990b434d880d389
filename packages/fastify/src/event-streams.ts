import { Readable } from 'node:stream';
import { piecesOf, type EventSink } from '#core';
import { flushHeaders, keepsAlive } from '#node/host';
import fastifySse from '@fastify/sse';
import type {
  FastifyInstance,
  FastifyReply,
  FastifyRequest,
  onSendHookHandler,
  RouteHandlerMethod,
} from 'fastify';

function sendSseHeaders(_request: FastifyRequest, reply: FastifyReply): void {
  reply.sse.keepAlive();
  reply.sse.sendHeaders();
}

function inPieces(reply: FastifyReply, text: string, onProgress: () => void): Readable {
  const bytes = Buffer.from(text);
  reply.header('content-length', bytes.length);
  return Readable.from(piecesOf(bytes, onProgress));
}

/** Opens event streams through `@fastify/sse` and splits long replies, at no cost to the other replies. */
export class EventStreams {
  readonly #opening = new WeakMap<FastifyReply, (sink: EventSink) => void>();
  readonly #large = new WeakMap<FastifyReply, () => void>();
  #beginSse!: RouteHandlerMethod;

  /**
   * The plugin wraps the handler of a route that asks for it. Hooks on either side of the plugin's
   * have it wrap `sendSseHeaders` instead, keep that for when a stream opens, and put the handler back.
   */
  static async register(scope: FastifyInstance): Promise<EventStreams> {
    const streams = new EventStreams();
    let handler: RouteHandlerMethod;
    scope.addHook('onRoute', (route) => {
      handler = route.handler;
      Object.assign(route, { handler: sendSseHeaders, sse: { kind: 'manual', heartbeat: false } });
    });
    await scope.register(fastifySse.default);
    scope.addHook('onRoute', (route) => {
      streams.#beginSse = route.handler;
      // Last, so that hooks which the app's plugins have put on this route see streams too.
      const onSend = [route.onSend ?? [], streams.#onSend].flat();
      Object.assign(route, { handler, onSend, sse: undefined });
    });
    return streams;
  }

  /** Sends the reply without a body, so that the app's `onSend` hooks can add their headers. */
  open(reply: FastifyReply, onOpen: (sink: EventSink) => void): void {
    this.#opening.set(reply, onOpen);
    reply.send();
  }

  /** The app's `onSend` hooks still see the body as text. It is split once they have run. */
  sendInPieces(reply: FastifyReply, onProgress: () => void): void {
    this.#large.set(reply, onProgress);
  }

  /** Runs after the app's hooks, and takes over a reply that is to be a stream. */
  readonly #onSend: onSendHookHandler = (request, reply, payload, done) => {
    const onProgress = this.#large.get(reply);
    if (onProgress && typeof payload === 'string') return done(null, inPieces(reply, payload, onProgress));
    // A hook, such as that of compression, has made the body a stream of its own.
    if (onProgress) reply.raw.on('drain', onProgress);
    const onOpen = this.#opening.get(reply);
    // Another status means that one of the app's hooks has refused the request.
    if (!onOpen || reply.statusCode !== 200) return done(null, payload);
    this.#opening.delete(reply);
    reply.hijack();
    // The plugin sets `Connection: keep-alive`, which HTTP/2 forbids and a client may have declined.
    if (request.raw.httpVersionMajor > 1) {
      reply.raw.writeHead(200, reply.getHeaders() as Record<string, string>);
    } else {
      if (!keepsAlive(request.raw)) reply.header('connection', 'close');
      void this.#beginSse.call(reply.server, request, reply);
      flushHeaders(reply.raw);
    }
    onOpen(reply.raw);
  };
}
