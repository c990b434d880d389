import { createMCPClient, ElicitationRequestSchema } from '@ai-sdk/mcp';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { describe, expect, onTestFinished, test } from 'vitest';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { LEGACY, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { createServer } from './server.js';
import { echo } from './user.js';

const capabilities = { elicitation: {} };

async function firstSdk(url) {
  const client = new Client({ name: 'sdk', version: '1.0.0' }, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, ({ params }) => echo(params));
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  return client;
}

const aiSdk = (protocolVersionDiscovery) => async (url) => {
  const client = await createMCPClient({
    transport: { type: 'http', url },
    capabilities,
    protocolVersionDiscovery,
  });
  client.onElicitationRequest(ElicitationRequestSchema, ({ params }) => echo(params));
  return client;
};

describe('on HTTP', () => {
  test.each([
    ['@modelcontextprotocol/sdk', LEGACY, firstSdk],
    ['@ai-sdk/mcp', LEGACY, aiSdk(false)],
    ['@ai-sdk/mcp', MODERN, aiSdk(true)],
  ])('%s answers questions in %s', async (_name, era, connect) => {
    const server = createServer();
    server.tool('era', {}, (_args, ctx) => ctx.requestContext.protocolVersion);
    const { url, app, httpServer = app.server } = await FASTIFY.start({ server });
    const client = await connect(url);
    onTestFinished(() => {
      // After an abort, fetch opens a spare connection, for which a closing server would wait four seconds.
      httpServer.on('connection', (socket) => socket.destroy());
      return client.close();
    });
    const call = async (name) => textOf(await client.callTool({ name, arguments: {} }));

    expect(await call('era')).toBe(era);
    expect(await call('threeInARow')).toBe('["held","a","b","c"]');
    expect(await call('together')).toBe('["a","b","a"]');
  });
});
