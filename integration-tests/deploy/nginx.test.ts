import { readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { beforeSuite, whenFinished } from '@mcp-mount/test-support/cleanup';
import { FRAMEWORKS } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { ERAS, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { startNginx } from '@mcp-mount/test-support/nginx';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { programPath } from '@mcp-mount/test-support/programs';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import {
  echo,
  expectNoticeByNotice,
  expectStepByStep,
  modern,
  TOOLS_CHANGED,
} from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';

const page = readFileSync(new URL('../../docs/deploy.md', import.meta.url), 'utf8');
const [MINIMAL, REPLICATED] = [...page.matchAll(/^```nginx\n([^]*?)^```$/gm)].map((match) => match[1]);
const READ_TIMEOUT_MS = 2000;
const SHOP = { host: 'shop.example' };

/** Runs a config of the manual on loopback ports, with a read timeout that a test can outwait. */
async function proxy(config, sites) {
  const { origin } = await startNginx(
    (port) =>
      `proxy_read_timeout ${READ_TIMEOUT_MS}ms;\n` +
      config
        .replace('listen 80;', `listen 127.0.0.1:${port};`)
        .replace(/127\.0\.0\.1:300(\d)\b/g, (_all, index) => `127.0.0.1:${sites[index].port}`),
  );
  return `${origin}/mcp`;
}

function connect(url, era) {
  const client = new HttpWireClient(url, { era, headers: SHOP });
  whenFinished(() => client.close());
  return client.connect();
}

describe.skipIf(!programPath('nginx')).each(FRAMEWORKS)('behind nginx, $name', (host) => {
  const secrets = ['a secret that all replicas of this test share'];
  const server = createServer({ secrets });
  const options = { publicUrl: 'https://shop.example/mcp', heartbeatMs: 200 };
  let url;
  beforeSuite(async () => {
    const allowed = { allowedHosts: ['internal.example'], allowedOrigins: ['https://app.example'] };
    url = await proxy(MINIMAL, [await host.start({ server, ...options, ...allowed })]);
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

  test('the config for replicas takes a large call, and routes past one that drains', async () => {
    const servers = [createServer({ secrets }), createServer({ secrets })];
    const sites = [];
    for (const each of servers) sites.push(await host.start({ server: each, ...options }));
    const balanced = await proxy(REPLICATED, sites);
    expect((await echo(balanced, SHOP, { text: 'x'.repeat(2_000_000) })).status).toBe(200);

    await servers[0].close();
    for (const era of ERAS) await expectStepByStep(await connect(balanced, era), servers[1]);
    for (let turn = 0; turn < 4; turn++) expect((await echo(balanced, SHOP)).status).toBe(200);
  });
});
