import { once } from 'node:events';
import { Cluster, Redis } from 'ioredis';
import { redisBackend, redisTasks } from 'mcp-mount/redis';
import { createShop } from './shop.js';

const { framework, port, url, sentinel, seeds, tasks, byHeader, ...options } = JSON.parse(process.argv[2]);
const lazily = { lazyConnect: true };
const client = sentinel ? new Redis({ ...sentinel, ...lazily }) : seeds && new Cluster(seeds, lazily);
const report = (line) => console.log(line);
const logLine = (_fields, message) => report(message);
const logger = { debug() {}, info: logLine, warn: logLine, error: (fields) => console.log(fields.err) };
if (url || client) options.backend = redisBackend({ url, client });
if (tasks) options.tasks = redisTasks({ url, client, ...tasks });
const server = createShop({ ...options, logger, report });

const auth = byHeader ? { identify: ({ headers }) => ({ subject: headers['x-user'] }) } : undefined;

// Nothing calls `process.exit`: a replica that leaves a connection to Redis open never ends.
if (framework === 'fastify') {
  const { default: Fastify } = await import('fastify');
  const { mcpPlugin } = await import('mcp-mount/fastify');
  const app = Fastify();
  await app.register(mcpPlugin, { server, auth });
  await app.listen({ host: '127.0.0.1', port });
  process.once('SIGTERM', () => void app.close());
} else {
  const { default: express } = await import('express');
  const { mcpMiddleware } = await import('mcp-mount/express');
  const mcp = mcpMiddleware({ server, auth });
  await server.start();
  const httpServer = express().use(mcp).listen(port, '127.0.0.1');
  await once(httpServer, 'listening');
  process.once('SIGTERM', () => {
    httpServer.close();
    void mcp.close();
  });
}
report('listening');
