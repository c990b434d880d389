import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { whenFinished } from './cleanup.js';
import { FASTIFY, stdioCommand } from './hosts.js';
import { CAPABILITIES, ERAS, MODERN } from './messages.js';

/** Connects the official client. `to` is a URL, or a command to start. It closes with its test. */
export async function connectOfficial(
  to,
  { era = MODERN, capabilities = CAPABILITIES, transportOptions, ...options } = {},
) {
  const versionNegotiation = { mode: era === MODERN ? { pin: MODERN } : 'legacy' };
  const client = new Client(
    { name: 'official', version: '1.0.0' },
    { capabilities, versionNegotiation, ...options },
  );
  const transport =
    typeof to === 'string'
      ? new StreamableHTTPClientTransport(new URL(to), transportOptions)
      : new StdioClientTransport({ ...to, stderr: 'ignore' });
  whenFinished(() => client.close());
  await client.connect(transport);
  return client;
}

/** Both transports in both eras. `connect(moduleUrl)` serves that module's `createServer` to the official client. */
export const OFFICIAL_TARGETS = ERAS.flatMap((era) => [
  {
    name: `${FASTIFY.name}, ${era}`,
    era,
    isHttp: true,
    async connect(moduleUrl, { serverOptions, ...options } = {}) {
      const { createServer } = await import(String(moduleUrl));
      const { url } = await FASTIFY.start({ server: createServer(serverOptions) });
      return connectOfficial(url, { era, ...options });
    },
  },
  {
    name: `stdio, ${era}`,
    era,
    isHttp: false,
    connect: (moduleUrl, { serverOptions, ...options } = {}) =>
      connectOfficial(stdioCommand(moduleUrl, { serverOptions }), { era, ...options }),
  },
]);

/** Each era on one host, for a feature that does not depend on the transport. */
export const OFFICIAL_ERA_TARGETS = OFFICIAL_TARGETS.filter(({ isHttp }) => isHttp);
