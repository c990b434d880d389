import { McpServer, memoryBackend } from 'mcp-mount';
import { rateLimit } from 'mcp-mount/limits';
import { as, guarded, SECRETS } from '@mcp-mount/test-support/callers';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';

export const ADA = { subject: 'ada', tenant: 'acme' };

/** A server with a limit and the tool `ping`. `outcomes` has what `onCall` was told. */
export function limitedServer(limit, { extensions = [], ...options } = {}) {
  const outcomes = [];
  const logger = { ...recordingLogger(), debug() {} };
  const server = new McpServer({
    name: 'Shop',
    secrets: SECRETS,
    backend: memoryBackend(),
    logger,
    extensions: [rateLimit(limit), ...extensions],
    onCall: ({ outcome }) => outcomes.push(outcome),
    ...options,
  });
  server.tool('ping', {}, () => 'pong');
  return Object.assign(server, { outcomes, lines: logger.lines });
}

/** Mounts a server for callers with a token, and gives the site with `as(caller)`, which connects. */
export async function serve(server) {
  const site = await FASTIFY.start({ server, ...guarded() });
  return { ...site, as: (caller, more) => site.connect({ headers: as(caller), ...more }) };
}

/** Makes that many calls at once, by turns on each client, and gives the number that passed. */
export async function passing(calls, ...clients) {
  const results = await Promise.all(
    Array.from({ length: calls }, (_, index) => clients[index % clients.length].call('ping')),
  );
  return results.filter(({ isError }) => !isError).length;
}
