import { setTimeout as delay } from 'node:timers/promises';
import { createMCPClient } from '@ai-sdk/mcp';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { Client as Client1_10 } from 'sdk-1.10/client/index.js';
import { StreamableHTTPClientTransport as Http1_10 } from 'sdk-1.10/client/streamableHttp.js';
import { describe, expect, test } from 'vitest';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { CAPABILITIES, CLIENT_INFO, LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { programPath } from '@mcp-mount/test-support/programs';
import { startCaddy } from '@mcp-mount/test-support/proxies';
import { startRedis } from '@mcp-mount/test-support/redis';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { begin, carried, createServer, startReplicas, YES } from './server.js';

const CUT_MS = 2000;

/** Each gives `call(params, options)`, and answers a question with `onQuestion`. */
const CLIENTS = {
  async '@modelcontextprotocol/client 2'(url, onQuestion, fetch) {
    const client = await connectOfficial(url, { era: LEGACY, transportOptions: { fetch } });
    client.setRequestHandler('elicitation/create', onQuestion);
    return { client, call: (params, options) => client.callTool(params, options) };
  },
  async '@modelcontextprotocol/sdk 1'(url, onQuestion, fetch) {
    const client = new Client(CLIENT_INFO, { capabilities: CAPABILITIES });
    client.setRequestHandler(ElicitRequestSchema, onQuestion);
    return connectSdk1(client, new StreamableHTTPClientTransport(new URL(url), { fetch }));
  },
};

async function connectSdk1(client, transport) {
  whenFinished(() => client.close());
  await client.connect(transport);
  return { client, call: (params, options) => client.callTool(params, undefined, options) };
}

/** Two replicas in round robin behind Caddy, which cuts every response after `CUT_MS`. */
async function startBehindCutter(options) {
  const sites = await startReplicas(await startRedis(), { heartbeatMs: 200, ...options });
  const upstreams = sites.map(({ port }) => `127.0.0.1:${port}`).join(' ');
  const { url } = await startCaddy(
    (port) =>
      `http://127.0.0.1:${port} {\nreverse_proxy ${upstreams} {\nlb_policy round_robin\nbuffer_requests\n}\n}`,
    `servers {\ntimeouts {\nwrite ${CUT_MS}ms\n}\n}`,
  );
  return { url, runs: () => sites.flatMap(({ server }) => server.runs) };
}

describe.runIf(programPath('caddy') && programPath('redis-server'))(
  'behind a proxy that cuts every response',
  () => {
    test('a long call and a slow answer pass with maxStreamMs, and no client sees an error', async () => {
      const { url, runs } = await startBehindCutter({ maxStreamMs: CUT_MS / 4 });
      async function callWith(connect) {
        const [progress, errors] = [[], []];
        let questions = 0;
        const { client, call } = await connect(url, () => (questions++, delay(CUT_MS, YES)));
        client.onerror = (error) => errors.push(error);
        const onprogress = (each) => progress.push(each.progress);
        const result = await call(
          { name: 'long', arguments: { ms: CUT_MS * 1.5, asks: true } },
          { onprogress },
        );
        expect([textOf(result), questions, progress.at(-1), errors]).toEqual(['accept', 1, 10, []]);
        expect(progress).toEqual([...new Set(progress)].sort((a, b) => a - b));
      }
      await Promise.all(Object.values(CLIENTS).map(callWith));
      expect(runs()).toEqual(['long', 'long']);
    });

    test('without it the stream is cut, and even a client of 2024-11-05 resumes', async () => {
      const { url, runs } = await startBehindCutter();
      const args = { ms: CUT_MS * 2.5, asks: false };
      const connections = [
        ...Object.values(CLIENTS).map((connect) => connect(url, () => YES)),
        connectSdk1(new Client1_10(CLIENT_INFO), new Http1_10(new URL(url))),
      ];
      const results = connections.map(async (connection) =>
        textOf(await (await connection).call({ name: 'long', arguments: args }, { onprogress() {} })),
      );
      const unresumed = await begin(await new HttpWireClient(url, { era: LEGACY }).connect(), 'long', args);
      expect(await carried(unresumed)).not.toContain('done');
      expect(await Promise.all(results)).toEqual(['done', 'done', 'done']);
      expect(runs()).toHaveLength(4);
    });
  },
);

test('a client that comes back after an error reply is told to stop', async () => {
  const { url } = await FASTIFY.start({ server: createServer() });
  const statuses = [];
  const watchingFetch = async (target, init) => {
    const response = await fetch(target, init);
    if (init.headers.has('last-event-id')) statuses.push(response.status);
    return response;
  };
  const { call } = await CLIENTS['@modelcontextprotocol/sdk 1'](url, () => YES, watchingFetch);
  await expect(call({ name: 'fail' }, { onprogress() {} })).rejects.toThrow('Closed.');
  await expect.poll(() => statuses).toEqual([204]);
});

test('the AI SDK, which cannot parse a message without data, passes over the priming event', async () => {
  const { url, server } = await FASTIFY.start({ server: createServer(), heartbeatMs: 20 });
  const errors = [];
  const onUncaughtError = (error) => errors.push(error);
  const client = await createMCPClient({
    transport: { type: 'http', url },
    protocolVersionDiscovery: false,
    onUncaughtError,
  });
  whenFinished(() => client.close());
  const result = await client.callTool({ name: 'long', arguments: { ms: 200, asks: false } });
  expect([textOf(result), server.runs, errors]).toEqual(['done', ['long'], []]);
});
