// A replica for tests to kill. Its handlers append what they do to a diary file that all replicas share.
import { appendFileSync } from 'node:fs';
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import Fastify from 'fastify';
import { McpServer } from 'mcp-mount';
import { mcpPlugin } from 'mcp-mount/fastify';
import { z } from 'zod';
import { backendAt } from '../../../../test-support/src/backend-at.js';

const { name, diary, hangs, tasks, taskConcurrency } = JSON.parse(process.argv[2]);
const note = (entry) => appendFileSync(diary, `${JSON.stringify({ replica: name, ...entry })}\n`);
const mcp = new McpServer({ name: 'Tasks', tasks: backendAt(tasks), taskConcurrency });

const input = z.object({ n: z.number(), stepMs: z.number().default(0) });
mcp.tool('sum', { input, task: 'required' }, async ({ n, stepMs }, ctx) => {
  let sum = 0;
  ctx.signal.addEventListener('abort', () => note({ event: 'aborted' }));
  for (const step of [1, 2, 3]) {
    sum += await ctx.step(`part ${step}`, async ({ idempotencyKey }) => {
      note({ event: 'began', n, step, idempotencyKey });
      await (hangs && step === 2 ? once(ctx.signal, 'abort') : delay(stepMs));
      ctx.signal.throwIfAborted();
      return n * step;
    });
    note({ event: 'finished', n, step });
  }
  return String(sum);
});

// Waits until other tasks have begun on this worker, to take them along.
mcp.tool('deadly', { task: 'required' }, async () => {
  note({ event: 'deadly' });
  await delay(300);
  process.kill(process.pid, 'SIGKILL');
});
mcp.tool('harmless', { task: 'required' }, () => delay(1000, 'survived'));

const app = Fastify();
await app.register(mcpPlugin, { server: mcp, drainMs: 100 });
console.log(`${await app.listen({ host: '127.0.0.1', port: 0 })}/mcp`);
process.once('SIGTERM', () => app.close());
