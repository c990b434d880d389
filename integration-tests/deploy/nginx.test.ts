import { setTimeout as delay } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { beforeSuite, whenFinished } from '@mcp-mount/test-support/cleanup';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { ERAS, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { startNginx } from '@mcp-mount/test-support/nginx';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { programPath } from '@mcp-mount/test-support/programs';
import { documented } from '@mcp-mount/test-support/proxies';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import {
  echo,
  expectNoticeByNotice,
  expectStepByStep,
  modern,
  TOOLS_CHANGED,
} from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';

const READ_TIMEOUT_MS = 2000;
const SHOP = { host: 'shop.example' };

/** Runs the manual's config for one process, with a read timeout that a test can outwait. */
async function proxy(site) {
  const config = documented('nginx', [site]);
  const { origin } = await startNginx((port) => `proxy_read_timeout ${READ_TIMEOUT_MS}ms;\n${config(port)}`);
  return `${origin}/mcp`;
}

function connect(url, era) {
  const client = new HttpWireClient(url, { era, headers: SHOP });
  whenFinished(() => client.close());
  return client.connect();
}

describe.skipIf(!programPath('nginx'))('behind nginx', () => {
  const secrets = ['a secret that all replicas of this test share'];
  const server = createServer({ secrets });
  const options = { publicUrl: 'https://shop.example/mcp', heartbeatMs: 200 };
  let url;
  beforeSuite(async () => {
    const allowed = { allowedHosts: ['internal.example'], allowedOrigins: ['https://app.example'] };
    url = await proxy(await FASTIFY.start({ server, ...options, ...allowed }));
  });

  test.each(ERAS)('progress and notifications arrive one by one in %s', async (era) => {
    const client = await connect(url, era);
    await expectStepByStep(client, server);
    await expectNoticeByNotice(client, server);
  });

  test('idle streams and quiet calls outlive the read timeout, which ends a JSON-only call', async () => {
    const clients = await Promise.all(ERAS.map((era) => connect(url, era)));
    const hold = { name: 'hold', arguments: { key: 'quiet' } };
    const streams = await Promise.all(clients.map((client) => client.listen({ toolsListChanged: true })));
    const calls = clients.map((client) => client.send('tools/call', hold));
    const jsonOnly = clients[0].send('tools/call', hold, { headers: { accept: 'application/json' } });

    expect((await jsonOnly.response).statusCode).toBe(504);
    await delay(READ_TIMEOUT_MS / 4);
    server.gates.open('quiet', 'at last');
    await server.notifyToolsChanged();
    for (const call of calls) expect(textOf((await call.reply()).result)).toBe('at last');
    for (const stream of streams) expect((await stream.inbox.take()).method).toBe(TOOLS_CHANGED);
  });

  test('a client that hangs up cancels its call', async () => {
    const call = (await connect(url, MODERN)).send('tools/call', {
      name: 'hold',
      arguments: { key: 'left' },
    });
    await server.gates.passed('left started');
    call.hangUp();
    await expect(server.gates.passed('left aborted')).resolves.toBeUndefined();
  });

  test.each(ERAS)('the official client is asked a question in %s', async (era) => {
    const client = await connectOfficial(url, { era });
    client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: { sure: true } }));
    expect(textOf(await client.callTool({ name: 'confirm', arguments: {} }))).toBe('accept');
  });

  test.each([
    [{ host: 'shop.example', origin: 'https://shop.example' }, 200],
    [{ host: 'internal.example:8443', origin: 'https://app.example' }, 200],
    [{ host: 'other.example', 'x-forwarded-host': 'shop.example' }, 403],
    [{ host: 'shop.example', origin: 'https://other.example' }, 403],
  ])('%j gets %i', async (headers, status) => {
    expect((await echo(url, headers)).status).toBe(status);
  });

  test("nginx's own limits are 1 MiB for a body and 8 KiB for a header's line", async () => {
    const { body, headers } = modern('tools/list', {}, SHOP);
    const withBody = (bytes) => fetchHttp(url, { headers, body: JSON.stringify(body).padEnd(bytes) });
    const withLine = (bytes) => {
      const uri = 'depot://shelf/'.padEnd(bytes - 'mcp-name: \r\n'.length, 'x');
      return fetchHttp(url, modern('resources/read', { uri }, SHOP));
    };
    const responses = [withBody(2 ** 20), withBody(2 ** 20 + 1), withLine(8192), withLine(8193)];
    expect((await Promise.all(responses)).map(({ status }) => status)).toEqual([200, 413, 200, 400]);
  });
});
