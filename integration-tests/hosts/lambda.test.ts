import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import awsLambdaFastify from '@fastify/aws-lambda';
import { Client as OlderClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import express from 'express';
import Fastify from 'fastify';
import { Hono } from 'hono';
import { handle } from 'hono/aws-lambda';
import { mcpMiddleware } from 'mcp-mount/express';
import { mcpPlugin } from 'mcp-mount/fastify';
import { fetchHandler } from 'mcp-mount/fetch';
import { nodeHandler } from 'mcp-mount/node';
import serverless from 'serverless-http';
import { describe, expect, test } from 'vitest';
import { modern, withProgress } from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { ERAS, LEGACY, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';

const FUNCTIONS = {
  '@fastify/aws-lambda': (options) => awsLambdaFastify(Fastify().register(mcpPlugin, options)),
  'serverless-http with Express': (options) => serverless(express().use(mcpMiddleware(options))),
  'serverless-http with nodeHandler': (options) => serverless(nodeHandler(options)),
  "Hono's adapter": (options) => handle(new Hono().mount('/', fetchHandler(options))),
};

/** Stands for API Gateway: turns a request into an event of its format 2.0, and sends the function's result. */
async function startGateway(createFunction) {
  const server = createServer({ replay: true });
  const invoke = createFunction({ server, streams: false, heartbeatMs: 10 });
  const gateway = { server, running: 0, types: new Set() };
  const httpServer = createHttpServer(async (request, response) => {
    const { method, url: path, headers } = request;
    const event = {
      version: '2.0',
      routeKey: '$default',
      rawPath: path,
      rawQueryString: '',
      headers: { ...headers },
      requestContext: { domainName: headers.host, http: { method, path, sourceIp: '192.0.2.1' } },
      body: (await buffer(request)).toString() || undefined,
      isBase64Encoded: false,
    };
    gateway.running++;
    const result = await invoke(event, {});
    gateway.running--;
    if (result.body) gateway.types.add(result.headers['content-type']);
    response
      .writeHead(result.statusCode, result.headers)
      .end(result.body, result.isBase64Encoded ? 'base64' : 'utf8');
  });
  await once(httpServer.listen(0, '127.0.0.1'), 'listening');
  whenFinished(async () => {
    await server.close({ drainMs: 0 });
    httpServer.close().closeAllConnections();
  });
  return Object.assign(gateway, { url: `http://127.0.0.1:${httpServer.address().port}/mcp` });
}

describe.each(Object.entries(FUNCTIONS))('streams: false through %s', (_name, createFunction) => {
  test.each(ERAS)('serves the official client of %s in JSON, and no function is held', async (era) => {
    const gateway = await startGateway(createFunction);
    const client = await connectOfficial(gateway.url, { era });
    const { extensions: _extensions, ...capabilities } = client.getServerCapabilities();
    expect(capabilities).toEqual({ tools: {}, prompts: {}, resources: {}, completions: {} });

    expect(textOf(await client.callTool({ name: 'progress' }, { onprogress() {} }))).toBe('done');
    expect(textOf(await client.callTool({ name: 'sleep', arguments: { ms: 50 } }))).toBe('slept');
    const large = await client.callTool({ name: 'repeat', arguments: { text: 'é', times: 500_000 } });
    expect(textOf(large) === 'é'.repeat(500_000)).toBe(true);

    client.setRequestHandler('elicitation/create', () => ({ action: 'decline' }));
    const asked = client.callTool({ name: 'confirm' });
    if (era === MODERN) expect(textOf(await asked)).toBe('decline');
    else await expect(asked).rejects.toThrow('streams: false');
    expect(gateway).toMatchObject({ running: 0, types: new Set(['application/json; charset=utf-8']) });
  });

  test('serves the first generation of the SDK, whose GET is no error', async () => {
    const gateway = await startGateway(createFunction);
    const errors = [];
    const client = Object.assign(new OlderClient({ name: 'older', version: '1' }), {
      onerror: (error) => errors.push(error),
    });
    whenFinished(() => client.close());
    await client.connect(new StreamableHTTPClientTransport(new URL(gateway.url)));
    expect(textOf(await client.callTool({ name: 'echo', arguments: { a: 1 } }))).toBe('{"a":1}');
    await expect.poll(() => gateway.running).toBe(0);
    expect(errors).toEqual([]);
  });

  test('refuses what needs a stream at once, with the reason', async () => {
    const { url } = await startGateway(createFunction);
    const session = await new HttpWireClient(url, { era: LEGACY }).connect();
    const replies = [
      await fetchHttp(url, modern('subscriptions/listen', { notifications: {} })),
      await session.sendRaw({
        jsonrpc: '2.0',
        id: 1,
        method: 'resources/subscribe',
        params: { uri: 'depot://shelf/1' },
      }),
      await fetchHttp(url, { method: 'GET', headers: session.headersFor({}) }),
    ];
    expect(replies.map(({ status }) => status)).toEqual([200, 200, 405]);
    for (const { body } of replies) expect(body.error.message).toContain('streams: false');

    const streamOnly = await fetchHttp(
      url,
      modern('tools/call', withProgress('progress'), { accept: 'text/event-stream' }),
    );
    expect([streamOnly.headers['content-type'], streamOnly.messages.length]).toEqual([
      'application/json; charset=utf-8',
      1,
    ]);
    expect((await session.endSession()).status).toBe(204);
  });
});
