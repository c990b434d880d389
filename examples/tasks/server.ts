// A print shop whose orders outlive the process.
//   npx tsx examples/tasks/server.ts                                     tasks in this process
//   REDIS_URL=redis://127.0.0.1:6379 npx tsx examples/tasks/server.ts    stop it during an order, and start it again
import { setTimeout as delay } from 'node:timers/promises';
import Fastify from 'fastify';
import { McpServer } from 'mcp-mount';
import { mcpPlugin } from 'mcp-mount/fastify';
import { redisBackend } from 'mcp-mount/redis';
import { z } from 'zod';

const url = process.env.REDIS_URL;
const backend = url ? redisBackend({ url }) : undefined;
const mcp = new McpServer({ name: 'Print shop', backend });

mcp.tool(
  'print_book',
  {
    description: 'Print a book on demand.',
    input: z.object({ title: z.string(), chapters: z.number().int().min(1).max(100) }),
    task: { mode: 'optional', pollIntervalMs: 200 },
  },
  async ({ title, chapters }, ctx) => {
    for (let chapter = 1; chapter <= chapters; chapter++) {
      await ctx.reportProgress(chapter, chapters, `Printing chapter ${chapter} of ${chapters}`);
      await ctx.step(`chapter ${chapter}`, async () => {
        await delay(500, undefined, { signal: ctx.signal });
        console.log(`Printed chapter ${chapter} of ${title}.`);
      });
    }
    const answer = await ctx.elicit('Which cover?', z.object({ cover: z.enum(['paper', 'cloth']) }), {
      key: 'cover',
    });
    return answer.action === 'accept' ? `${title} is bound in ${answer.data.cover}.` : `${title} is unbound.`;
  },
);

const app = Fastify();
await app.register(mcpPlugin, { server: mcp });
const address = await app.listen({ host: '127.0.0.1', port: Number(process.env.PORT || 3000) });
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void app.close());
console.log(`Order a book with: npx tsx examples/tasks/client.ts ${address}/mcp`);
