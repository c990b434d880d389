import type { EventEmitter } from 'node:events';
import type { Http2Session } from 'node:http2';
import type { Socket } from 'node:net';
import type { FastifyInstance } from 'fastify';

const SWEEP_MS = 50;

/** What these events of the server have given, until it closes. */
function track<Item extends EventEmitter>({ server }: FastifyInstance, ...events: string[]): Set<Item> {
  const open = new Set<Item>();
  function forget(this: Item): void {
    open.delete(this);
  }
  for (const event of events) server.on(event, (item: Item) => open.add(item.on('close', forget)));
  return open;
}

/**
 * Node's `close()` ends connections that are idle between requests. It waits for one that has sent nothing
 * yet, such as the spare that `fetch` opens after an abort, and before Node 24 for an idle one of HTTP/2.
 */
export function endIdleConnectionsOnClose(app: FastifyInstance): void {
  // A TLS socket counts only what is read after its handshake.
  const sockets = track<Socket>(app, 'connection', 'secureConnection');
  const sessions = track<Http2Session>(app, 'session');
  function sweep(): void {
    for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
    // This lets a session's open requests finish.
    for (const session of sessions) session.close();
  }

  // More can arrive until the app's own `preClose` hooks have run, so once is not enough.
  let sweeps: NodeJS.Timeout | undefined;
  app.addHook('preClose', async () => void (sweeps = setInterval(sweep, SWEEP_MS).unref()));
  app.addHook('onClose', async () => clearInterval(sweeps));
}
