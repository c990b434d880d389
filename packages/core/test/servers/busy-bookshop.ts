import { once } from 'node:events';
import { createBookshop } from '@mcp-mount/examples/bookshop/server';
import { Gates } from '@mcp-mount/test-support/gates';

/** The Bookshop, and tools that show what a client does beyond a plain call. */
export function createServer() {
  const mcp = createBookshop();
  const gates = new Gates(mcp);
  mcp.tool('era', {}, (_args, ctx) => ctx.requestContext.protocolVersion);
  mcp.tool('count_stock', {}, async (_args, ctx) => {
    await ctx.reportProgress(1, 2, 'Counting');
    await gates.passed('counted');
    return 'Counted.';
  });
  mcp.tool('until_aborted', {}, async (_args, ctx) => {
    gates.open('started');
    await once(ctx.signal, 'abort');
    gates.open('aborted', ctx.signal.reason.message);
  });
  mcp.tool('announce', {}, (_args, ctx) => ctx.notifyResourceUpdated('catalog://genres'));
  return mcp;
}
