import { McpServer, memoryBackend } from 'mcp-mount';
import { redisBackend } from 'mcp-mount/redis';
import { EXPRESS, FASTIFY } from './hosts.js';
import { recordingLogger } from './logger.js';
import { programPath } from './programs.js';
import { startRedis } from './redis.js';
import { WITH_TASKS, withTaskMethods } from './task-client.js';

export const HAS_REDIS = Boolean(programPath('redis-server'));

/** Serves the tools that `addTools(mcp)` registers. `client` takes tasks, as do those from `connect`. */
export async function serve(addTools, { host = FASTIFY, mount, ...options } = {}) {
  const logger = recordingLogger();
  const server = new McpServer({ name: 'Tasks', logger, backend: memoryBackend(), ...options });
  addTools(server);
  const site = await host.start({ server, ...mount });
  const connect = async (clientOptions) =>
    withTaskMethods(await site.connect({ capabilities: WITH_TASKS, ...clientOptions }));
  return { ...site, connect, logger, client: await connect() };
}

async function serveOnRedis(addTools, options) {
  const { url } = await startRedis();
  return serve(addTools, { host: EXPRESS, backend: redisBackend({ url }), ...options });
}

/** Both places where tasks can run. The extension is the same on every host, so each takes one. */
export const STORES = [
  { name: 'in process', serve },
  ...(HAS_REDIS ? [{ name: 'on Redis', serve: serveOnRedis }] : []),
];

/** A promise that a test settles, for a handler to wait at. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return Object.assign(opened, { open });
}

/** Mount options that take the caller from a header, as an app's own authentication would. */
export const BY_HEADER = {
  auth: {
    identify: ({ headers }) => ({
      subject: headers['x-user'] ?? 'ada',
      scopes: ['books'],
      claims: { plan: 'pro' },
    }),
  },
};

/** Mount options for tokens that simply spell out their caller. */
export const BY_TOKEN = {
  publicUrl: 'https://shop.example/mcp',
  auth: {
    verify: (token) => ({ subject: 'ada', ...JSON.parse(Buffer.from(token, 'base64url').toString()) }),
    authorizationServers: ['https://id.example'],
  },
};

/** The options of a client that has such a token. */
export function tokenOf(caller) {
  return {
    headers: { authorization: `Bearer ${Buffer.from(JSON.stringify(caller)).toString('base64url')}` },
  };
}
