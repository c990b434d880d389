import { defineTool, McpServer } from 'mcp-mount';
import { defineView } from 'mcp-mount/apps';
import { toolSearch } from 'mcp-mount/search';
import { z } from 'zod';

const READS = { readOnlyHint: true };

export function createServer(options) {
  const mcp = new McpServer({ name: 'Search', extensions: [toolSearch({ always: ['whoami'] })], ...options });
  const seen = [];
  mcp.use((ctx, next) => {
    const { method, params } = ctx.requestContext;
    if (method === 'tools/call') seen.push([params.name, ctx.tool?.name, params.arguments]);
    return next();
  });

  mcp.tool(
    'whoami',
    { description: 'Tells who the caller is.' },
    (_args, ctx) => ctx.auth?.subject ?? 'nobody',
  );
  mcp.tool('seen', {}, () => JSON.stringify(seen.splice(0).slice(0, -1)));
  mcp.tool(
    'getInvoice',
    {
      description: 'Reads one invoice.',
      input: z.object({ id: z.number() }),
      output: z.number(),
      annotations: READS,
    },
    ({ id }) => id * 100,
  );
  mcp.tool('delete_invoice', { description: 'Deletes an invoice for good.' }, async (_args, ctx) => {
    const { action } = await ctx.elicit('Delete it?', z.object({}));
    return action;
  });
  mcp.tool('refund_invoice', { scopes: ['refunds'], annotations: READS }, () => 'refunded');
  mcp.tool(
    'audit_invoice',
    { visible: (auth) => auth?.subject === 'root', annotations: READS },
    () => 'audited',
  );
  mcp.tool('old_invoice', { enabled: false }, () => 'old');
  mcp.tool(
    'export_report',
    { task: 'optional', input: z.object({ year: z.number() }) },
    ({ year }) => `of ${year}`,
  );
  mcp.tool('rebuild', { task: 'required' }, () => 'rebuilt');
  const view = defineView('ui://shop/chart', {}, () => '<!doctype html>');
  mcp.tool('chart', { view }, () => 'chart');
  mcp.tool('next_invoice_page', { view, visibility: ['app'], annotations: READS }, () => 'page');

  mcp.source('custom', { key: (auth) => auth?.tenant }, (tenant) => [
    defineTool(`ship_for_${tenant}`, { description: 'Ships a parcel.', annotations: READS }, () => tenant),
  ]);
  const stock = new McpServer({ name: 'Stock' });
  stock.tool('count', { description: 'Counts what is on a shelf.', annotations: READS }, () => '3');
  return mcp.include(stock, { prefix: 'stock' });
}
