import { setTimeout as delay } from 'node:timers/promises';
import { McpError, McpServer, toolResult } from 'mcp-mount';
import { z } from 'zod';

const fail = () => {
  throw new Error('The database is down.');
};
const reject = async () => fail();
const LOGGERS = {
  throws: { debug: fail, info: fail, warn: fail, error: fail },
  rejects: { debug: reject, info: reject, warn: reject, error: reject },
};

/** Each is started, and is never awaited. */
export const FORGOTTEN = {
  callTool: (ctx) => ctx.callTool('admin'),
  step: (ctx) => ctx.step('save', reject),
  resolve: (ctx) => ctx.resolve(reject),
  readResource: (ctx) => ctx.readResource('missing://'),
  listTools: (ctx) => ctx.listTools(),
  reportProgress: (ctx) => ctx.reportProgress(JSON.parse('{"valueOf":1,"toString":1}')),
};

export const QUESTIONS = {
  elicit: (ctx) => ctx.elicit('Go on?', z.object({})),
  elicitUrl: (ctx) => ctx.elicitUrl('Sign in.', 'https://shop.example/login'),
  'session.createMessage': (ctx) => ctx.session.createMessage({ messages: [], maxTokens: 1 }),
  'session.listRoots': (ctx) => ctx.session.listRoots(),
};

/** Each puts a listener that fails on a signal. */
export const LISTENERS = {
  throws: (signal) => signal.addEventListener('abort', fail),
  rejects: (signal) => signal.addEventListener('abort', reject, { once: true }),
  object: (signal) => signal.addEventListener('abort', { handleEvent: fail }),
  onabort: (signal) => (signal.onabort = fail),
};

/** Each fails its call. */
export const FAILING = {
  rejects: reject,
  throws_nothing: () => Promise.reject(undefined),
  throws_unprintable: () => Promise.reject(Object.defineProperty(new Error(), 'stack', { get: fail })),
  to_json: async () => toolResult({ content: [], _meta: { row: { toJSON: fail } } }),
  error_data: () => Promise.reject(new McpError(1, 'No.', { toJSON: fail })),
  next_awaited_late: reject,
  next_forgotten: reject,
};

/** A server with the mistakes that app code commonly has. `broken` names a logger that fails. */
export function createServer({ broken, ...options } = {}) {
  const mcp = new McpServer({ name: 'Mistakes', logger: LOGGERS[broken], ...options });
  mcp.use(async (ctx, next) => {
    const { name } = ctx.requestContext.params;
    const result = next();
    if (name === 'next_awaited_late') await delay(20);
    return name === 'next_forgotten' ? undefined : result;
  });
  mcp.tool('alive', {}, () => delay(30, 'alive'));
  mcp.tool('admin', { scopes: ['admin'] }, () => 'secret');
  mcp.tool('async_visible', { visible: reject }, () => 'seen');
  mcp.tool('slow', { timeoutMs: 10 }, async (_args, ctx) => {
    await delay(20);
    void ctx.step('late', () => {});
    fail();
  });
  for (const [name, handler] of Object.entries(FAILING)) mcp.tool(name, {}, handler);
  for (const [name, start] of Object.entries(FORGOTTEN))
    mcp.tool(`forgets_${name}`, {}, (_args, ctx) => (void start(ctx), 'done'));
  for (const [name, ask] of Object.entries(QUESTIONS))
    mcp.tool(`forgets_${name}`, {}, (_args, ctx) => (void ask(ctx), 'done'));
  for (const [name, listen] of Object.entries(LISTENERS)) {
    mcp.tool(`listener_${name}`, { timeoutMs: 10 }, (_args, { signal }) => new Promise(() => listen(signal)));
  }
  mcp.tool('inner_listener', {}, async (_args, ctx) => toolResult(await ctx.callTool('listener_throws')));
  mcp.tool('questions_in_turn', {}, async (_args, ctx) => {
    const [first, second] = [QUESTIONS.elicit(ctx), QUESTIONS.elicit(ctx)];
    await delay(20);
    return `${(await first).action} ${(await second).action}`;
  });
  mcp.tool('awaits_in_turn', {}, async (_args, ctx) => {
    const [slow, quick] = [ctx.step('slow', () => delay(20)), ctx.step('quick', reject)];
    await slow;
    return quick.catch(({ message }) => message);
  });
  mcp.tool('asks', { input: z.object({ n: z.number() }) }, async ({ n }, ctx) => {
    await ctx.elicit(`Question ${n}?`, z.object({}));
  });
  mcp.tool('asks_in_turn', {}, async (_args, ctx) => {
    const [first, second] = [ctx.callTool('asks', { n: 1 }), ctx.callTool('asks', { n: 2 })];
    await first;
    await second;
  });
  return mcp;
}
