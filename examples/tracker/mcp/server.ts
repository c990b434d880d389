import { McpServer, memoryBackend } from 'mcp-mount';
import { events } from 'mcp-mount/events';
import { files } from 'mcp-mount/files';
import { postgresBackend } from 'mcp-mount/postgres';
import { resultPages } from 'mcp-mount/results';
import { skills } from 'mcp-mount/skills';
import { MAX_ATTACHMENT_BYTES } from '../app/attachments.js';
import { pool } from '../app/db.js';
import { auditCall } from './audit-call.js';
import { cardMoved } from './card-moved.js';
import { loadCardTools } from './custom-fields.js';
import { importCards } from './import-cards.js';

/** Where receiver.ts listens. A receiver with a public HTTPS address needs no entry. */
const receiver = `http://127.0.0.1:${process.env.RECEIVER_PORT || 4000}`;

export const mcp = new McpServer({
  name: 'Tracker',
  backend: pool ? postgresBackend({ pool }) : memoryBackend(),
  onCall: auditCall,
  extensions: [
    resultPages(),
    events([cardMoved], { privateOrigins: [receiver] }),
    files({ maxUploadBytes: MAX_ATTACHMENT_BYTES }),
    await skills({ directory: new URL('../skills', import.meta.url) }),
  ],
});

mcp.source('custom-fields', { key: (auth) => auth?.tenant }, loadCardTools);
mcp.addTool(importCards);
