import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { mcpMiddleware } from 'mcp-mount/express';
import { mcpPlugin } from 'mcp-mount/fastify';
import { fetchHandler } from 'mcp-mount/fetch';
import { nodeHandler } from 'mcp-mount/node';
import { whenFinished } from './cleanup.js';
import { ERAS } from './messages.js';
import { HttpWireClient, StdioWireClient } from './wire-client.js';

// All that starts here stops when its test, or its `beforeSuite` suite, has finished.
// A framework is loaded when its host first starts, since most test files need only one.

function served(app, httpServer, options, close) {
  const { port } = httpServer.address();
  const url = `http://127.0.0.1:${port}${options.prefix ?? ''}${options.path ?? '/mcp'}`;
  const clients = [];
  whenFinished(async () => {
    await Promise.all(clients.map((client) => client.close()));
    await options.server.close({ drainMs: 0 });
    // After an abort, fetch opens a spare connection, for which a closing server would wait four seconds.
    httpServer.on('connection', (socket) => socket.destroy()).closeAllConnections?.();
    await close();
  });
  function connect(clientOptions) {
    const client = new HttpWireClient(url, clientOptions);
    clients.push(client);
    return client.connect();
  }
  return { app, httpServer, port, url, close, connect, server: options.server };
}

/** `options` are the mount's, and `prefix`, `port` and `before(app)`, which sets up the host app. */
async function startFastify({ before, port = 0, fastify, ...options }) {
  const { default: Fastify } = await import('fastify');
  const app = Fastify(fastify);
  await before?.(app);
  await app.register(mcpPlugin, options);
  await app.listen({ host: '127.0.0.1', port });
  return served(app, app.server, options, () => app.close());
}

async function listening(httpServer, port) {
  // As Fastify does. At Node's five seconds, a busy server can close a socket on which fetch has just sent a request.
  httpServer.keepAliveTimeout = 72_000;
  await once(httpServer.listen(port, '127.0.0.1'), 'listening');
  return httpServer;
}

const stop = (httpServer) => new Promise((resolve) => httpServer.close(resolve));

function expressStarter(load) {
  return async ({ before, port = 0, prefix, ...options }) => {
    const { default: express } = await load();
    const app = express();
    await before?.(app, express);
    const mcp = mcpMiddleware(options);
    app.use(prefix ?? '/', mcp);
    const httpServer = await listening(createHttpServer(app), port);
    const close = () => Promise.all([stop(httpServer), mcp.close()]);
    return served(app, httpServer, { ...options, prefix }, close);
  };
}

/** These hosts have no mount point, so a prefix is part of the path. */
const withPrefix = ({ prefix = '', path = '/mcp', ...options }) => ({ ...options, path: prefix + path });

/** Here `before` gets the HTTP server. */
async function startNode({ before, port = 0, ...options }) {
  const handler = nodeHandler(withPrefix(options));
  const httpServer = createHttpServer(handler);
  await before?.(httpServer);
  await listening(httpServer, port);
  return served(httpServer, httpServer, options, () => Promise.all([stop(httpServer), handler.close()]));
}

async function startFetch({ before, port = 0, ...options }) {
  const [{ Hono }, { createAdaptorServer }] = await Promise.all([
    import('hono'),
    import('@hono/node-server'),
  ]);
  const app = new Hono();
  await before?.(app);
  const handler = fetchHandler(withPrefix(options));
  app.all('*', (c) => handler(c.req.raw));
  // Hono's own Request and Response would otherwise replace those of the clients in this process.
  const httpServer = createAdaptorServer({ fetch: app.fetch, overrideGlobalObjects: false });
  await listening(httpServer, port);
  return served(app, httpServer, options, () => handler.close().then(() => stop(httpServer)));
}

export const FASTIFY = { name: 'Fastify', start: startFastify };
export const EXPRESS = { name: 'Express 5', start: expressStarter(() => import('express')) };
export const FRAMEWORKS = [FASTIFY, EXPRESS];
export const EXPRESS_HOSTS = [
  EXPRESS,
  { name: 'Express 4', start: expressStarter(() => import('express4')) },
];
export const NODE = { name: 'node:http', start: startNode };
export const FETCH = { name: 'Hono', start: startFetch };
/** One host for each way in which a response is written. Express writes it as node:http does. */
export const WRITERS = [...FRAMEWORKS, FETCH];
export const HTTP_HOSTS = [FASTIFY, ...EXPRESS_HOSTS, NODE, FETCH];

/** The command that serves a module's `createServer(serverOptions)` on stdio. */
export function stdioCommand(moduleUrl, settings = {}) {
  const main = fileURLToPath(new URL('stdio-main.js', import.meta.url));
  return {
    command: process.execPath,
    args: [main, String(moduleUrl), JSON.stringify(settings)],
  };
}

export function startStdio(moduleUrl, settings) {
  const { command, args } = stdioCommand(moduleUrl, settings);
  const child = spawn(command, args);
  const program = {
    child,
    stderr: '',
    lines: createInterface({ input: child.stdout }),
    exited: once(child, 'close'),
  };
  // A server may have ended by the time a message is written.
  child.stdin.on('error', () => {});
  child.stderr.on('data', (chunk) => (program.stderr += chunk));
  program.stop = async () => {
    child.kill('SIGKILL');
    await program.exited;
  };
  whenFinished(program.stop);
  return program;
}

function httpTarget(host, era) {
  async function connect(moduleUrl, { serverOptions, mountOptions, ...clientOptions } = {}) {
    const { createServer } = await import(String(moduleUrl));
    const site = await host.start({ server: createServer(serverOptions), ...mountOptions });
    return Object.assign(await site.connect({ era, ...clientOptions }), { site });
  }
  return { name: `${host.name}, ${era}`, era, isHttp: true, connect };
}

function stdioTarget(era) {
  const connect = (moduleUrl, { serverOptions, mountOptions, ...clientOptions } = {}) =>
    new StdioWireClient(startStdio(moduleUrl, { serverOptions, mountOptions }), {
      era,
      ...clientOptions,
    }).connect();
  return { name: `stdio, ${era}`, era, isHttp: false, connect };
}

/** One HTTP host and stdio, for a client of this revision. */
export function targetsOf(era) {
  return [httpTarget(FASTIFY, era), stdioTarget(era)];
}

/** Both transports in both eras. `connect(moduleUrl)` serves that module's `createServer` and gives a client. */
export const TARGETS = ERAS.flatMap(targetsOf);

/** Each era on one host, for a feature that does not depend on the transport. */
export const ERA_TARGETS = ERAS.map((era) => httpTarget(FASTIFY, era));

/** Every host in both eras, for the contract that all hosts share. */
export const ALL_TARGETS = ERAS.flatMap((era) => [
  ...HTTP_HOSTS.map((host) => httpTarget(host, era)),
  stdioTarget(era),
]);
