import { mcpPlugin } from 'mcp-mount/fastify';

export default async function mcpRoutes(app, options) {
  await app.register(mcpPlugin, { server: options.mcp });
}
