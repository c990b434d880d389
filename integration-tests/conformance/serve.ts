import { once } from 'node:events';
import { createServer as createHttpServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import express from 'express';
import Fastify from 'fastify';
import { Hono } from 'hono';
import { mcpMiddleware } from 'mcp-mount/express';
import { mcpPlugin } from 'mcp-mount/fastify';
import { fetchHandler } from 'mcp-mount/fetch';
import { nodeHandler } from 'mcp-mount/node';
import { MAX_STREAM_MS } from './fixture/tools.js';
import { createServer } from './server.js';

const ADDRESS = '127.0.0.1';
const options = { server: createServer(), maxStreamMs: MAX_STREAM_MS };

const HOSTS: Record<string, () => Server | Promise<Server>> = {
  async fastify() {
    const app = Fastify();
    await app.register(mcpPlugin, options);
    await app.ready();
    return app.server;
  },
  express: () => createHttpServer(express().use(mcpMiddleware(options))),
  node: () => createHttpServer(nodeHandler(options)),
  fetch() {
    const handler = fetchHandler(options);
    const app = new Hono().all('/mcp/*', (c) => handler(c.req.raw));
    return createHttpServer(getRequestListener(app.fetch));
  },
};

const [host = '', port = ''] = process.argv.slice(2);
if (!Object.hasOwn(HOSTS, host) || !/^\d+$/.test(port)) {
  console.error(`Usage: npm run fixture -- ${Object.keys(HOSTS).join('|')} PORT`);
  process.exit(2);
}
const httpServer = await HOSTS[host]!();
await once(httpServer.listen(Number(port), ADDRESS), 'listening');
const address = httpServer.address() as AddressInfo;
console.log(`Serving the conformance fixture on ${host} at http://${ADDRESS}:${address.port}/mcp`);
