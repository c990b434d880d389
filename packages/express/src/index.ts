import { HttpEndpoint, type HostRequest, type MountOptions } from '#core';
import type { Request, RequestHandler } from 'express';
import { bodyFailure, readBody } from './body.js';
import { withErrorHandler } from './error-handler.js';
import { ExpressTransaction } from './transaction.js';

/** The options of `mcpMiddleware`. */
export type McpMiddlewareOptions = MountOptions<HostRequest<Request>>;

/** Express middleware that serves an MCP server. */
export interface McpMiddleware extends RequestHandler {
  /** Drains this mount. Call it beside `httpServer.close()`, which open streams would hold for ever. */
  close(): Promise<void>;
}

/** The path of a URL, without a trailing slash. */
function pathOf(url: string): string {
  const query = url.indexOf('?');
  const path = query === -1 ? url : url.slice(0, query);
  return path.endsWith('/') ? path.slice(0, -1) : path;
}

/** Serves an MCP server in an Express 4 or 5 app: `app.use(mcpMiddleware({ server }))`. */
export function mcpMiddleware(options: McpMiddlewareOptions): McpMiddleware {
  const endpoint = new HttpEndpoint(options, { name: 'mcpMiddleware' });
  const { path, metadata, bodyLimit } = endpoint;
  void endpoint.startInBackground();

  const asksForMetadata = ({ method, url, originalUrl }: Request): boolean =>
    ['GET', 'HEAD', 'OPTIONS'].includes(method) &&
    (pathOf(url) === path + metadata?.subPath || pathOf(originalUrl) === metadata?.rootPath);

  const middleware: RequestHandler = (req, res, next) => {
    if (pathOf(req.url) === path) {
      readBody(req, bodyLimit, (error, body) =>
        endpoint.handle(
          new ExpressTransaction(req, res, body),
          error && (bodyFailure(error) ?? { status: 400 }),
        ),
      );
    } else if (metadata && asksForMetadata(req)) {
      metadata.serve(new ExpressTransaction(req, res, undefined));
    } else {
      next();
    }
  };

  // A body parser that the app mounted first would otherwise answer bad JSON with an HTML page.
  withErrorHandler(middleware, (error, req, res, next) => {
    const failure = pathOf(req.url) === path ? bodyFailure(error) : undefined;
    if (failure) endpoint.handle(new ExpressTransaction(req, res, undefined), failure);
    else next(error);
  });

  return Object.assign(middleware, { close: () => endpoint.close() });
}
