import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { listen } from './listen.js';

test('a command listens on loopback alone, since it checks no caller', async () => {
  const server = createServer();
  onTestFinished(() => void server.close());
  const port = await listen(server, 0);
  expect(server.address()).toMatchObject({ address: '127.0.0.1', port });
});
