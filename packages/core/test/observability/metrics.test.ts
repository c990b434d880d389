import { expect, test } from 'vitest';
import { as, guarded, SETUPS, whoami } from '@mcp-mount/test-support/callers';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { fetchHttp } from '@mcp-mount/test-support/http';
import { mirroredHeaders, modernRequest } from '@mcp-mount/test-support/messages';
import { registerSdk } from './meter.js';
import { createServer } from './server.js';

test.each(SETUPS)('an SDK that starts late gets durations in seconds, on $name', async ({ host, era }) => {
  const client = await (await host.start({ server: createServer() })).connect({ era });
  await client.call('search');
  const collect = registerSdk();
  const startedAt = performance.now();
  await client.call('search');
  await client.call('search');
  const seconds = (performance.now() - startedAt) / 1000;

  const { descriptor, dataPoints } = await collect();
  expect(descriptor).toMatchObject({ name: 'mcp.server.operation.duration', unit: 's' });
  expect(dataPoints.map(({ attributes }) => attributes)).toEqual([
    {
      'mcp.method.name': 'tools/call',
      'mcp.protocol.version': era,
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': 'search',
      'network.transport': 'tcp',
      'network.protocol.name': 'http',
      'mcp_mount.outcome': 'ok',
      'mcp_mount.client.name': 'wire-client',
    },
  ]);
  const { count, sum, buckets } = dataPoints[0].value;
  expect([count, sum > 0, sum <= seconds]).toEqual([2, true, true]);
  expect(buckets.boundaries).toEqual([0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300]);
});

test.each(SETUPS)('no name in a request adds time series, on $name', async ({ host, era }) => {
  const client = await (await host.start({ server: createServer() })).connect({ era });
  const collect = registerSdk();
  for (let index = 0; index < 5; index++) {
    await client.call(`tool${index}`);
    await client.request('prompts/get', { name: `prompt${index}` });
    await client.request('resources/read', { uri: `books://title/${index}` });
    await client.request(`method/${index}`);
  }
  const { dataPoints } = await collect();
  expect(
    dataPoints.map(({ attributes: each, value }) => [
      each['mcp.method.name'],
      each['error.type'],
      each['rpc.response.status_code'],
      value.count,
    ]),
  ).toEqual([
    ['tools/call', 'denied', undefined, 5],
    ['prompts/get', undefined, '-32602', 5],
    ['resources/read', undefined, undefined, 5],
    ['_OTHER', undefined, '-32601', 5],
  ]);
});

test('the names of clients are a bounded set, in which a well-known one always has a place', async () => {
  const { url } = await FASTIFY.start({ server: createServer() });
  const collect = registerSdk();
  const madeUp = Array.from({ length: 30 }, (_, index) => `client-${index}`);
  for (const name of ['x'.repeat(65), 'two\nlines', ...madeUp, 'claude-code', 'client-0']) {
    const body = modernRequest(1, 'tools/call', { name: 'whoami' });
    body.params._meta['io.modelcontextprotocol/clientInfo'] = { name, version: '1' };
    await fetchHttp(url, { body, headers: mirroredHeaders(body) });
  }
  const { dataPoints } = await collect();
  expect(
    dataPoints.map(({ attributes, value }) => [attributes['mcp_mount.client.name'], value.count]),
  ).toEqual([
    ['_OTHER', 22],
    ['client-0', 2],
    ...madeUp.slice(1, 10).map((name) => [name, 1]),
    ['claude-code', 1],
  ]);
});

test('refused requests are counted, by their cause', async () => {
  const { url } = await FASTIFY.start({ server: createServer(), ...guarded() });
  const collect = registerSdk();
  const headers = as({ subject: 'ada' });
  await whoami(url, headers);
  await whoami(url);
  await whoami(url, { authorization: 'Bearer wrong' });
  await fetchHttp(url, { body: '{', headers });
  await whoami(url, { ...headers, origin: 'https://elsewhere.example' });
  const { dataPoints } = await collect('mcp_mount.requests.refused');
  expect(
    dataPoints.map(({ attributes: each, value }) => [
      each['error.type'],
      each['http.response.status_code'],
      value,
    ]),
  ).toEqual([
    ['unauthenticated', 401, 2],
    ['malformed', 400, 1],
    ['forbidden', 403, 1],
  ]);
});
