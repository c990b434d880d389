import { setTimeout as delay } from 'node:timers/promises';
import { defineTool, McpServer, toolResult } from 'mcp-mount';
import { describe, expect, test, vi } from 'vitest';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { textOf } from '@mcp-mount/test-support/messages';
import { testClient } from '@mcp-mount/test-support/tenants';

describe.each(['late', 'outer'])("a source's load counts towards timeoutMs, in a call of %s", (name) => {
  async function callWith(load, options) {
    const mcp = new McpServer({ name: 'Shop', logger: recordingLogger(), ...options });
    mcp.source('slow', { key: () => 'all' }, load);
    mcp.tool('outer', { timeoutMs: 60_000 }, async (_args, ctx) => toolResult(await ctx.callTool('late')));
    const client = await testClient(mcp);
    return textOf(await client.callTool(name));
  }

  test("the server's limit ends a load that hangs", async () => {
    expect(await callWith(() => new Promise(() => {}), { timeoutMs: 20 })).toContain('timed out after 20 ms');
  });

  test('a tool whose own limit the load has used up does not run', async () => {
    const handler = vi.fn();
    const load = () => delay(30, [defineTool('late', { timeoutMs: 10 }, handler)]);
    expect(await callWith(load)).toContain('timed out after 10 ms');
    expect(handler).not.toHaveBeenCalled();
  });
});
