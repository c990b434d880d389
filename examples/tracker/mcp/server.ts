import { McpServer } from 'mcp-mount';
import { skills } from 'mcp-mount/skills';
import { auditCall } from './audit-call.js';
import { loadCardTools } from './custom-fields.js';
import { importCards } from './import-cards.js';

export const mcp = new McpServer({
  name: 'Tracker',
  onCall: auditCall,
  extensions: [await skills({ directory: new URL('../skills', import.meta.url) })],
});

mcp.source('custom-fields', { key: (auth) => auth?.tenant }, loadCardTools);
mcp.addTool(importCards);
