import {
  HttpEndpoint,
  NO_PARAMS,
  pathOf,
  RouteTable,
  type HostRequest,
  type MountOptions,
  type RouteMatch,
  type RouteParams,
} from '#core';
import { bodyFailure, NodeTransaction, serveRoute } from '#node/host';
import type { ErrorRequestHandler, Request, RequestHandler } from 'express';

/** The options of `mcpMiddleware`. */
export type McpMiddlewareOptions = MountOptions<HostRequest<Request>>;

/** The handlers that serve an MCP server, as one argument for `app.use` or `router.use`. */
export interface McpMiddleware extends Array<RequestHandler | ErrorRequestHandler> {
  /** Drains this mount. Call it beside `httpServer.close()`, which open streams would hold for ever. */
  close(): Promise<void>;
}

/** Adds the parameters of our own path to those of the mount point, where `identify` can read them too. */
function paramsOf(req: Request, { params }: RouteMatch): RouteParams {
  if (params !== NO_PARAMS) req.params = { ...req.params, ...params } as Request['params'];
  return (req.params as RouteParams | undefined) ?? NO_PARAMS;
}

/** Serves an MCP server in an Express 4 or 5 app: `app.use(mcpMiddleware({ server }))`. */
export function mcpMiddleware(options: McpMiddlewareOptions): McpMiddleware {
  const endpoint = new HttpEndpoint(options, { name: 'mcpMiddleware' });
  const routes = new RouteTable(endpoint);
  void endpoint.startInBackground();

  const find = ({ method, url, originalUrl }: Request): RouteMatch | undefined =>
    routes.find(method, pathOf(url), pathOf(originalUrl ?? url));

  const serve: RequestHandler = (req, res, next) => {
    const match = find(req);
    if (!match) return next();
    serveRoute(match.route, paramsOf(req, match), req, res);
  };

  // A body parser that the app mounted first would otherwise answer bad JSON with an HTML page.
  const refuseBody: ErrorRequestHandler = (error, req, res, next) => {
    const failure = bodyFailure(error);
    const match = failure && find(req);
    if (match) match.route.handle(new NodeTransaction(req, res, paramsOf(req, match), undefined), failure);
    else next(error);
  };

  return Object.assign([serve, refuseBody], { close: () => endpoint.close() });
}
