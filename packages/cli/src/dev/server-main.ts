// The child process in which `dev` runs the user's server.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { Socket } from 'node:net';
import { runtimeOf, type McpServer } from '#core';
import { nodeHandler } from '#node';
import { describeError } from '../errors.js';
import { loadServer, NoServer, startServer } from '../load.js';
import { stopRequested } from '../signals.js';
import { printRequests } from './request-log.js';
import { STOP_MS, type Report } from './server-process.js';
import { onDocumentRead } from './documents.js';
import { importedJson, onScriptLoaded } from './modules.js';

/** Short, since the user is waiting for the edit to show. */
const DRAIN_MS = 1000;

let server: McpServer | undefined;
let isReady = false;

function report(message: Report): void {
  // The callback takes the error of a parent that has gone.
  process.send?.(message, undefined, undefined, () => {});
}

async function stop(): Promise<void> {
  setTimeout(() => process.exit(1), STOP_MS);
  await server?.close({ drainMs: DRAIN_MS });
  process.exit();
}

if (!process.connected) process.exit();
void Promise.race([once(process, 'disconnect'), stopRequested()]).then(stop);

const reportLoad = (path: string): void => report({ mcpMount: 'loaded', path });
onScriptLoaded(reportLoad);
// A handler that reads a file gets its newest text anyway, and may well write it too.
onDocumentRead((path) => isReady || reportLoad(path));

try {
  server = await loadServer(process.argv[2]!);
  printRequests(server);
  runtimeOf(server).keepSecret(process.env.MCP_MOUNT_DEV_SECRET!);
  await startServer(server);
  const httpServer = createServer(nodeHandler({ server }));
  process.on('message', (_message, socket) => socket && httpServer.emit('connection', socket as Socket));
  isReady = true;
  importedJson().forEach(reportLoad);
  report({ mcpMount: 'ready' });
} catch (error) {
  const message = describeError(error);
  importedJson(message).forEach(reportLoad);
  report({ mcpMount: 'failed', message, hasNoServer: error instanceof NoServer });
}
