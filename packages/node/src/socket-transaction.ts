import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Http2ServerResponse } from 'node:http2';
import type { Socket } from 'node:net';
import { finished } from 'node:stream';

export type NodeResponse = ServerResponse | Http2ServerResponse;

/** Node says nothing to a response that waits behind another when their connection ends. */
function onPipelinedClose(response: NodeResponse, socket: Socket, listener: () => void): void {
  if (socket.destroyed) return listener();
  let hasClosed = false;
  const close = (): void => {
    socket.off('close', close);
    if (!hasClosed) listener();
    hasClosed = true;
  };
  socket.setMaxListeners(0).once('close', close);
  response.once('close', close);
}

/** The server's timeout for idle sockets would cut a slow call or a quiet stream, which have limits of their own. */
function suspendTimeout(response: ServerResponse): void {
  const { socket } = response;
  if (!socket?.timeout) return;
  const { timeout } = socket;
  socket.setTimeout(0);
  // By then Node has usually set the keep-alive timeout, and it restores the other with the next request.
  response.once('finish', () => socket.timeout || socket.setTimeout(timeout));
}

/** Whether the client of an HTTP/1 request means to use its connection again. */
export function keepsAlive({ httpVersion, headers: { connection = '' } }: IncomingMessage): boolean {
  return httpVersion === '1.0' ? /keep-alive/i.test(connection) : !/close/i.test(connection);
}

/**
 * Sends a stream's headers, in one packet with whatever else is written in this tick. Node keeps their text for as
 * long as the response lasts, and unless it is written by itself V8 keeps it in dozens of pieces.
 */
export function flushHeaders(response: ServerResponse): void {
  response.cork();
  response.flushHeaders();
  process.nextTick(() => response.uncork());
}

/** An injected request has a stand-in for a socket, with nothing to close. */
function hangUp({ socket }: IncomingMessage): void {
  socket.destroySoon?.();
}

/** The part of an `HttpTransaction` that concerns the connection, in HTTP/1 and HTTP/2. */
export abstract class SocketTransaction {
  protected abstract readonly response: NodeResponse;
  abstract setHeader(name: string, value: string): void;

  get longestWholeBody(): number {
    return 256 * 1024;
  }

  get isSent(): boolean {
    return this.response.writableFinished;
  }

  onClose(listener: () => void): void {
    const { response } = this;
    const isHttp2 = 'stream' in response;
    if (!isHttp2 && !response.headersSent) suspendTimeout(response);
    if ((isHttp2 ? response.stream : response).destroyed) listener();
    else if (isHttp2 || response.socket) response.on('close', listener);
    else onPipelinedClose(response, response.req.socket, listener);
  }

  abort(): void {
    const { response } = this;
    response.destroy();
    // A response that waits behind another would be destroyed only when its turn came.
    if (!('stream' in response) && !response.socket && !response.writableFinished)
      response.req.socket.destroy?.();
  }

  retireConnection(): void {
    const { response } = this;
    if ('stream' in response) response.stream.session?.close();
    else if (!response.headersSent) this.setHeader('connection', 'close');
    else response.once('finish', () => hangUp(response.req));
  }

  discardBody(): void {
    const { response } = this;
    response.req.resume();
    if ('stream' in response || response.req.complete) return;
    const { req } = response;
    this.setHeader('connection', 'keep-alive');
    if (!keepsAlive(req)) response.once('finish', () => finished(req, () => hangUp(req)));
  }
}
