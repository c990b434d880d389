import { describe, expect, test } from 'vitest';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { EXPRESS } from '@mcp-mount/test-support/hosts';
import { ERAS } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { documented, startCaddy, startHaproxy } from '@mcp-mount/test-support/proxies';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { echo, expectNoticeByNotice, expectStepByStep } from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';

const before = (app) => app.get('/healthz', (_request, response) => response.end());

describe.each([
  ['haproxy', (sites) => startHaproxy(documented('haproxy', sites))],
  ['caddy', (sites) => startCaddy(documented('caddyfile', sites))],
])('behind the documented config of %s', (program, start) => {
  test.runIf(programPath(program))('progress and notifications arrive one by one', async () => {
    const server = createServer();
    const site = await EXPRESS.start({ server, before });
    const { url } = await start([site, site]);
    for (const era of ERAS) {
      const client = new HttpWireClient(url, { era });
      whenFinished(() => client.close());
      await client.connect();
      await expectStepByStep(client, server);
      await expectNoticeByNotice(client, server);
    }
  });
});

test.runIf(programPath('haproxy'))('HAProxy sends a call of 60 kB past a replica that drains', async () => {
  const sites = [
    await EXPRESS.start({ server: createServer() }),
    await EXPRESS.start({ server: createServer() }),
  ];
  const { url } = await startHaproxy(documented('haproxy', sites));
  await sites[0].server.close();
  const text = 'x'.repeat(60_000);
  expect((await echo(sites[0].url, {}, { text })).status).toBe(503);
  for (let turn = 0; turn < 4; turn++) expect((await echo(url, {}, { text })).status).toBe(200);
});
