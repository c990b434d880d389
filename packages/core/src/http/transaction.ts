import type { Sink } from '../connection/outbox.js';
import type { RawHeaders } from '../call/headers.js';
import type { Logger } from '../support/logger.js';
import type { RouteParams } from './path-pattern.js';

export interface EventSink extends Sink {
  end(): unknown;
}

/** Why a host could not read a request's body: the status that it would give, and the limit if too large. */
export interface BodyFailure {
  readonly status: number;
  readonly limit?: number | undefined;
}

/** One HTTP request and its response: all that a host hands to core. */
export interface HttpTransaction {
  readonly method: string;
  /** Anything that ends in the request's query. */
  readonly url: string;
  readonly headers: RawHeaders;
  /** The decoded values of the route's `:name` segments. */
  readonly params: RouteParams;
  /**
   * Bytes, text, or what the host's parser made of them. For a route that streams, it is an async iterable of bytes.
   * Core replaces it once a subscription has opened.
   */
  body: unknown;
  /** The framework's own request object. */
  readonly request: unknown;
  /** The host's logger for this request, if it has one. */
  readonly log: Logger | undefined;
  /** In characters. A longer reply goes to `respondInPieces`. */
  readonly longestWholeBody: number;
  /** Whether the whole response has left the process. */
  readonly isSent: boolean;

  /** Reads a header of the response, which the host may have set. */
  getHeader(name: string): number | string | string[] | undefined;
  setHeader(name: string, value: string): void;
  /** Sends the whole response. A body is JSON, unless `type` says otherwise. */
  respond(status: number, body: string | undefined, type?: string): void;
  /** Sends a large JSON body piece by piece, and calls back each time the client is ready for another. */
  respondInPieces(status: number, json: string, onProgress: () => void): void;
  /** Sends the headers set so far, and reads the body as fast as the client takes it. A hang-up cancels it. */
  respondWithStream(status: number, body: ReadableStream<Uint8Array>): void;
  /** Sends a 200 with the headers set so far, and then hands over the body. */
  openStream(onOpen: (sink: EventSink) => void): void;

  /** Calls back once, when the response is finished or its client has gone, even if that is so already. */
  onClose(listener: () => void): void;
  /** Cuts the response off, and drops what is unsent. */
  abort(): void;
  /** Closes the connection after this response, so that the client's next request can reach another replica. */
  retireConnection(): void;
  /**
   * For a refusal that leaves while the body is still arriving. Closing the connection then would reset it,
   * and the client would see a broken pipe instead of the reason.
   */
  discardBody(): void;
}
