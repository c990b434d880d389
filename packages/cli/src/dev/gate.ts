import { createServer as createHttpServer } from 'node:http';
import { createServer, type Server, type Socket } from 'node:net';
import { ErrorCode } from '#core';

type Take = (socket: Socket) => void;

/** Keeps the port through restarts, so that a client waits for the next server and is not turned away. */
export class Gate {
  readonly listener: Server = createServer({ pauseOnConnect: true }, (socket) => this.#admit(socket));
  readonly #waiting: Socket[] = [];
  #take: Take | undefined;

  hold(): void {
    this.#take = undefined;
  }

  passTo(take: Take): void {
    this.#take = take;
    for (const socket of this.#waiting.splice(0)) take(socket);
  }

  /** Answers in place of a server that is broken. The reason is not sent, since no guard runs here. */
  refuse(): void {
    const error = {
      code: ErrorCode.InternalError,
      message: 'The server is down. mcp-mount dev has printed why.',
    };
    const standIn = createHttpServer((_request, response) => {
      response.writeHead(503, { 'content-type': 'application/json', connection: 'close' });
      response.end(JSON.stringify({ jsonrpc: '2.0', error }));
    });
    this.passTo((socket) => standIn.emit('connection', socket.resume()));
  }

  #admit(socket: Socket): void {
    socket.on('error', () => socket.destroy());
    if (this.#take) this.#take(socket);
    else this.#waiting.push(socket);
  }
}
