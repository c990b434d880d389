import { McpServer } from 'mcp-mount';
import { mcpPlugin } from 'mcp-mount/fastify';

/** Loaded by @fastify/autoload, which gives every plugin the same options. */
export default async function mcp(app, { publicUrl }) {
  const server = new McpServer({ name: 'Shop' }).tool('whoami', {}, (_args, ctx) => ctx.auth.subject);
  await app.register(mcpPlugin, {
    server,
    publicUrl,
    auth: { verify: (token) => ({ subject: token }), authorizationServers: ['https://id.example'] },
    routeOptions: { config: { rateLimit: { max: 2, timeWindow: '1 hour' } } },
  });
}
