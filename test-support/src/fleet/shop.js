import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { McpServer } from 'mcp-mount';
import { z } from 'zod';

const CONFIRM = z.object({ confirm: z.boolean() });

/** The server that every replica runs. `report(line)` tells the test of what no reply shows. */
export function createShop({ replica, report = () => {}, hasTasks, ...options }) {
  const mcp = new McpServer({ name: 'Shop', ...options });
  const uri = z.object({ uri: z.string() });

  mcp.resource('book://{id}', { name: 'book', watch: true }, ({ id }) => id);
  mcp.tool('where', {}, () => replica);
  mcp.tool('slow', {}, () => delay(30, replica));
  mcp.tool('sale', { enabled: false }, () => 'Half price.');
  mcp.tool('browse', {}, () => 'Browsing.');

  mcp.tool('switch', { input: z.object({ name: z.string(), on: z.boolean() }) }, ({ name, on }) =>
    on ? mcp.enableTool(name) : mcp.disableTool(name),
  );
  mcp.tool('touch', { input: uri }, (args, ctx) => ctx.notifyResourceUpdated(args.uri));
  mcp.tool('notify_lists', {}, async (_args, ctx) => {
    await Promise.all([ctx.notifyToolsChanged(), ctx.notifyPromptsChanged(), ctx.notifyResourcesChanged()]);
  });
  mcp.tool('send_to_me', { input: uri }, async (args, { session }) => {
    await session.sendToolListChanged();
    await session.sendPromptListChanged();
    await session.sendResourceListChanged();
    await session.sendElicitComplete('visit');
    await session.sendResourceUpdated(args.uri);
  });
  mcp.tool('log', {}, async (_args, { session }) => {
    for (const level of ['debug', 'error']) await session.sendLogMessage(level, replica);
  });

  mcp.tool('wait', {}, async (_args, ctx) => {
    report('waiting');
    await once(ctx.signal, 'abort');
    report('aborted');
  });
  mcp.tool(
    'confirm',
    {},
    async (_args, ctx) => `${(await ctx.elicit('Sure?', CONFIRM)).action} on ${replica}`,
  );
  mcp.tool('visit', {}, async (_args, ctx) => {
    return (await ctx.elicitUrl('Pay.', 'https://pay.example/1', { elicitationId: 'payment-1' })).action;
  });
  mcp.tool('paid', {}, () => mcp.notifyElicitComplete('payment-1'));

  mcp.tool('order', {}, async (_args, ctx) => {
    const step = (key) =>
      ctx.step(key, () => {
        report(`step ${key}`);
        return `${key} on ${replica}`;
      });
    const held = await step('hold');
    await ctx.elicit('Pay?', CONFIRM, { key: 'pay' });
    const charged = await step('charge');
    await ctx.elicit('Ship?', CONFIRM, { key: 'ship' });
    return [held, charged, await step('ship')].join(', ');
  });

  const amounts = z.object({
    steps: z.number().default(1),
    size: z.number().default(0),
    ms: z.number().default(0),
  });
  async function pack({ steps, size, ms }, ctx) {
    let value;
    for (let n = 1; n <= steps; n++) {
      value = await ctx.step(`box ${n}`, async () => {
        report(`step box ${n}`);
        if (ms > 0) await delay(ms, undefined, { signal: ctx.signal });
        return '€'.padEnd(size, 'x');
      });
    }
    return value;
  }
  mcp.tool('pack', { input: amounts }, async (args, ctx) => {
    await ctx.elicit('Pack?', CONFIRM, { key: 'pack' });
    return `${(await pack(args, ctx)).length} characters`;
  });
  // A task tool makes the replica load BullMQ, which most tests need not wait for.
  if (!hasTasks && !options.tasks) return mcp;
  mcp.tool('pack_later', { input: amounts, task: 'required' }, (args, ctx) => {
    ctx.signal.addEventListener('abort', () => report('aborted'));
    return pack(args, ctx).then(() => `packed on ${replica}`);
  });
  return mcp;
}
