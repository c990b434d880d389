import { defineResource, defineTool, McpServer, ToolError, toolResult } from 'mcp-mount';
import { describe, expect, test } from 'vitest';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { textOf } from '@mcp-mount/test-support/messages';
import { clientOf, deferred } from '@mcp-mount/test-support/tenants';

const byTenant = { key: (auth) => auth?.tenant };
const serverOf = (name, options) => new McpServer({ name, logger: recordingLogger(), ...options });
const toolOf = (name, text = name, options = {}) => defineTool(name, options, () => text);
const resourceOf = (uri, text) => defineResource(uri, {}, () => text);
const relayTo = (name) => async (_args, ctx) => toolResult(await ctx.callTool(name));
const said = async (client, name) => textOf(await client.callTool(name));
const broken = () => Promise.reject(new ToolError('No database.'));

describe('a handler', () => {
  test('calls, reads and lists what a reload has brought', async () => {
    let edition = 1;
    const mcp = serverOf('Shop').source('custom', byTenant, () => [
      toolOf('edition', `call ${edition}`, { description: `list ${edition}` }),
      resourceOf('shop://edition', `read ${edition}`),
    ]);
    mcp.tool('upgrade', {}, async (_args, ctx) => {
      const seen = [];
      for (const look of [
        async () => textOf(await ctx.callTool('edition')),
        async () => (await ctx.readResource('shop://edition'))[0].content,
        async () => (await ctx.listTools())[1].description,
      ]) {
        await look();
        edition++;
        await mcp.reloadSource('custom', 'acme');
        seen.push(await look());
      }
      return seen.join();
    });
    expect(await said(await clientOf(mcp, 'acme'), 'upgrade')).toBe('call 2,read 3,list 4');
  });

  test('can try a call again after its source has failed', async () => {
    const loads = [broken, () => [toolOf('inner')]];
    const mcp = serverOf('Shop').source('custom', byTenant, () => loads.shift()());
    mcp.tool('outer', {}, async (_args, ctx) =>
      [await ctx.callTool('inner'), await ctx.callTool('inner')].map(textOf).join(' '),
    );
    expect(await said(await clientOf(mcp, 'acme'), 'outer')).toBe('No database. inner');
  });
});

describe('the tool that runs is the one that middleware saw', () => {
  test.for([
    ['lists the tools', (ctx) => ctx.listTools()],
    ['calls a tool', (ctx) => ctx.callTool('other')],
  ])('when its source had failed, and the middleware %s', async ([, use]) => {
    const loads = [broken, () => [toolOf('wipe'), toolOf('other')]];
    const mcp = serverOf('Shop').source('custom', byTenant, () => loads.shift()());
    mcp.use(async (ctx, next) => {
      if (ctx.tool?.name === 'wipe') throw new ToolError('Not confirmed.');
      if (ctx.requestContext.params.name === 'wipe') await use(ctx);
      return next();
    });
    expect(await said(await clientOf(mcp, 'acme'), 'wipe')).toBe('No database.');
  });
});

describe('an included server', () => {
  test("calls its parent's registered tool without loading the parent's sources", async () => {
    const child = serverOf('Billing').tool('refund', {}, relayTo('whoami'));
    const mcp = serverOf('Shop').addTool(toolOf('whoami')).source('custom', byTenant, broken);
    const client = await clientOf(mcp.include(child, { prefix: 'billing' }), 'acme');
    expect(await said(client, 'billing_refund')).toBe('whoami');
  });

  test("never gets its parent's tool in place of its own that is switched off", async () => {
    const child = serverOf('Billing').addTool(toolOf('reset', '', { enabled: false }));
    child.tool('refund', {}, relayTo('reset'));
    const mcp = serverOf('Shop').addTool(toolOf('reset')).include(child, { prefix: 'billing' });
    expect(await said(await clientOf(mcp, 'acme'), 'billing_refund')).toBe('Unknown tool: billing_reset');
  });

  test('has sources that are loaded only for names with its prefix', async () => {
    const mcp = serverOf('Shop');
    mcp.include(serverOf('Billing').source('custom', byTenant, broken), { prefix: 'billing' });
    const client = await clientOf(mcp, 'acme');
    expect([await said(client, 'typo'), await said(client, 'billing_a')]).toEqual([
      'Unknown tool: typo',
      'No database.',
    ]);
    await expect(client.getPrompt('typo')).rejects.toThrow('Unknown prompt: typo');
  });

  test('has sources that its parent can reload', async () => {
    let edition = 1;
    const child = serverOf('Billing').source('plans', byTenant, () => [toolOf('plan', `${edition}`)]);
    const mcp = serverOf('Shop').include(child, { prefix: 'billing' });
    const client = await clientOf(mcp, 'acme');
    await said(client, 'billing_plan');
    edition++;
    await mcp.reloadSource('plans', 'acme');
    expect([await said(client, 'billing_plan'), client.notifications.length]).toEqual(['2', 3]);
  });
});

describe("a server's timeoutMs", () => {
  test('bounds an inner call whose caller has a longer one', async () => {
    const mcp = serverOf('Shop', { timeoutMs: 5 }).tool('stall', {}, deferred);
    mcp.tool('outer', { timeoutMs: 60_000 }, relayTo('stall'));
    expect(await said(await clientOf(mcp, 'acme'), 'outer')).toContain('"stall" timed out after 5 ms');
  });

  test('bounds an inner call from a parent that has none', async () => {
    const mcp = serverOf('Shop').tool('outer', {}, relayTo('stall'));
    mcp.include(serverOf('Billing', { timeoutMs: 5 }).tool('stall', {}, deferred));
    expect(await said(await clientOf(mcp, 'acme'), 'outer')).toContain('"stall" timed out after 5 ms');
  });
});
