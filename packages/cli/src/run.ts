import { createServer } from 'node:http';
import { nodeHandler } from '#node';
import { serveStdio } from '#stdio';
import { reserveStdout } from '#stdio/stdout';
import type { RunCommand } from './arguments.js';
import { endpointUrl, listen } from './listen.js';
import { loadServer, startServer } from './load.js';
import { stopRequested } from './signals.js';

async function runOnStdio(file: string): Promise<void> {
  const write = process.stdout.write.bind(process.stdout);
  // Before the file loads, since it may print as it does.
  reserveStdout();
  const server = await loadServer(file);
  await startServer(server);
  const stopping = stopRequested();
  const { closed } = await serveStdio(server);
  await Promise.race([stopping, closed]);
  await server.close();
  // An exit would cut off a reply that is still on its way.
  await new Promise((resolve) => write('', resolve));
}

async function runOnHttp(file: string, port: number): Promise<void> {
  const server = await loadServer(file);
  await startServer(server);
  const stopping = stopRequested();
  const httpServer = createServer(nodeHandler({ server }));
  try {
    console.log(`Serving ${file} at ${endpointUrl(await listen(httpServer, port))}`);
    await stopping;
  } finally {
    httpServer.close();
    await server.close();
  }
}

/** Serves the file in this process until it is told to stop, and then drains. */
export async function run({ file, port }: RunCommand): Promise<void> {
  await (port === undefined ? runOnStdio(file) : runOnHttp(file, port));
  // The file may have left timers or sockets open.
  process.exit();
}
