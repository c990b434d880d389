import { McpServer } from 'mcp-mount';
import { BLOCKS } from '../servers/results.js';

export { BLOCKS };

export function createServer() {
  const mcp = new McpServer({ name: 'Shop' });
  mcp.resource('books://1', {}, () => 'Dune');
  mcp.tool('version', {}, (_args, ctx) => ctx.requestContext.protocolVersion);
  mcp.tool('blocks', {}, () => BLOCKS);
  mcp.prompt('blocks', {}, () => BLOCKS.map((content) => ({ role: 'user', content })));
  mcp.tool('announce', {}, (_args, ctx) => ctx.notifyResourceUpdated('books://1'));
  mcp.tool('sample', {}, async (_args, ctx) => {
    await ctx.reportProgress(1, 2, 'Listening.');
    const messages = [{ role: 'user', content: BLOCKS[2] }];
    return (await ctx.session.createMessage({ messages, maxTokens: 10 })).content.text;
  });
  return mcp;
}
