import { setTimeout as delay } from 'node:timers/promises';
import { isSuspension, McpServer } from 'mcp-mount';
import { z } from 'zod';

const WORD = z.object({ word: z.string().max(10) });
const HAIKU = {
  messages: [{ role: 'user', content: { type: 'text', text: 'A haiku' } }],
  maxTokens: 50,
};

export async function ask(ctx, message, options) {
  const answer = await ctx.elicit(message, WORD, options);
  return answer.action === 'accept' ? answer.data.word : answer.action;
}

/** A server that replays. Its `trace` tool gives what was passed to `note` since its last call, on stdio too. */
export function tracedServer({ isLoud, ...options } = {}) {
  const quiet = { debug() {}, info() {}, warn() {}, error() {} };
  const mcp = new McpServer({ name: 'Asking', replay: true, logger: isLoud ? undefined : quiet, ...options });
  const notes = [];
  mcp.tool('trace', {}, () => JSON.stringify(notes.splice(0)));
  return { mcp, notes, note: (event) => (notes.push(event), event) };
}

/** Each handler is served as a tool, as a prompt, and as the resource `ask://NAME`. */
const handlers = (note, notes) => ({
  one: (ctx) => ask(ctx, 'A'),
  keyed: (ctx) => ask(ctx, 'A', { key: 'first' }),
  async threeInARow(ctx) {
    note('run');
    const held = await ctx.step('hold', () => note('held'));
    return [held, await ask(ctx, 'A'), await ask(ctx, 'B'), await ask(ctx, 'C')];
  },
  sameTwice: async (ctx) => [await ask(ctx, 'A'), await ask(ctx, 'A')],
  together(ctx) {
    note('run');
    return Promise.all([
      ask(ctx, 'A'),
      ask(ctx, 'B'),
      ctx.readResource('ask://one').then(([{ content }]) => content),
    ]);
  },
  togetherAfterSteps(ctx) {
    note('run');
    const branch = async (name, index) => ask(ctx, await ctx.step(name, () => delay(index * 15, note(name))));
    return Promise.all(['A', 'B', 'C'].map(branch));
  },
  async straggler(ctx) {
    const late = delay(20).then(() => ask(ctx, 'B'));
    return Promise.all([ask(ctx, 'A'), late]);
  },
  async swallows(ctx) {
    try {
      return await ask(ctx, 'A');
    } catch (error) {
      note(`caught ${isSuspension(error)}`);
      await ctx.step('undo', () => note('undone')).catch(() => {});
      return 'swallowed';
    } finally {
      note('finally');
    }
  },
  rethrows: (ctx) => ask(ctx, 'A').catch(() => Promise.reject(new Error('Another error'))),
  fallsBack: (ctx) => ask(ctx, 'A').catch(() => delay(5).then(() => ask(ctx, 'Fallback'))),
  async settles(ctx) {
    const [, first] = await Promise.allSettled([ctx.step('slow', () => delay(5)), ask(ctx, 'A')]);
    return [first.value, await ask(ctx, `B${first.value}`)];
  },
  async retries(ctx) {
    for (let attempt = 0; attempt < 3; attempt++) {
      const word = await ask(ctx, 'A').catch(() => undefined);
      if (word) return word;
    }
    return 'gave up';
  },
  async retriesForEver(ctx) {
    for (;;) {
      const word = await ask(ctx, 'A', { key: 'first' }).catch(() => undefined);
      if (word) return word;
    }
  },
  async priceRises(ctx) {
    const price = notes.length === 0 ? 10 : 90;
    note('run');
    return `${await ask(ctx, `Pay ${price}?`, { key: 'pay' })} for ${price}`;
  },
  async schemaChanges(ctx) {
    const form = z.object({ word: z.string().describe(notes.length === 0 ? 'old' : 'new') });
    note('run');
    return (await ctx.elicit('A', form, { key: 'same' })).data.word;
  },
  forgets: (ctx) => void ctx.elicit('A', WORD),
  checked: async (ctx) => note(await ask(ctx, 'A')),
  restless: (ctx) => ask(ctx, `Lucky ${Math.random()}?`),
  async stepValues(ctx) {
    const values = [
      await ctx.step('date', () => ({ at: new Date(0), gone: undefined })),
      await ctx.step('nothing', () => {}),
      await ctx.step('null', () => null),
      await ctx.step('empty', () => ''),
    ];
    note([typeof values[0].at, Object.keys(values[0]), ...values.slice(1).map((value) => typeof value)]);
    values[0].at = 7;
    return ask(ctx, 'A');
  },
  async stepFails(ctx) {
    const charge = () =>
      ctx.step('charge', ({ idempotencyKey }) => {
        note(idempotencyKey);
        if (notes.length < 3) throw new Error('Declined');
        return 'charged';
      });
    const first = await charge()
      .catch(charge)
      .catch(() => 'failed');
    return [await ask(ctx, 'A'), await ask(ctx, 'B'), first];
  },
  stepKeys: (ctx) =>
    Promise.all(['a', 'b'].map((key) => ctx.step(key, ({ idempotencyKey }) => idempotencyKey))),
  stepBesideQuestion: (ctx) =>
    Promise.all([ctx.step('slow', () => delay(20).then(() => note('slow'))), ask(ctx, 'A')]),
  nestedSteps: async (ctx) => [
    await ctx.step('outer', () => ctx.step('inner', () => note('inner'))),
    await ask(ctx, 'A'),
  ],
  duplicateStep: async (ctx) => [await ctx.step('a', () => 1), await ctx.step('a', () => 2)],
  duplicateQuestion: async (ctx) => [await ask(ctx, 'A', { key: 'k' }), await ask(ctx, 'B', { key: 'k' })],
  askInStep: (ctx) => ctx.step('a', () => delay(1).then(() => ask(ctx, 'A'))),
  stepNotJson: (ctx) => ctx.step('a', () => 1n),
  stepTooLarge: async (ctx) => [await ctx.step('a', () => 'x'.repeat(2 ** 20)), await ask(ctx, 'A')],
  nestedForm: (ctx) => ctx.elicit('A', z.object({ address: z.object({}) })),
  noMessage: (ctx) => ctx.elicit(WORD),
  relativeUrl: (ctx) => ctx.elicitUrl('Go', '/pay'),
  visit: (ctx) => ctx.elicitUrl('Pay here', 'https://shop.example/pay', { elicitationId: 'visit-1' }),
  sample: (ctx) => ctx.session.createMessage(HAIKU),
  sampleWithTools: (ctx) =>
    ctx.session.createMessage({ ...HAIKU, tools: [{ name: 't', inputSchema: { type: 'object' } }] }),
  sampleLarge(ctx) {
    const large = (letter) => ({ ...HAIKU, systemPrompt: letter.repeat(500_000) });
    return Promise.all(
      ['a', 'b', 'c', 'd'].map(async (letter) => (await ctx.session.createMessage(large(letter))).model),
    );
  },
  roots: (ctx) => ctx.session.listRoots(),
  orCode: (ctx) => ask(ctx, 'A').catch((error) => `caught ${error.code}`),
  async logs({ session }) {
    for (const level of ['debug', 'warning', 'loud', 'emergency'])
      await session.sendLogMessage(level, { level });
    await session.sendLogMessage('error', 1n);
    return 'logged';
  },
});

export function createServer(options) {
  const { mcp, note, notes } = tracedServer(options);
  for (const [name, handle] of Object.entries(handlers(note, notes))) {
    const handler = async (_args, ctx) => {
      const value = await handle(ctx);
      return typeof value === 'string' ? value : JSON.stringify(value);
    };
    mcp.tool(name, {}, handler);
    mcp.prompt(name, {}, handler);
    mcp.resource(`ask://${name}`, {}, handler);
  }
  mcp.tool(
    'read',
    { input: z.object({ uri: z.string() }) },
    async ({ uri }, ctx) => (await ctx.readResource(uri))[0].content,
  );
  mcp.tool('needsForms', { requires: { elicitation: {} } }, () => note('started'));
  mcp.tool('announce', {}, (_args, ctx) => ctx.notifyToolsChanged());
  mcp.tool('complete', { input: z.object({ id: z.string() }) }, ({ id }, ctx) =>
    ctx.notifyElicitComplete(id),
  );
  mcp.tool(
    'changesArguments',
    { input: { type: 'object', properties: { list: { type: 'array' } } } },
    async (args, ctx) => {
      args.list.push('more');
      return `${await ask(ctx, 'A')} ${args.list.join()}`;
    },
  );
  return mcp;
}
