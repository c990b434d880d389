import { HttpEndpoint, isAtBareRoot, pathOf, type HostRequest, type MountOptions } from '#core';
import type { FastifyInstance, FastifyPluginAsync, FastifyRequest, RegisterOptions } from 'fastify';
import fastifyPlugin from 'fastify-plugin';
import { drainOnClose } from './drain.js';
import { readRouteOptions, type McpRouteOptions } from './route-options.js';
import { addPublicRoute, asFallback, endpointRoutes, publicRoutes } from './routes.js';
import { enabledLogger } from './transaction.js';

/** The options of `mcpPlugin`. Fastify's own `prefix` and `logLevel` work beside them. */
export type McpPluginOptions = MountOptions<HostRequest<FastifyRequest>> & {
  /** `config`, `constraints` and hooks for the endpoint's routes. Its public routes get the first two. */
  routeOptions?: McpRouteOptions;
};

/** Serves an MCP server as an ordinary route: `app.register(mcpPlugin, { server })`. */
export const mcpPlugin: FastifyPluginAsync<McpPluginOptions> = fastifyPlugin(
  async (app: FastifyInstance, options: McpPluginOptions & RegisterOptions) => {
    const endpoint = new HttpEndpoint(options, {
      name: 'mcpPlugin',
      options: ['routeOptions', 'prefix', 'logLevel', 'logSerializers'],
      log: enabledLogger(app.log),
    });
    const routeOptions = readRouteOptions(options.routeOptions);
    drainOnClose(app, endpoint);
    await endpoint.start();
    app.addHook('onReady', async () => {
      await endpoint.ready();
      // Later plugins have hooks of their own, and `ready` calls back after the last.
      app.ready((error) => {
        if (!error) endpoint.startWork();
      });
    });

    // The routes get a scope of their own, so that their parsers and hooks change nothing in the app.
    const { prefix, logLevel, logSerializers } = options;
    const scoped = { prefix, logLevel, logSerializers };
    await app.register((scope) => endpointRoutes(scope, endpoint, routeOptions), scoped);
    if (endpoint.publicRoutes.length === 0) return;
    await app.register((scope) => publicRoutes(scope, endpoint, routeOptions), scoped);
    if (app.prefix !== '') return;
    const publicPath = endpoint.publicPath ?? pathOf(prefix ?? '') + endpoint.path;
    for (const route of endpoint.publicRoutes) {
      if (route.isWellKnown) addPublicRoute(app, route.path + publicPath, route, routeOptions);
      if (isAtBareRoot(route, publicPath)) addPublicRoute(app, asFallback(route.path), route, routeOptions);
    }
  },
  { name: 'mcp-mount', fastify: '5.x' },
);
