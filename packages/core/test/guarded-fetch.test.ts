import dns from 'node:dns';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, test, vi } from 'vitest';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { guardedFetch } from '../src/guarded-fetch.js';

test('a private origin is reached only where it is named', async () => {
  let connections = 0;
  const server = createServer((request, response) => request.pipe(response)).on(
    'connection',
    () => connections++,
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  whenFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  const url = new URL(`http://127.0.0.1:${port}/hook`);
  const request = { method: 'POST', body: 'ping', timeoutMs: 5000, maxBytes: 4 };

  await expect(guardedFetch(url, request)).rejects.toThrow('not an HTTPS URL');
  const named = { ...request, privateOrigins: [url.origin] };
  vi.spyOn(dns, 'lookup').mockImplementationOnce((_name, _options, callback) =>
    callback(null, [{ address: '127.0.0.1', family: 4 }]),
  );
  for (const host of ['127.0.0.1', 'hooks.example'])
    await expect(guardedFetch(new URL(`https://${host}:${port}/`), named)).rejects.toThrow(
      'no public address',
    );
  expect(connections).toBe(0);

  const { status, body } = await guardedFetch(url, named);
  expect([status, body.toString()]).toEqual([200, 'ping']);
});

async function fetchFrom(listener) {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  whenFinished(() => server.close().closeAllConnections());
  const url = new URL(`http://127.0.0.1:${server.address().port}/`);
  return guardedFetch(url, { timeoutMs: 5000, privateOrigins: [url.origin] });
}

test('a switch of protocols is a failure', async () => {
  const headers = { connection: 'upgrade', upgrade: 'websocket' };
  await expect(fetchFrom((_request, response) => response.writeHead(101, headers).end())).rejects.toThrow(
    'the connection failed',
  );
});

test('without maxBytes, the status comes however long the body is', async () => {
  const { status } = await fetchFrom((_request, response) => response.write('x'.repeat(100_000)));
  expect(status).toBe(200);
});
