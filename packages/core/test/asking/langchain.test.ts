import { Annotation, Command, MemorySaver, START, StateGraph } from '@langchain/langgraph';
import { createMCPElicitationResume, MCPAdapter } from '@langchain/mcp-adapters';
import { McpServer } from 'mcp-mount';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { FASTIFY } from '@mcp-mount/test-support/hosts';

const CONFIRM = z.object({ confirm: z.boolean() });

/** Calls the tool `pay` from a graph, which pauses at its question. `sayYes` resumes it. */
async function callUntilAsked(handler) {
  const server = new McpServer({ name: 'Shop' });
  server.tool('pay', { input: z.object({ orderId: z.string() }) }, handler);
  const { url } = await FASTIFY.start({ server });
  const adapter = new MCPAdapter({ servers: { shop: { url } } });
  onTestFinished(() => adapter.close());
  const [tool] = await adapter.listTools();

  const graph = new StateGraph(Annotation.Root({ text: Annotation() }))
    .addNode('call', async () => ({ text: await tool.invoke({ orderId: 'order-7' }) }))
    .addEdge(START, 'call')
    .compile({ checkpointer: new MemorySaver() });
  const thread = { configurable: { thread_id: 'one' } };
  const [pause] = (await graph.invoke({ text: '' }, thread)).__interrupt__;
  const [[key, { message }]] = Object.entries(pause.value.requests);
  const resume = createMCPElicitationResume(pause, {
    [key]: { action: 'accept', content: { confirm: true } },
  });
  return { message, sayYes: async () => (await graph.invoke(new Command({ resume }), thread)).text };
}

describe('@langchain/mcp-adapters, which starts a call over when its user has answered,', () => {
  test('runs an earlier step again, so only a key from the arguments makes its effect happen once', async () => {
    const holds = { byStep: new Set(), byArguments: new Set() };
    const { sayYes } = await callUntilAsked(async ({ orderId }, ctx) => {
      await ctx.step('hold', ({ idempotencyKey }) => {
        holds.byStep.add(idempotencyKey);
        holds.byArguments.add(`hold:${ctx.auth?.subject}:${orderId}`);
      });
      return (await ctx.elicit('Pay 10?', CONFIRM)).action;
    });
    expect(await sayYes()).toBe('accept');
    expect([holds.byStep.size, holds.byArguments.size]).toEqual([2, 1]);
  });

  /** The price goes from 10 to 90 while the user thinks. */
  async function askAtRisingPrice(options) {
    const prices = [10, 90];
    const paid = [];
    const call = await callUntilAsked(async (_args, ctx) => {
      const price = await ctx.step('quote', () => prices.shift());
      await ctx.elicit(`Pay ${price}?`, CONFIRM, options);
      await ctx.step('charge', () => paid.push(price));
      return 'Paid.';
    });
    expect(call.message).toBe('Pay 10?');
    return { ...call, paid };
  }

  test('cannot use a yes for a question that has changed', async () => {
    const { sayYes, paid } = await askAtRisingPrice();
    await expect(sayYes()).rejects.toThrow('needs answers built by createMCPElicitationResume()');
    expect(paid).toEqual([]);
  });

  test('does use it if the question has an explicit key, as the guide warns', async () => {
    const { sayYes, paid } = await askAtRisingPrice({ key: 'pay' });
    await sayYes();
    expect(paid).toEqual([90]);
  });
});
