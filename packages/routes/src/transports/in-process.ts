import { IncomingMessage, ServerResponse, type RequestListener } from 'node:http';
import type { Auth, ClientOrigin, Context } from '#core';
import { LocalSocket } from './local-socket.js';
import type { Reply, RouteRequest } from './transport.js';

/** For a client without an address, as on stdio: the dummy address of RFC 7600, which no rule takes for local. */
const UNKNOWN_ADDRESS = '192.0.0.8';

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

/** No parser reads this reply, so its body must not be cut into HTTP's chunks, whatever its headers say. */
function writeHeadUnchunked(
  this: ServerResponse,
  ...args: Parameters<ServerResponse['writeHead']>
): ServerResponse {
  (Object.getPrototypeOf(this) as ServerResponse).writeHead.apply(this, args);
  this.chunkedEncoding = false;
  return this;
}

function incoming(
  socket: LocalSocket,
  { route, path, query, headers, payload }: RouteRequest,
): IncomingMessage {
  const message = new IncomingMessage(socket);
  message.httpVersion = '1.1';
  message.httpVersionMajor = 1;
  message.httpVersionMinor = 1;
  message.method = route.method;
  message.url = path.text + query;
  message.headers = headers;
  for (const name in headers) {
    message.rawHeaders.push(name, headers[name]!);
    message.headersDistinct[name] = [headers[name]!];
  }
  message.complete = true;
  if (payload) message.push(payload.bytes);
  message.push(null);
  return message;
}

/**
 * Hands an app Node's own request and response, as its HTTP server would. Fastify's `inject` would not
 * do: it breaks an Express app for real requests, and cannot abort a request whose body has been read.
 */
export function dispatch(
  listener: RequestListener,
  request: RouteRequest,
  origin: ClientOrigin,
  ctx: Context,
): Promise<Reply> {
  const { signal, auth } = ctx;
  signal.throwIfAborted();
  const { address = UNKNOWN_ADDRESS, isSecure = false } = origin;
  const socket = new LocalSocket(address, isSecure, request.byteLimit);
  const message = incoming(socket, request);
  const response = new ServerResponse(message);
  response.writeHead = writeHeadUnchunked as ServerResponse['writeHead'];
  response.assignSocket(socket);
  if (auth) callers.set(message, auth);

  return new Promise((resolve, reject) => {
    let failure: unknown;
    const abort = (): void => void socket.destroy();
    signal.addEventListener('abort', abort);
    socket.on('error', (error) => (failure = error));
    // A route that writes after its end would otherwise end the process.
    response.on('error', (error) => (failure = error));
    socket.on('timeout', () => {
      const isHandled = message.emit('timeout', socket);
      if (!response.emit('timeout', socket) && !isHandled) abort();
    });
    response.on('finish', () => {
      resolve(socket.reply!);
      // As the server does, so that a request whose body nobody read still ends.
      message.resume();
      process.nextTick(abort);
    });
    socket.on('close', () => {
      signal.removeEventListener('abort', abort);
      if (response.writableEnded && socket.reply && !signal.aborted) return resolve(socket.reply);
      message.destroy(Object.assign(new Error('aborted'), { code: 'ECONNRESET' }));
      if (signal.aborted) reject(signal.reason as Error);
      else if (socket.reply?.isWhole === false) resolve(socket.reply);
      else
        reject(
          new Error(`${request.route.method} ${request.route.path.source} broke off its reply.`, {
            cause: failure,
          }),
        );
    });
    try {
      listener(message, response);
    } catch (error) {
      socket.destroy(error as Error);
    }
  });
}
