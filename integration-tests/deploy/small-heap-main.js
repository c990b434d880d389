// Serves the depot on the host that its argument names, for tests that give it a small heap.
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { getHeapStatistics } from 'node:v8';
import { getRequestListener } from '@hono/node-server';
import Fastify from 'fastify';
import { jwtVerifier } from 'mcp-mount/auth';
import { mcpPlugin } from 'mcp-mount/fastify';
import { fetchHandler } from 'mcp-mount/fetch';
import { nodeHandler } from 'mcp-mount/node';
import { z } from 'zod';
import { createServer } from '@mcp-mount/test-support/deploy-server';

const [host, hasAuth] = process.argv.slice(2);
const server = createServer();
server.tool('large', { input: z.object({ length: z.number() }) }, async ({ length }, ctx) => {
  await ctx.reportProgress(1);
  return 'x'.repeat(length);
});
server.tool(
  'review',
  {
    input: z.object({ list: z.array(z.object({})).optional(), text: z.string().optional() }),
    timeoutMs: 60_000,
  },
  async (_args, ctx) => (await ctx.elicit('Sure?', z.object({}))).action,
);
server.tool('survey', {}, async (_args, ctx) => {
  const fields = Array.from({ length: 30 }, (_, n) => [`answer${n}`, z.string().min(1)]);
  return (await ctx.elicit('Tell us more.', z.object(Object.fromEntries(fields)))).action;
});
const gate = new EventTarget();
const opened = once(gate, 'open');
server.tool('deaf', { input: z.object({ text: z.string() }) }, async ({ text }, ctx) => {
  await ctx.reportProgress(1);
  await opened;
  return String(text.length);
});
server.tool('later', { input: z.object({ text: z.string() }), task: 'required' }, ({ text }) => text);
server.tool('open', {}, () => void gate.dispatchEvent(new Event('open')));
let verify;
server.tool('verify', { input: z.looseObject({}) }, async ({ token, options }) => {
  verify ??= jwtVerifier(options);
  return (await verify(token, { resource: 'https://shop.example/mcp' })).subject;
});
server.tool('memory', {}, async () => {
  // Buffers are freed some time after the collection that finds them.
  for (let pass = 0; pass < 3; pass++)
    await new Promise((resolve) => setTimeout(resolve, 10, globalThis.gc()));
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return JSON.stringify({ heapUsed, arrayBuffers, heapLimit: getHeapStatistics().heap_size_limit });
});

function identify({ headers }) {
  const subject = (headers.get?.('x-user') ?? headers['x-user']) || 'observer';
  return subject === 'slow' ? opened.then(() => ({ subject })) : { subject };
}

const options = { server, auth: hasAuth === 'true' ? { identify } : undefined };
const HOSTS = {
  fastify: async () =>
    (
      await Fastify()
        .get('/healthz', async () => 'ok')
        .register(mcpPlugin, options)
        .ready()
    ).server,
  node: () => createHttpServer(nodeHandler(options)),
  fetch: () => createHttpServer(getRequestListener(fetchHandler(options))),
};
const httpServer = await HOSTS[host]();
await once(httpServer.listen(0, '127.0.0.1'), 'listening');
console.log(`http://127.0.0.1:${httpServer.address().port}/mcp`);
