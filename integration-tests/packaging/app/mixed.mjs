// Imports the package, and requires it too.
import { createRequire } from 'node:module';
import { McpServer, ToolError } from 'mcp-mount';

const require = createRequire(import.meta.url);
const required = require('mcp-mount');

const server = new McpServer({ name: 'Shop' });
server.addTool(
  required.defineTool('order', {}, () => {
    throw new required.ToolError('Sold out.');
  }),
);
const client = await require('mcp-mount/testing').createTestClient(server);
const { content } = await client.callTool('order');
await client.close();

const differing = [];
for (const entry of process.argv.slice(2)) {
  const imported = await import(entry);
  const names = new Set([...Object.keys(imported), ...Object.keys(require(entry))]);
  differing.push(...[...names].filter((name) => imported[name] !== require(entry)[name]));
}
console.log(JSON.stringify({ content, isOurs: new required.ToolError('') instanceof ToolError, differing }));
