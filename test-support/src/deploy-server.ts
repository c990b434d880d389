import { once } from 'node:events';
import { Readable } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { McpServer } from 'mcp-mount';
import { z } from 'zod';
import { Gates } from './gates.js';

/** Handlers that a test can pace. `gates` reaches them in process, and the gate tools from outside. */
export function createServer({ announcesEnd = false, ...options } = {}) {
  const mcp = new McpServer({ name: 'Depot', lifespan, ...options });
  const gates = new Gates(mcp);
  const keyed = { input: z.object({ key: z.string() }) };

  async function* lifespan() {
    try {
      yield {};
    } finally {
      gates.open('ended');
      if (announcesEnd) console.error('The lifespan has ended.');
    }
  }

  mcp.tool('echo', { input: z.looseObject({}) }, (args) => JSON.stringify(args));
  mcp.tool('repeat', { input: z.object({ text: z.string(), times: z.number() }) }, ({ text, times }) =>
    text.repeat(times),
  );
  mcp.tool('sleep', { input: z.object({ ms: z.number() }) }, ({ ms }) => delay(ms, 'slept'));
  mcp.tool('hold', keyed, ({ key }, ctx) => {
    gates.open(`${key} started`);
    ctx.signal.addEventListener('abort', () => gates.open(`${key} aborted`));
    return gates.passed(key);
  });
  mcp.tool('until_aborted', {}, async (_args, ctx) => {
    await ctx.reportProgress(1);
    await once(ctx.signal, 'abort');
  });
  mcp.tool('steps', keyed, async ({ key }, ctx) => {
    for (const step of [1, 2, 3]) {
      await ctx.reportProgress(step, 3);
      await gates.passed(`${key} ${step}`);
    }
    return 'done';
  });
  mcp.tool('progress', {}, async (_args, ctx) => {
    await ctx.reportProgress(1);
    return 'done';
  });
  mcp.tool('confirm', {}, async (_args, ctx) => {
    const answer = await ctx.elicit('Sure?', z.object({ sure: z.boolean() }));
    return answer.action;
  });
  mcp.tool('announce', {}, (_args, ctx) => ctx.notifyToolsChanged());
  mcp.tool('print', {}, () => {
    console.log('from console.log');
    process.stdout.write('from stdout.write\n');
  });
  mcp.tool('pipe', {}, async () => {
    const chunks = Readable.from(['a', 'b', 'c'].map((letter) => letter.repeat(1_000_000)));
    chunks.pipe(process.stdout);
    await once(chunks, 'end');
  });
  mcp.tool('pollution', {}, () => JSON.stringify({}.polluted ?? null));
  mcp.tool('crash', {}, () => {
    throw new Error('The password is hunter2');
  });
  mcp.resource('depot://shelf/{+name}', { name: 'shelf', watch: true }, ({ name }) => name);
  mcp.prompt('greet', { input: z.object({ name: z.string() }) }, ({ name }) => `Hello, ${name}.`);
  return Object.assign(mcp, { gates });
}
