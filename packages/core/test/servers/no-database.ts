import { McpServer } from 'mcp-mount';

/** A server whose lifespan fails to start. */
export function createServer() {
  return new McpServer({
    name: 'no-database',
    async *lifespan() {
      yield await Promise.reject(new Error('no database'));
    },
  });
}
