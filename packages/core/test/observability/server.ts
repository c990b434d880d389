import { setImmediate as nextTurn } from 'node:timers/promises';
import { propagation, trace } from '@opentelemetry/api';
import { McpError, ToolError } from 'mcp-mount';
import { z } from 'zod';
import { createServer as createShop } from '@mcp-mount/test-support/callers';

const markSpan = (name) => trace.getTracer('shop').startSpan(name).end();

/** A server with a request for every way in which one can end. */
export function createServer(options) {
  const mcp = createShop(options);
  mcp.tool('search', { input: z.object({ query: z.string().optional() }) }, async () => {
    await nextTurn();
    markSpan('query');
    return `Found for ${propagation.getActiveBaggage()?.getEntry('tenant')?.value}.`;
  });
  mcp.tool('refuse', {}, () => Promise.reject(new ToolError('Out of stock.')));
  mcp.tool('fail', {}, (_args, ctx) =>
    Promise.reject(new McpError(4001, `Closed to ${ctx.headers?.get('authorization')}.`)),
  );
  mcp.tool('hang', {}, (_args, ctx) => new Promise(() => void ctx.reportProgress(1)));
  mcp.tool('ask', {}, async (_args, ctx) => {
    markSpan('round');
    return (await ctx.elicit('Sure?', z.object({}))).action;
  });
  mcp.prompt('review', {}, () => 'Review it.');
  mcp.resource('books://title/{title}', {}, ({ title }) => title);
  return mcp;
}

/** Starts a call that never ends, and cancels it. */
export async function cancelCall(client) {
  const call = client.send('tools/call', { name: 'hang', _meta: { progressToken: 1 } });
  await call.inbox.take('notifications/progress');
  await call.cancel();
}
