// What a proxy and a process manager rely on.
import { McpServer, toolResult } from 'mcp-mount';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { outcomeOf } from '@mcp-mount/test-support/callers';
import { FASTIFY, HTTP_HOSTS } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { ERAS, LEGACY, MODERN } from '@mcp-mount/test-support/messages';
import { requestTo } from '@mcp-mount/test-support/supertest';
import { budget } from '@mcp-mount/core';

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

test("replicas with random secrets start, and refuse each other's tokens with the mend", async () => {
  const logger = recordingLogger();
  let runs = 0;
  const start = () => {
    const server = new McpServer({ name: 'Shop', logger, replay: true });
    server.tool('pay', { confirm: () => 'Pay?' }, () => `Paid ${++runs} times.`);
    return FASTIFY.start({ server, publicUrl: 'https://shop.example/mcp' });
  };
  const [one, other] = [await start(), await start()];
  expect(JSON.stringify(logger.lines)).toContain('Set the secrets option');

  const { sessionId } = await one.connect({ era: LEGACY });
  const ping = requestTo(other.url, 'post', { 'mcp-session-id': sessionId });
  const { body } = await ping.send({ jsonrpc: '2.0', id: 1, method: 'ping' }).expect(404);
  expect(body.error.message).toContain('give it secrets or a backend');

  const options = { era: MODERN, capabilities: { elicitation: {} } };
  const { requestState } = await (await one.connect(options)).call('pay');
  await expect(
    (await other.connect(options)).result('tools/call', { name: 'pay', requestState }),
  ).rejects.toMatchObject({
    code: -32602,
    message: expect.stringContaining('give all replicas the same secrets'),
  });
  expect(runs).toBe(0);
});
