import Fastify from 'fastify';
import { mcpPlugin } from 'mcp-mount/fastify';
import { createBookshop } from './server.js';

const app = Fastify();
await app.register(mcpPlugin, { server: createBookshop('Fastify', process.env.BACKEND_URL!) });
await app.listen({ host: '127.0.0.1', port: Number(process.env.PORT) });

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => void app.close());
