// What a proxy and a process manager rely on.
import { McpServer, toolResult } from 'mcp-mount';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { outcomeOf } from '@mcp-mount/test-support/callers';
import { FASTIFY, HTTP_HOSTS } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { ERAS } from '@mcp-mount/test-support/messages';
import { budget } from '../../dist/internal.js';

test.each(ERAS)('a tool that has begun gets no 503 in %s, which a proxy would send again', async (era) => {
  const server = new McpServer({ name: 'Shop', logger: recordingLogger() });
  server.tool('count', { input: z.object({ ids: z.array(z.int()) }) }, () => 'Counted.');
  server.tool('pay', {}, async (_args, ctx) => {
    const rest = budget.charge('', budget.capacity);
    onTestFinished(() => rest.release());
    return toolResult(await ctx.callTool('count', { ids: Array(2000).fill(1) }));
  });
  const client = await (await FASTIFY.start({ server })).connect({ era });
  expect(await outcomeOf(client, 'tools/call', { name: 'pay' })).toMatchObject({
    status: 200,
    error: { message: expect.stringContaining('no room') },
  });
});

test.each(HTTP_HOSTS)('a mount on $name handles no signal', async (host) => {
  const listeners = () => ['SIGTERM', 'SIGINT', 'SIGHUP'].map((signal) => process.listenerCount(signal));
  const before = listeners();
  const site = await host.start({ server: new McpServer({ name: 'Shop' }) });
  await (await site.connect()).result('tools/list');
  expect(listeners()).toEqual(before);
});
