// Serves the depot on the host that its argument names, for tests that give it a small heap.
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import Fastify from 'fastify';
import { mcpPlugin } from 'mcp-mount/fastify';
import { fetchHandler } from 'mcp-mount/fetch';
import { nodeHandler } from 'mcp-mount/node';
import { z } from 'zod';
import { createServer } from './server.ts';

const server = createServer();
server.tool('large', { input: z.object({ length: z.number() }) }, async ({ length }, ctx) => {
  await ctx.reportProgress(1);
  return 'x'.repeat(length);
});
server.tool('memory', {}, async () => {
  // Buffers are freed some time after the collection that finds them.
  for (let pass = 0; pass < 3; pass++)
    await new Promise((resolve) => setTimeout(resolve, 10, globalThis.gc()));
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return JSON.stringify({ heapUsed, arrayBuffers });
});

const HOSTS = {
  fastify: async () => (await Fastify().register(mcpPlugin, { server }).ready()).server,
  node: () => createHttpServer(nodeHandler({ server })),
  fetch: () => createHttpServer(getRequestListener(fetchHandler({ server }))),
};
const httpServer = await HOSTS[process.argv[2]]();
await once(httpServer.listen(0, '127.0.0.1'), 'listening');
console.log(`http://127.0.0.1:${httpServer.address().port}/mcp`);
