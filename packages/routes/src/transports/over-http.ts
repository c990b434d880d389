import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { omit, quote, ToolError } from '#core';
import { isJsonType } from '../media-types.js';
import { SAFE_METHODS, sinkFor, type RouteReply, type RouteRequest, type Transport } from './transport.js';

const MOST_REDIRECTS = 5;
const PAGE_TYPE = /^text\/html/i;

/** One request of a chain of redirects. */
interface Hop {
  readonly method: string;
  readonly target: string;
  readonly headers: Record<string, string>;
  readonly payload: RouteRequest['payload'];
}

/** Sends requests to one origin. Not `fetch`, whose OpenTelemetry instrumentation adds a second `traceparent`. */
class Origin {
  readonly #base: URL;
  readonly #client: typeof http | typeof https;
  readonly #sockets = new WeakSet<Socket>();

  constructor(base: URL) {
    this.#base = base;
    this.#client = base.protocol === 'https:' ? https : http;
  }

  /**
   * An API may close a kept connection just as a request goes out on it. Nothing tells whether that request ran,
   * so only one that changes nothing is sent again.
   */
  send(
    hop: Hop,
    signal: AbortSignal,
    mayRetry = SAFE_METHODS.includes(hop.method),
  ): Promise<IncomingMessage> {
    const { method, target, headers, payload } = hop;
    return new Promise((resolve, reject) => {
      const request = this.#client.request(
        this.#base,
        { method, path: target, headers, signal },
        (response) => {
          mayRetry = false;
          resolve(response);
        },
      );
      request.on('socket', (socket) => this.#sockets.add(socket));
      request.on('error', (error: NodeJS.ErrnoException) => {
        const wasClosed = request.reusedSocket && (error.code === 'ECONNRESET' || error.code === 'EPIPE');
        if (!mayRetry || !wasClosed) return reject(error);
        this.#closeIdleSockets();
        resolve(this.send(hop, signal, false));
      });
      if (payload && 'chunks' in payload) pipeline(payload.chunks, request).catch(reject);
      else request.end(payload?.bytes);
    });
  }

  /** An API that has restarted has closed them all. */
  #closeIdleSockets(): void {
    for (const socket of Object.values(this.#client.globalAgent.freeSockets).flat()) {
      if (socket && this.#sockets.has(socket)) socket.destroy();
    }
  }
}

async function read(response: IncomingMessage, request: RouteRequest): Promise<RouteReply> {
  const status = response.statusCode!;
  const header = (name: string): string | undefined => response.headers[name]?.toString();
  const body = request.bodies.open(header('content-type'));
  const sink = sinkFor(request, status, header);
  if (sink) await pipeline(response, sink, { end: false });
  else {
    for await (const chunk of response) {
      body.add(chunk as Buffer);
      if (body.isTooLong) break;
    }
  }
  return { status, header, body: body.bytes, isWhole: body.isWhole };
}

/** The request that a reply redirects to, if that stays on the same origin. */
function nextHop(base: URL, hop: Hop, reply: RouteReply): Hop | undefined {
  // After a 301 or a 302, a write may never have reached its handler, as when a log-in page comes first.
  const followed = SAFE_METHODS.includes(hop.method) ? [301, 302, 303, 307, 308] : [303, 307, 308];
  const location = followed.includes(reply.status) ? reply.header('location') : undefined;
  const from = base.origin + hop.target;
  if (location === undefined || !URL.canParse(location, from)) return undefined;
  const { origin, pathname, search } = new URL(location, from);
  if (origin !== base.origin) return undefined;
  const target = pathname + search;
  const canResend = !(hop.payload && 'chunks' in hop.payload);
  if (reply.status !== 303 || hop.method === 'HEAD') return canResend ? { ...hop, target } : undefined;
  const headers = omit(hop.headers, [
    'content-type',
    'content-length',
    'transfer-encoding',
  ]) as Hop['headers'];
  return { method: 'GET', target, headers, payload: undefined };
}

/** Proxies and many frameworks decode `%2F` before they route, so a slash is sent only where the document allows it. */
function refuseSlashes({ route, path }: RouteRequest): void {
  for (const [{ name }, value] of path.values) {
    if (!/[/\\]/.test(value)) continue;
    const isAllowed = route.parameters.some(
      (each) => each.place === 'path' && each.name === name && each.style.allowReserved,
    );
    if (!isAllowed)
      throw new ToolError(`${quote(name)} is one segment of a URL's path, so it cannot hold a slash.`);
  }
}

/** Calls an API's operations over the network. */
export function httpTransport(owner: string, baseUrl: string | URL): Transport {
  const base = URL.canParse(String(baseUrl)) ? new URL(baseUrl) : undefined;
  if (!base || !/^https?:$/.test(base.protocol) || base.search !== '') {
    throw new TypeError(
      `${owner}: baseUrl must be an http or https URL without a query, as in https://api.example/v1.`,
    );
  }
  const origin = new Origin(base);
  const prefix = base.pathname.replace(/\/+$/, '');

  const follow = async (
    request: RouteRequest,
    hop: Hop,
    signal: AbortSignal,
    redirects = 0,
  ): Promise<RouteReply> => {
    const reply = await read(await origin.send(hop, signal), request);
    const next = redirects < MOST_REDIRECTS && nextHop(base, hop, reply);
    if (!next) return reply;
    const last = await follow(request, next, signal, redirects + 1);
    // A redirect leads a write to its result, or else to a log-in page, which must not pass for a success.
    const type = last.header('content-type') ?? '';
    if (next.method !== hop.method) return last.status < 300 && isJsonType(type) ? last : reply;
    return !SAFE_METHODS.includes(hop.method) && PAGE_TYPE.test(type) ? reply : last;
  };

  return async (request, { signal }) => {
    const { route, path, query, headers, payload } = request;
    refuseSlashes(request);
    const target = prefix + path.text + query;
    try {
      return await follow(request, { method: route.method, target, headers, payload }, signal);
    } catch (error) {
      // A reply that the signal cuts off fails as a reset connection, which would be logged as a fault.
      signal.throwIfAborted();
      throw error;
    }
  };
}
