import { appendFileSync } from 'node:fs';
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import Fastify from 'fastify';
import { McpServer } from 'mcp-mount';
import { mcpPlugin } from 'mcp-mount/fastify';
import { routeTools } from 'mcp-mount/routes';
import { z } from 'zod';
import { backendAt } from '@mcp-mount/test-support/backend-at.js';

/** Starts a replica. Its handlers append what they do to a diary file that all replicas share. */
export async function startReplica({ name, diary, hangs, tasks, taskConcurrency, replay }) {
  const note = (entry) => appendFileSync(diary, `${JSON.stringify({ replica: name, ...entry })}\n`);
  const onCall = ({ outcome }) => outcome === 'interrupted' && note({ event: outcome });
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  const mcp = new McpServer({
    name: 'Tasks',
    tasks: backendAt(tasks),
    taskConcurrency,
    replay,
    onCall,
    logger,
  });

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

  const REPEATABLE = { task: 'required', annotations: { idempotentHint: true } };
  // Waits until other tasks have begun on this worker, to take them along.
  mcp.tool('deadly', REPEATABLE, async () => {
    note({ event: 'deadly' });
    await delay(300);
    process.kill(process.pid, 'SIGKILL');
  });
  mcp.tool('harmless', REPEATABLE, () => delay(1000, 'survived'));

  mcp.tool('order', { task: 'required' }, async (_args, ctx) => {
    note({ event: 'ordered' });
    await ctx.elicit('Ship it?', z.object({}), { key: 'ship' });
    note({ event: 'shipped' });
  });

  const app = Fastify({ pluginTimeout: 0 });
  await app.register(routeTools, { server: mcp });
  app.post('/payouts', { config: { mcp: { name: 'pay', task: 'required' } } }, () => {
    note({ event: 'paid' });
    return new Promise(() => {});
  });
  await app.register(mcpPlugin, { server: mcp, drainMs: 100 });
  return { app, url: `${await app.listen({ host: '127.0.0.1', port: 0 })}/mcp` };
}
