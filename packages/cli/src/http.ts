import { createServer, type Server } from 'node:http';
import type { McpServer } from '#core';
import { nodeHandler } from '#node';

/** Serves `/mcp` with no framework. */
export function createHttpServer(server: McpServer): Server {
  return createServer(nodeHandler({ server }));
}
