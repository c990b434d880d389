import { subscribe } from 'node:diagnostics_channel';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Http2ServerRequest, ServerHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import { Readable } from 'node:stream';

/**
 * A response that shares its connection with others, by pipelining or in HTTP/2. `@hono/node-server` takes
 * its body at once and keeps it, so one connection that is not read could hold hundreds of replies.
 */
export interface QueuedResponse {
  /** Calls back once, when it has left the process or its client has gone, even if that is so already. */
  onGone(listener: () => void): void;
  cutOff(): void;
}

type NodeRequest = IncomingMessage | Http2ServerRequest;

/** The kind of `Request` that was seen last, and the key under which it holds Node's own. */
let known: { readonly prototype: unknown; readonly key: symbol | undefined } | undefined;
/** What to call when the response to a pipelined request has left. Made when the first such request comes. */
let onFinish: WeakMap<object, () => void> | undefined;

/** A `Request` says nothing of its connection, but Hono's keeps Node's request under a symbol of its own. */
function nodeRequestOf(request: Request): NodeRequest | undefined {
  const members = request as unknown as Record<symbol, NodeRequest | undefined>;
  const prototype: unknown = Object.getPrototypeOf(request);
  if (!known || known.prototype !== prototype) {
    const isNodeRequest = (key: symbol): boolean =>
      members[key] instanceof Readable && 'socket' in members[key];
    known = { prototype, key: Object.getOwnPropertySymbols(request).find(isNodeRequest) };
  }
  return known.key && members[known.key];
}

function watchFinishes(): WeakMap<object, () => void> {
  const listeners = new WeakMap<object, () => void>();
  subscribe('http.server.response.finish', (message) =>
    listeners.get((message as { request: object }).request)?.(),
  );
  return listeners;
}

function pipelined(request: IncomingMessage, socket: Socket): QueuedResponse {
  return {
    onGone(listener) {
      if (socket.destroyed) return listener();
      const gone = (): void => {
        socket.off('close', gone);
        onFinish?.delete(request);
        listener();
      };
      socket.setMaxListeners(0).once('close', gone);
      (onFinish ??= watchFinishes()).set(request, gone);
    },
    cutOff: () => void socket.destroy(),
  };
}

function multiplexed(stream: ServerHttp2Stream): QueuedResponse {
  return {
    onGone: (listener) => (stream.destroyed ? listener() : void stream.once('close', listener)),
    cutOff: () => void stream.destroy(new Error('The client had stopped reading this response.')),
  };
}

/** Gives nothing for a request that has its connection to itself, and on a server that is not Hono's for Node. */
export function queuedResponseOf(request: Request): QueuedResponse | undefined {
  const nodeRequest = nodeRequestOf(request);
  if (!nodeRequest) return undefined;
  if ('stream' in nodeRequest) return multiplexed(nodeRequest.stream);
  const socket: (Socket & { _httpMessage?: ServerResponse | null }) | null = nodeRequest.socket;
  const current = socket?._httpMessage;
  return current && current.req !== nodeRequest ? pipelined(nodeRequest, socket) : undefined;
}
