import { once } from 'node:events';
import { Cluster, Redis } from 'ioredis';
import { backendAt } from '../backend-at.js';
import { createShop } from './shop.js';

const { framework, port, url, sentinel, seeds, tasks, byHeader, noticeMs, mount, ...options } = JSON.parse(
  process.argv[2],
);
const lazily = { lazyConnect: true };
const client = sentinel ? new Redis({ ...sentinel, ...lazily }) : seeds && new Cluster(seeds, lazily);
const report = (line) => console.log(line);
const logLine = (_fields, message) => report(message);
const logger = { debug() {}, info: logLine, warn: logLine, error: (fields) => console.log(fields.err) };
if (url || client) options.backend = backendAt({ ...(client ? { client } : { url }), ...tasks });
const server = createShop({ ...options, hasTasks: Boolean(tasks), logger, report });

const auth = byHeader ? { identify: ({ headers }) => ({ subject: headers['x-user'] }) } : undefined;

let isStopping = false;
const health = (_request, reply) => reply.status(isStopping ? 503 : 200).send();

/** With `noticeMs`, the replica fails its health check for that long before it closes. */
function onSigterm(close) {
  process.once('SIGTERM', () => {
    isStopping = true;
    if (noticeMs) setTimeout(() => close(), noticeMs);
    else close();
  });
}

// Nothing calls `process.exit`: a replica that leaves a connection to its database open never ends.
if (framework === 'fastify') {
  const { default: Fastify } = await import('fastify');
  const { mcpPlugin } = await import('mcp-mount/fastify');
  // On a busy machine, loading BullMQ can take longer than the ten seconds that a plugin gets.
  const app = Fastify({ pluginTimeout: 0 });
  app.get('/healthz', health);
  await app.register(mcpPlugin, { server, auth, ...mount });
  await app.listen({ host: '127.0.0.1', port });
  onSigterm(() => void app.close());
} else {
  const { default: express } = await import('express');
  const { mcpMiddleware } = await import('mcp-mount/express');
  const mcp = mcpMiddleware({ server, auth, ...mount });
  await server.start();
  const httpServer = express().get('/healthz', health).use(mcp).listen(port, '127.0.0.1');
  await once(httpServer, 'listening');
  onSigterm(() => {
    httpServer.close();
    void mcp.close();
  });
}
report('listening');
