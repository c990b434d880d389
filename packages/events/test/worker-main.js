// A process that only delivers the board's webhooks.
import { McpServer } from 'mcp-mount';
import { defineEvent, events } from 'mcp-mount/events';
import { postgresBackend } from 'mcp-mount/postgres';
import { redisBackend } from 'mcp-mount/redis';

const [url, receiver, secrets] = JSON.parse(process.argv[2]);
const backend = (url.startsWith('redis') ? redisBackend : postgresBackend)({ url, lockMs: 1000 });
const moved = defineEvent('card.moved', { payload: { type: 'object' } });
const extensions = [events([moved], { privateOrigins: [receiver] })];
await new McpServer({ name: 'Board', secrets, backend, extensions }).start();
