export { defineRouteTool, type DefineRouteToolOptions } from './define-route-tool.js';
export { routeTools, type RouteToolsOptions } from './fastify/route-tools.js';
export { openApiTools, type OpenApiToolsOptions } from './openapi/open-api-tools.js';
export type { RouteToolOptions } from './options.js';
export { mcpCaller } from './transports/in-process.js';
