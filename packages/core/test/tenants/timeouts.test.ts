import { setTimeout as delay } from 'node:timers/promises';
import { defineTool, McpServer, toolResult } from 'mcp-mount';
import { expect, test } from 'vitest';
import { textOf } from '@mcp-mount/test-support/messages';
import { testClient } from '@mcp-mount/test-support/tenants';

test.each(['late', 'outer'])(
  "a source's load does not count towards timeoutMs, in a call of %s",
  async (name) => {
    const mcp = new McpServer({ name: 'Shop', timeoutMs: 10 });
    mcp.source('slow', { key: () => 'all' }, () => delay(30, [defineTool('late', {}, () => 'Done.')]));
    mcp.tool('outer', { timeoutMs: 60_000 }, async (_args, ctx) => toolResult(await ctx.callTool('late')));
    const client = await testClient(mcp);
    expect(textOf(await client.callTool(name))).toBe('Done.');
  },
);
