import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

// These ports lie below those that the system gives to `listen(0)` and to outgoing connections. A process claims a
// block of them by listening on its first port, so the claim ends when the process does, however that happens.
const FIRST_PORT = 11_000;
const BLOCK_SIZE = 50;
const BLOCKS = 180;

/** Gives the listening server, or nothing if the port is taken. */
async function tryToListen(port) {
  const server = createServer().listen(port, '127.0.0.1');
  try {
    await once(server, 'listening');
    return server;
  } catch (error) {
    if (error.code === 'EADDRINUSE') return undefined;
    throw error;
  }
}

async function* freePorts(): AsyncGenerator<number, never> {
  const offset = randomInt(BLOCKS);
  for (let index = 0; index < BLOCKS; index++) {
    const first = FIRST_PORT + ((offset + index) % BLOCKS) * BLOCK_SIZE;
    const claim = await tryToListen(first);
    if (!claim) continue;
    claim.unref();
    for (let port = first + 1; port < first + BLOCK_SIZE; port++) {
      const probe = await tryToListen(port);
      if (!probe) continue;
      await once(probe.close(), 'close');
      yield port;
    }
  }
  throw new Error('No port is left for tests. End the test processes that are still running.');
}

const ports = freePorts();

/** A port that no other test gets, and so stays free until it is bound, and while its server restarts. */
export async function freePort() {
  return (await ports.next()).value;
}
