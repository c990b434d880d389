import { HttpEndpoint, pathOf, RouteTable, type HostRequest, type MountOptions } from '#core';
import { FetchTransaction } from './transaction.js';

/** The options of `fetchHandler`. */
export type FetchHandlerOptions = MountOptions<HostRequest<Request>>;

/** A fetch handler that serves an MCP server, and answers any other path with 404. */
export interface FetchHandler {
  (request: Request): Promise<Response>;
  /** Drains this mount. Await it before you stop the HTTP server, which open streams would hold for ever. */
  close(): Promise<void>;
}

/** Serves an MCP server where a `Request` comes in and a `Response` goes out, as on Hono, Bun and Deno. */
export function fetchHandler(options: FetchHandlerOptions): FetchHandler {
  const endpoint = new HttpEndpoint(options, { name: 'fetchHandler' });
  const routes = new RouteTable(endpoint);
  void endpoint.startInBackground();

  function handler(request: Request): Promise<Response> {
    return new Promise((resolve) => {
      const { method, url } = request;
      // A request's URL is absolute and normalised, so its path begins at the first slash after the scheme.
      const match = routes.find(method, pathOf(url.slice(url.indexOf('/', 'https://'.length))));
      if (match) void new FetchTransaction(request, match.params, resolve).serve(match.route);
      else resolve(new Response(routes.notFoundText, { status: 404 }));
    });
  }
  return Object.assign(handler, { close: () => endpoint.close() });
}
