import { setTimeout as delay } from 'node:timers/promises';
import { McpError, McpServer } from 'mcp-mount';
import { z } from 'zod';
import { backendAt } from '@mcp-mount/test-support/backends';
import { Gates } from '@mcp-mount/test-support/gates';
import { EXPRESS, FASTIFY } from '@mcp-mount/test-support/hosts';
import { sendHttp } from '@mcp-mount/test-support/http';

const SURE = z.object({ sure: z.boolean() });
export const YES = { action: 'accept', content: { sure: true } };

/** `runs` names each tool that was started, and `gates` paces them. */
export function createServer(options) {
  const mcp = new McpServer({ name: 'Works', ...options });
  const gates = new Gates(mcp);
  const runs = [];
  const input = z.object({ key: z.string().default('work'), size: z.number().default(0) });

  mcp.resource('book://{id}', {}, ({ id }) => id);
  mcp.tool('work', { input }, async ({ key, size }, ctx) => {
    runs.push(key);
    await ctx.reportProgress(1);
    await gates.passed(`${key} may go on`);
    for (const step of [2, 3]) await ctx.reportProgress(step);
    gates.open(`${key} has gone on`);
    await gates.passed(`${key} may end`);
    setImmediate(() => gates.open(`${key} has ended`));
    return 'done'.padEnd(size, '.');
  });
  mcp.tool('quiet', {}, () => gates.passed('quiet may end'));
  mcp.tool('fail', {}, async (_args, ctx) => {
    await ctx.reportProgress(1);
    throw new McpError(4001, 'Closed.');
  });
  mcp.tool('ask', { input: z.looseObject({ key: z.string().default('ask') }) }, async ({ key }, ctx) => {
    ctx.signal.addEventListener('abort', () => gates.open(`${key} was aborted`));
    await ctx.step('prepare', async () => {
      runs.push(key);
      await ctx.reportProgress(1);
      await gates.passed('ask may go on');
    });
    setImmediate(() => gates.open(`${key} has asked`));
    return (await ctx.elicit('Sure?', SURE)).action;
  });
  mcp.tool('long', { input: z.object({ ms: z.number(), asks: z.boolean() }) }, async ({ ms, asks }, ctx) => {
    await ctx.step('work', async () => {
      runs.push('long');
      for (let step = 1; step <= 10; step++) await delay(ms / 10, await ctx.reportProgress(step, 10));
    });
    return asks ? (await ctx.elicit('Sure?', SURE)).action : 'done';
  });
  return Object.assign(mcp, { gates, runs });
}

/** Starts a call, and waits for its first progress. */
export async function begin(client, name, args = {}, options) {
  const call = client.send('tools/call', { name, arguments: args, _meta: { progressToken: 1 } }, options);
  await call.inbox.take('notifications/progress');
  return call;
}

export const eventIds = ({ text }) => [...text.matchAll(/^id: (.*)$/gm)].map(([, id]) => id);

/** By the ports of the client and the server, a promise that the server has seen that connection close. */
const closings = new Map();

/** Starts a host on which `breakStream` works. */
export async function startSite(host, { server = createServer(), ...options } = {}) {
  const site = await host.start({ server, ...options });
  site.httpServer.on('connection', (socket) => {
    closings.set(
      `${socket.remotePort} ${socket.localPort}`,
      new Promise((resolve) => socket.on('close', () => setImmediate(resolve))),
    );
  });
  return site;
}

/** Two replicas on different hosts that share this Redis. */
export async function startReplicas({ url }, options) {
  const sites = [];
  for (const host of [FASTIFY, EXPRESS]) {
    const server = createServer({ backend: backendAt({ url }) });
    await server.start();
    sites.push(await startSite(host, { server, ...options }));
  }
  return sites;
}

/** Hangs up, and waits until the server has seen that. Gives the id to resume with. */
export async function breakStream(exchange) {
  const { socket } = await exchange.response;
  const closed = closings.get(`${socket.localPort} ${socket.remotePort}`);
  exchange.hangUp();
  await closed;
  return eventIds(exchange).at(-1);
}

export function resume(client, lastEventId, { url } = client) {
  const headers = client.headersFor({}, { accept: 'text/event-stream', 'last-event-id': lastEventId });
  return sendHttp(url, { method: 'GET', headers });
}

/** What a response carried, once it has ended: progress as numbers, the text of a result, and otherwise the method. */
export async function carried({ inbox }) {
  await inbox.closed();
  return inbox.messages.map(
    ({ method, params, result, error }) =>
      params?.progress ?? method ?? error?.message ?? result.content[0].text,
  );
}
