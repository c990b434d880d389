import { createRequire } from 'node:module';
import { createMCPClient } from '@ai-sdk/mcp';
import { Experimental_StdioMCPTransport as AiStdioTransport } from '@ai-sdk/mcp/mcp-stdio';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { FASTIFY, stdioCommand } from '@mcp-mount/test-support/hosts';
import { LEGACY, MODERN } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { tempFolder } from '@mcp-mount/test-support/programs';

// Each client connects to a URL or starts a command, and gives the methods of the official client.

async function connectSdk1(to) {
  const client = new Client({ name: 'sdk', version: '1.0.0' });
  whenFinished(() => client.close());
  await client.connect(
    typeof to === 'string'
      ? new StreamableHTTPClientTransport(new URL(to))
      : new StdioClientTransport({ ...to, stderr: 'ignore' }),
  );
  const callTool = client.callTool.bind(client);
  return Object.assign(client, { callTool: (params, options) => callTool(params, undefined, options) });
}

async function connectAiSdk(to, era) {
  // On stdio it would fall back to a handshake if the server took over a second to start.
  const transport =
    typeof to === 'string'
      ? { type: 'http', url: to }
      : Object.assign(new AiStdioTransport(to), { waitsForProtocolVersionDiscovery: true });
  const client = await createMCPClient({ transport, protocolVersionDiscovery: era === MODERN });
  whenFinished(() => client.close());
  return client;
}

/** A desktop host's view: a legacy client on stdio, and the bridge between it and the URL. */
function connectThroughBridge(url, era) {
  const bridge = createRequire(import.meta.url).resolve('mcp-remote/dist/proxy.js');
  return connectSdk1({
    command: process.execPath,
    args: [bridge, url, '--protocol', era === MODERN ? 'auto' : 'legacy'],
    env: { MCP_REMOTE_CONFIG_DIR: tempFolder('mcp-remote') },
  });
}

const CLIENTS = [
  {
    library: '@modelcontextprotocol/client',
    eras: [MODERN, LEGACY],
    connect: (to, era) => connectOfficial(to, { era }),
  },
  { library: '@modelcontextprotocol/sdk 1', eras: [LEGACY], connect: connectSdk1 },
  { library: '@ai-sdk/mcp', eras: [MODERN, LEGACY], connect: connectAiSdk },
  { library: 'mcp-remote', eras: [MODERN, LEGACY], connect: connectThroughBridge },
];

const STDIO = { name: 'stdio' };

async function serve(host, moduleUrl) {
  if (host === STDIO) return stdioCommand(moduleUrl);
  const { createServer } = await import(String(moduleUrl));
  return (await host.start({ server: createServer() })).url;
}

/** Each client, in each era that it speaks, on each transport that it has. */
export const REAL_TARGETS = CLIENTS.flatMap(({ library, eras, connect }) =>
  eras.flatMap((era) =>
    [FASTIFY, ...(library === 'mcp-remote' ? [] : [STDIO])].map((host) => ({
      name: `${host.name}, ${era}, ${library}`,
      host,
      era,
      library,
      connect: async (moduleUrl) => connect(await serve(host, moduleUrl), era),
    })),
  ),
);
