import type { IncomingMessage, ServerResponse } from 'node:http';
import { HttpEndpoint, pathOf, RouteTable, type HostRequest, type MountOptions } from '#core';
import { serveRoute } from './serve.js';

/** The options of `nodeHandler`. */
export type NodeHandlerOptions = MountOptions<HostRequest<IncomingMessage>>;

/** A request listener that serves an MCP server, and answers any other path with 404. */
export interface NodeHandler {
  (request: IncomingMessage, response: ServerResponse): void;
  /** Drains this mount. Call it beside `httpServer.close()`, which open streams would hold for ever. */
  close(): Promise<void>;
}

/** Serves an MCP server with no framework: `http.createServer(nodeHandler({ server }))`. */
export function nodeHandler(options: NodeHandlerOptions): NodeHandler {
  const endpoint = new HttpEndpoint(options, { name: 'nodeHandler' });
  const routes = new RouteTable(endpoint);
  void endpoint.startInBackground();

  function handler(request: IncomingMessage, response: ServerResponse): void {
    const match = routes.find(request.method!, pathOf(request.url!));
    if (!match)
      return void response.writeHead(404, { 'content-type': 'text/plain' }).end(routes.notFoundText);
    serveRoute(match.route, match.params, request, response);
  }
  return Object.assign(handler, { close: () => endpoint.close() });
}
