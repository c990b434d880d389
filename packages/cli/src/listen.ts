import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';
import { CommandError } from './errors.js';

export const LOOPBACK = '127.0.0.1';

/** Listens on loopback, and gives the port. */
export async function listen(listener: Server, port: number): Promise<number> {
  await once(listener.listen(port, LOOPBACK), 'listening').catch((error: NodeJS.ErrnoException) => {
    const problem = error.code === 'EADDRINUSE' ? 'is already in use' : `cannot be used (${error.code})`;
    throw new CommandError(
      `Port ${port} ${problem}. Choose another with --port, or a free one with --port 0.`,
    );
  });
  return (listener.address() as AddressInfo).port;
}

export function endpointUrl(port: number): string {
  return `http://${LOOPBACK}:${port}/mcp`;
}
