import { definePrompt, defineResource, defineTool, McpServer } from 'mcp-mount';
import { z } from 'zod';

const DEFINE = { addTool: defineTool, addResource: defineResource, addPrompt: definePrompt };

/** A catalog that its client can change, through the server's own methods. */
export function createServer(options) {
  const mcp = new McpServer({ name: 'changing', ...options });
  mcp.tool('off', { enabled: false }, () => 'ran');
  const input = z.object({ method: z.string(), name: z.string(), text: z.string().optional() });
  mcp.tool('change', { input }, async ({ method, name, text }) => {
    const define = DEFINE[method];
    if (define) return void mcp[method](define(name, { description: text }, () => text));
    return String(await mcp[method](name));
  });
  return mcp;
}
