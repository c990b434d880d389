import { McpServer, memoryBackend } from 'mcp-mount';
import { files } from 'mcp-mount/files';
import { postgresBackend } from 'mcp-mount/postgres';
import { resultPages } from 'mcp-mount/results';
import { skills } from 'mcp-mount/skills';
import { MAX_ATTACHMENT_BYTES } from '../app/attachments.js';
import { pool } from '../app/db.js';
import { auditCall } from './audit-call.js';
import { loadCardTools } from './custom-fields.js';
import { importCards } from './import-cards.js';

export const mcp = new McpServer({
  name: 'Tracker',
  backend: pool ? postgresBackend({ pool }) : memoryBackend(),
  onCall: auditCall,
  extensions: [
    resultPages(),
    files({ maxUploadBytes: MAX_ATTACHMENT_BYTES }),
    await skills({ directory: new URL('../skills', import.meta.url) }),
  ],
});

mcp.source('custom-fields', { key: (auth) => auth?.tenant }, loadCardTools);
mcp.addTool(importCards);
