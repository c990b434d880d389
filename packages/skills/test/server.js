import { McpServer } from 'mcp-mount';
import { skills } from 'mcp-mount/skills';

export const FOLDER = new URL('../../../integration-tests/conformance/fixture/skills/', import.meta.url);

const extension = await skills({ directory: FOLDER, cache: { ttlMs: 60_000, scope: 'public' } });

export const createServer = (options) => new McpServer({ name: 'shop', extensions: [extension], ...options });
