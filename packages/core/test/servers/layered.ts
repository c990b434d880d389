import { McpError, McpServer, ToolError } from 'mcp-mount';
import { recordingLogger } from '@mcp-mount/test-support/logger';

/** What the inner middleware does, by the request's `_meta.act`. */
const ACTS = {
  refuse() {
    throw new McpError(4003, 'Refused.');
  },
  answer: () => ({ content: [{ type: 'text', text: 'From middleware.' }] }),
  async forget(next) {
    await next();
  },
  async filter(next) {
    const result = await next();
    result.tools.length = 1;
    return result;
  },
  share: async (next) => ({ ...(await next()), cacheScope: 'public' }),
  rescue: (next) =>
    next().catch((error) => ({ content: [{ type: 'text', text: `Caught ${error.message}` }] })),
};

/** Two middlewares, which leave their traces in the result's `_meta.trail`. */
export function createServer(options) {
  const mcp = new McpServer({ name: 'layered', logger: recordingLogger(), ...options });
  const trails = new WeakMap();
  const visit = (ctx, place) => void trails.get(ctx).push(place);

  mcp.use(async (ctx, next) => {
    const trail = [ctx.requestContext.method];
    trails.set(ctx, trail);
    const result = await next();
    return ctx.requestContext.meta.trace
      ? { ...result, _meta: { trail: [...trail, 'outer again'] } }
      : result;
  });
  mcp.use((ctx, next) => {
    visit(ctx, 'inner');
    const act = ACTS[ctx.requestContext.meta.act];
    return act ? act(next) : next();
  });

  mcp.tool('visit', {}, (_args, ctx) => visit(ctx, 'handler'));
  mcp.tool('refusing', {}, () => Promise.reject(new ToolError('No.')));
  mcp.tool('broken', {}, () => Promise.reject(new Error('a fault')));
  mcp.resource('a://b', {}, () => '');
  mcp.prompt('hello', {}, () => 'Hello.');
  return mcp;
}
