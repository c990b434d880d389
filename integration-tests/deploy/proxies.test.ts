import { describe, expect, test } from 'vitest';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { echo, expectNoticeByNotice, expectStepByStep, modern } from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { ERAS, textOf } from '@mcp-mount/test-support/messages';
import { startNginx } from '@mcp-mount/test-support/nginx';
import { programPath } from '@mcp-mount/test-support/programs';
import { documented, startCaddy, startHaproxy } from '@mcp-mount/test-support/proxies';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { roundRobin } from '../../examples/cluster/nginx.js';

async function behindNginx(config) {
  return { url: `${(await startNginx(config)).origin}/mcp` };
}

const portsOf = (sites) => sites.map(({ port }) => port);
const RESENDING = [
  ['nginx', 'the manual', (sites) => behindNginx(documented('nginx', sites))],
  ['nginx', 'the example', (sites) => behindNginx((port) => roundRobin(port, portsOf(sites)))],
  ['haproxy', 'the manual', (sites) => startHaproxy(documented('haproxy', sites))],
];
const PROXIES = [
  ...RESENDING,
  ['caddy', 'the manual', (sites) => startCaddy(documented('caddyfile', sites))],
];

const TIMEOUT_MS = 1000;
const before = (app) => app.get('/healthz', async () => 'ok');
const call = async (url, name) => fetchHttp(url, modern('tools/call', { name }));

/** Two replicas, which note each run of their tools. */
async function startPair(fastify) {
  const runs = [];
  async function startOne() {
    const server = createServer();
    server.tool('address', {}, (_args, ctx) => ctx.requestContext.request.headers['x-forwarded-for']);
    server.tool('cut', {}, (_args, ctx) => {
      runs.push('cut');
      ctx.requestContext.request.raw.socket.destroy();
    });
    server.tool('slow', {}, (_args, ctx) => {
      runs.push('slow');
      return ctx.callTool('sleep', { ms: 1.5 * TIMEOUT_MS }).then(textOf);
    });
    return FASTIFY.start({ server, before, fastify });
  }
  return { sites: [await startOne(), await startOne()], runs };
}

describe.each(PROXIES)('behind %s, as %s sets it up', (program, _source, start) => {
  const testIfInstalled = test.runIf(programPath(program));

  testIfInstalled('progress and notifications arrive one by one', async () => {
    const server = createServer();
    const site = await FASTIFY.start({ server, before });
    const { url } = await start([site, site]);
    for (const era of ERAS) {
      const client = new HttpWireClient(url, { era });
      whenFinished(() => client.close());
      await client.connect();
      await expectStepByStep(client, server);
      await expectNoticeByNotice(client, server);
    }
  });

  testIfInstalled(
    "a tool runs once if it is slow or loses its connection, and sees the client's address",
    async () => {
      const { sites, runs } = await startPair({ connectionTimeout: TIMEOUT_MS, handlerTimeout: TIMEOUT_MS });
      const { url } = await start(sites);
      expect(textOf((await call(url, 'address')).body.result)).toBe('127.0.0.1');
      expect((await call(url, 'cut')).status).toBe(502);
      expect(textOf((await call(url, 'slow')).body.result)).toBe('slept');
      expect(runs).toEqual(['cut', 'slow']);
    },
  );
});

describe.each(RESENDING)('%s, as %s sets it up', (program, _source, start) => {
  test.runIf(programPath(program))(
    'sends calls of 60 kB past a replica that drains or has stopped',
    async () => {
      const { sites } = await startPair();
      const { url } = await start(sites);
      async function statuses() {
        const calls = Array.from({ length: 8 }, () => echo(url, {}, { text: 'x'.repeat(60_000) }));
        return new Set((await Promise.all(calls)).map(({ status }) => status));
      }

      await sites[0].server.close();
      expect((await echo(sites[0].url)).status).toBe(503);
      expect(await statuses()).toEqual(new Set([200]));
      await sites[0].close();
      expect(await statuses()).toEqual(new Set([200]));
    },
  );
});

test.runIf(programPath('nginx'))(
  "nginx for replicas passes a large call, and the last replica's 503",
  async () => {
    const { sites } = await startPair();
    const { url } = await behindNginx(documented('nginx', sites));
    expect((await echo(url, {}, { text: 'x'.repeat(2_000_000) })).status).toBe(200);
    for (const { server } of sites) await server.close();
    const { status, headers, body } = await echo(url);
    expect([status, headers['retry-after'], body.error.code]).toEqual([503, '1', -32603]);
  },
);
