import { McpServer } from 'mcp-mount';
import { defineEvent, events } from 'mcp-mount/events';

export function createServer() {
  const rang = defineEvent('rang', { payload: { type: 'object' } });
  const mcp = new McpServer({ name: 'Bell', extensions: [events([rang])] });
  mcp.tool('ring', {}, () => rang.emit({}, 'everyone'));
  return mcp;
}
