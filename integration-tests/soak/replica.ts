// One replica. Every reply names its caller and its call, so that a client can tell its own from another's.
import type { IncomingHttpHeaders } from 'node:http';
import { setTimeout as delay } from 'node:timers/promises';
import { McpServer, type AuthInput, type Context, type Logger } from 'mcp-mount';
import { defineEvent, events } from 'mcp-mount/events';
import { postgresBackend } from 'mcp-mount/postgres';
import { redisBackend } from 'mcp-mount/redis';
import { z } from 'zod';
import { diaryOf } from './diary.js';

export interface ReplicaSettings {
  readonly framework: 'fastify' | 'express';
  readonly port: number;
  readonly url: string;
  readonly diary: string;
  /** The origin that gets webhooks. */
  readonly receiver: string;
}

const HEAP_SAMPLE_MS = 5000;

const { framework, port, url, diary, receiver } = JSON.parse(process.argv[2]!) as ReplicaSettings;
const note = diaryOf(diary, framework);

function logAt(level: 'warn' | 'error'): (fields: object, message: string) => void {
  return (fields, message) => {
    const { step, err, reason } = fields as { step?: string; err?: Error; reason?: string };
    if (step !== undefined) note({ event: 'unstored', key: step });
    note({ event: 'log', level, message, detail: reason ?? err?.message });
  };
}
const logger: Logger = { debug() {}, info() {}, warn: logAt('warn'), error: logAt('error') };

const rang = defineEvent('rang', { payload: z.object({ to: z.string() }) });
const server = new McpServer({
  name: 'Soak',
  logger,
  backend: url.startsWith('postgres') ? postgresBackend({ url }) : redisBackend({ url }),
  extensions: [events([rang], { privateOrigins: [receiver] })],
});

async function work(ctx: Context, key: string, ms: number): Promise<string> {
  const { step, value } = await ctx.step(key, async ({ idempotencyKey }) => {
    note({ event: 'began', step: idempotencyKey, key });
    await delay(ms);
    return { step: idempotencyKey, value: key };
  });
  note({ event: 'finished', step, key });
  return value;
}

async function ask(ctx: Context, message: string): Promise<string | undefined> {
  const answer = await ctx.elicit(`${ctx.auth?.subject} ${message}`, z.object({ echo: z.string() }));
  return answer.action === 'accept' ? answer.data.echo : undefined;
}

const input = z.object({ id: z.string(), ms: z.number().default(0), asks: z.boolean().default(false) });

server.resource('note://{owner}', { name: 'note', watch: true }, ({ owner }) => owner);
server.tool('touch', {}, (_args, ctx) => ctx.notifyResourceUpdated(`note://${ctx.auth?.subject}`));
server.tool('ring', { input: z.object({ id: z.string(), to: z.string() }) }, ({ id, to }) =>
  rang.emit({ to }, to === 'everyone' ? to : { subject: to }, { id }),
);
server.tool('echo', { input }, async ({ id, ms }, ctx) => {
  await ctx.reportProgress(1, 2, id);
  return delay(ms, `${ctx.auth?.subject} ${id}`);
});
server.tool('order', { input, replay: true }, async ({ id, ms }, ctx) => {
  const parts = [await ask(ctx, `${id} pay`), await work(ctx, `${id} 1`, ms)];
  parts.push(await ask(ctx, `${id} ship`), await work(ctx, `${id} 2`, ms));
  return parts.join(', ');
});
server.tool('print', { input, task: 'required' }, async ({ id, ms, asks }, ctx) => {
  const parts: unknown[] = [ctx.auth?.subject];
  for (const n of [1, 2, 3]) {
    await ctx.reportProgress(n, 3, id);
    parts.push(await work(ctx, `${id} ${n}`, ms));
    if (asks && n === 1) parts.push(await ask(ctx, `${id} cover`));
    // Time outside any step, so that a replica can also be stopped just before one.
    if (n === 2) await delay(ms / 2);
  }
  return parts.join(', ');
});

/** These have no steps, so they pause at their question and may not run again. */
for (const [tool, options] of [
  ['pay', {}],
  ['pay_later', { task: 'required' }],
] as const) {
  server.tool(tool, { input, ...options }, async ({ id, ms }, ctx) => {
    note({ event: 'effect', tool, key: `${id} reserved` });
    await delay(ms);
    const answer = await ask(ctx, `${id} charge`);
    note({ event: 'effect', tool, key: `${id} charged` });
    return delay(ms, answer);
  });
}

const auth = {
  identify: ({ headers }: { headers: IncomingHttpHeaders }): AuthInput => ({
    subject: String(headers['x-user']),
  }),
};

if (framework === 'fastify') {
  const [{ default: Fastify }, { mcpPlugin }] = await Promise.all([
    import('fastify'),
    import('mcp-mount/fastify'),
  ]);
  const app = Fastify({ pluginTimeout: 0 });
  await app.register(mcpPlugin, { server, auth });
  await app.listen({ host: '127.0.0.1', port });
  process.once('SIGTERM', () => void app.close());
} else {
  const [{ default: express }, { mcpMiddleware }] = await Promise.all([
    import('express'),
    import('mcp-mount/express'),
  ]);
  const mcp = mcpMiddleware({ server, auth });
  await server.start();
  const httpServer = express().use(mcp).listen(port, '127.0.0.1');
  await new Promise((resolve, reject) => httpServer.once('listening', resolve).once('error', reject));
  process.once('SIGTERM', () => {
    httpServer.close();
    void mcp.close();
  });
}

setInterval(() => {
  gc!();
  note({ event: 'heap', bytes: process.memoryUsage().heapUsed });
}, HEAP_SAMPLE_MS).unref();
console.log('Ready to accept connections');
