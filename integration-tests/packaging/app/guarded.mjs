// A Fastify app with a global auth hook, a rate limit for single routes, and autoloaded plugins.
import { join } from 'node:path';
import autoload from '@fastify/autoload';
import rateLimit from '@fastify/rate-limit';
import Fastify from 'fastify';

const app = Fastify();
await app.register(rateLimit, { global: false });
app.addHook('onRequest', async (request, reply) => {
  if (request.routeOptions.config.mcpPublic) return;
  if (!request.headers.authorization) await reply.code(401).send('Log in first.');
});
const options = { publicUrl: process.argv[2], database: 'for another plugin' };
await app.register(autoload, { dir: join(import.meta.dirname, 'plugins'), options });
console.log(`Listening at ${await app.listen({ port: 0, host: '127.0.0.1' })}/mcp`);
