import { HttpEndpoint, type HostRequest, type MountOptions } from '#core';
import type { FastifyInstance, FastifyPluginAsync, FastifyRequest, RegisterOptions } from 'fastify';
import fastifyPlugin from 'fastify-plugin';
import { drainOnClose } from './drain.js';
import { endpointRoutes, metadataRoute } from './routes.js';
import { enabledLogger } from './transaction.js';

/** The options of `mcpPlugin`. Fastify's own `prefix` and `logLevel` work beside them. */
export type McpPluginOptions = MountOptions<HostRequest<FastifyRequest>>;

/** Serves an MCP server as an ordinary route: `app.register(mcpPlugin, { server })`. */
export const mcpPlugin: FastifyPluginAsync<McpPluginOptions> = fastifyPlugin(
  async (app: FastifyInstance, options: McpPluginOptions & RegisterOptions) => {
    const endpoint = new HttpEndpoint(options, {
      name: 'mcpPlugin',
      options: ['prefix', 'logLevel', 'logSerializers'],
      log: enabledLogger(app.log),
    });
    drainOnClose(app, endpoint);
    await endpoint.start();

    // The routes get a scope of their own, so that their parsers and hooks change nothing in the app.
    const { prefix, logLevel, logSerializers } = options;
    await app.register((scope) => endpointRoutes(scope, endpoint), { prefix, logLevel, logSerializers });
    if (endpoint.metadata && app.prefix === '') metadataRoute(app, endpoint.metadata.rootPath, endpoint);
  },
  { name: 'mcp-mount', fastify: '5.x' },
);
