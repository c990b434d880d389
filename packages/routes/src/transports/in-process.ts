import { createServer, validateHeaderValue, type RequestListener } from 'node:http';
import { frameOf, type Auth, type ClientOrigin, type Context } from '#core';
import { LocalSocket } from './local-socket.js';
import { ReplyReader } from './reply-reader.js';
import type { RouteReply, RouteRequest } from './transport.js';

/** For a client without an address, as on stdio: the dummy address of RFC 7600, which no rule takes for local. */
const UNKNOWN_ADDRESS = '192.0.0.8';
/** For a client that named none. It is not `localhost`, which an app may trust. */
const UNKNOWN_HOST = 'mcp.invalid';
/** Room for the longest URL that a tool sends, and for its headers. */
const LONGEST_HEAD = 128 * 1024;

/** By the identity of a request made here, which nothing that arrives over a network can have. */
const callers = new WeakMap<object, Auth>();

/**
 * The caller of the tool behind an in-process request, or `null` for any other request and for an
 * anonymous caller. It takes the request of Fastify, Express or Node.
 */
export function mcpCaller(request: object): Auth | null {
  return (
    callers.get(request) ?? callers.get((request as { raw?: object } | undefined)?.raw as object) ?? null
  );
}

/** It never listens. Each call hands it a socket, and gets the request back as an event of that socket. */
const server = createServer({ maxHeaderSize: LONGEST_HEAD, keepAliveTimeout: 0 }, (request, response) =>
  request.socket.emit('request', request, response),
);

function headOf({ route, path, query, headers }: RouteRequest): string {
  let head = `${route.method} ${path.text}${query} HTTP/1.1\r\n`;
  for (const name in headers) head += `${name}: ${headers[name]}\r\n`;
  return `${head}\r\n`;
}

/**
 * Sends a request through Node's own HTTP server, so that an app cannot tell it from one of the network, and waits
 * until the route has finished. Fastify's `inject` would not do: it breaks an Express app for real requests, and
 * cannot abort a request whose body has been read.
 */
export function dispatch(
  listener: RequestListener,
  request: RouteRequest,
  { address = UNKNOWN_ADDRESS, host = UNKNOWN_HOST, isSecure = false }: ClientOrigin,
  ctx: Context,
): Promise<RouteReply> {
  const { auth } = ctx;
  const frame = frameOf(ctx);
  const { route, headers, payload } = request;
  validateHeaderValue('host', (headers.host ??= host));
  const reader = new ReplyReader(request);
  const socket = new LocalSocket(address, isSecure, (bytes) => {
    reader.add(bytes);
    if (reader.isTooLong) hangUp();
    return reader.sink;
  });
  const hangUp = (): void => void socket.destroy();
  const stopListening = frame.onAbort(hangUp);

  const serve: RequestListener = (message, response) => {
    if (auth) callers.set(message, auth);
    // A route that writes after its end would otherwise end the process.
    response.on('error', () => {}).on('close', hangUp);
    try {
      listener(message, response);
    } catch (error) {
      socket.destroy(error as Error);
    }
  };
  server.emit('connection', socket.on('request', serve));
  const head = Buffer.from(headOf(request), 'latin1');
  if (payload && 'chunks' in payload) socket.sendChunked(head, payload.chunks);
  else socket.push(payload ? Buffer.concat([head, payload.bytes]) : head);

  return new Promise((resolve, reject) => {
    socket.on('close', () => {
      stopListening();
      const { reply } = reader;
      if (frame.abortReason) reject(frame.abortReason);
      else if (reply) resolve(reply);
      else
        reject(
          new Error(`${route.method} ${route.path.source} broke off its reply.`, { cause: socket.errored }),
        );
    });
  });
}
