import dns from 'node:dns';
import { once } from 'node:events';
import { createServer } from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import { onTestFinished, vi } from 'vitest';

export const PUBLIC_ADDRESS = '93.184.215.14';

/**
 * Stands in for the internet until the test ends. Every name resolves to `addresses`, and every HTTPS connection
 * that its agent's `lookup` allows goes to `handler`, in plain HTTP on loopback. No other address is contacted.
 */
export async function mockPublicHost(handler) {
  const host = { addresses: [PUBLIC_ADDRESS], handler, connections: 0, requests: [] };
  const server = createServer((request, response) => {
    host.requests.push(`https://${request.headers.host}${request.url}`);
    host.handler(request, response);
  }).on('connection', () => host.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const resolver = vi.spyOn(dns, 'lookup').mockImplementation((name, options, callback = options) => {
    if (name === '127.0.0.1')
      return options.all ? callback(null, [{ address: name, family: 4 }]) : callback(null, name, 4);
    const found = host.addresses?.map((address) => ({ address, family: address.includes(':') ? 6 : 4 }));
    if (found) setImmediate(callback, found.length > 0 ? null : new Error('ENOTFOUND'), found);
  });
  const dialer = vi.spyOn(https.Agent.prototype, 'createConnection').mockImplementation((options) =>
    connect({
      host: 'loopback.invalid',
      port: server.address().port,
      autoSelectFamily: false,
      lookup: (_name, _options, callback) =>
        options.lookup(options.host, { all: true }, (error) => callback(error, '127.0.0.1', 4)),
    }),
  );
  onTestFinished(() => {
    for (const mock of [resolver, dialer]) mock.mockRestore();
    server.close().closeAllConnections();
  });
  return host;
}
