import { defineExtension, defineTool, InsufficientScopeError, McpServer, toolResult } from 'mcp-mount';
import { z } from 'zod';

const SURE = z.object({ sure: z.boolean() });
const textOf = (result) => result.content[0].text;

const echo = defineExtension({
  id: 'com.example/echo',
  settings: { loud: false },
  methods: {
    'echo/say': {
      params: z.object({ text: z.string() }),
      handler: ({ text }, ctx) => ({ text, method: ctx.requestContext.method, tool: ctx.tool }),
    },
    'echo/nothing': { handler() {} },
  },
});

/** A shop that includes billing, which includes a ledger whose tool comes from a source. `trace` empties the trace. */
export function createServer(options) {
  const trace = [];
  const tracing = (name) => (ctx, next) => {
    const { method, params, lifespanContext } = ctx.requestContext;
    if (params.name && params.name !== 'trace')
      trace.push(`${name}: ${params.name} (${ctx.tool?.name}, ${lifespanContext})`);
    if (method.startsWith('echo/')) trace.push(method);
    return next();
  };
  const serverOf = (name, more) =>
    new McpServer({
      name,
      *lifespan() {
        yield name;
      },
      ...more,
    }).use(tracing(name));

  async function post({ amount }, ctx) {
    await ctx.step('hold', () => trace.push(`hold ${amount}`));
    const { data } = await ctx.elicit('Post it?', SURE);
    return `posted ${amount}: ${data.sure} in ${ctx.requestContext.lifespanContext}`;
  }
  const input = z.object({ amount: z.number() });
  const ledger = serverOf('ledger').source('books', { key: () => 'all' }, () => [
    defineTool('post', { input }, post),
  ]);

  const billing = serverOf('billing').include(ledger, { prefix: 'ledger' });
  billing.tool('charge', { input, task: 'optional' }, async (args, ctx) => {
    await ctx.step('hold', () => trace.push('charge'));
    return toolResult(await ctx.callTool('ledger_post', args));
  });
  billing.tool('total', { output: z.number() }, () => 5);
  billing.resource('billing://rates', {}, (_variables, ctx) => ctx.requestContext.lifespanContext);
  billing.prompt(
    'remind',
    { input: z.object({ to: z.string() }), complete: { to: () => ['ann'] } },
    ({ to }) => to,
  );

  const shop = serverOf('shop', { extensions: [echo], ...options }).include(billing, { prefix: 'billing' });
  shop.tool('trace', {}, () => JSON.stringify(trace.splice(0)));
  shop.tool('order', { task: 'optional' }, async (_args, ctx) => {
    const first = await ctx.callTool('billing_charge', { amount: 1 });
    const second = await ctx.callTool('billing_charge', { amount: 1 });
    return [first, second].map(textOf).join('; ');
  });
  shop.tool('order_both', {}, async (_args, ctx) => {
    const results = await Promise.all([1, 2].map((amount) => ctx.callTool('billing_charge', { amount })));
    return results.map(textOf).join('; ');
  });
  shop.tool(
    'relay',
    { input: z.object({ name: z.string(), args: z.any().optional() }) },
    async ({ name, args }, ctx) => JSON.stringify(await ctx.callTool(name, args)),
  );
  shop.tool('step_up', {}, () => Promise.reject(new InsufficientScopeError(['books:write'])));
  shop.tool('stall', { timeoutMs: 20 }, (_args, { signal }) => {
    signal.addEventListener('abort', () => trace.push(signal.reason.name));
    return new Promise(() => {});
  });
  return shop;
}
