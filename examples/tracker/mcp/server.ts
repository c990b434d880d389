import { McpServer } from 'mcp-mount';
import { skills } from 'mcp-mount/skills';
import { confirmAndAudit } from './confirm.js';
import { loadCardTools } from './custom-fields.js';
import { importCards } from './import-cards.js';

export const mcp = new McpServer({
  name: 'Tracker',
  extensions: [await skills({ directory: new URL('../skills', import.meta.url) })],
});

mcp.source('custom-fields', { key: (auth) => auth?.tenant }, loadCardTools);
mcp.use(confirmAndAudit);
mcp.addTool(importCards);
