import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import type { Express } from 'express';
import type { FastifyInstance } from 'fastify';
import type { Hono } from 'hono';

const ADDRESS = { host: '127.0.0.1', port: 0 };

export async function listenOnNode(listener: RequestListener): Promise<Server> {
  const server = createServer(listener).listen(ADDRESS);
  await once(server, 'listening');
  return server;
}

export async function listenOnHono(mount: (app: Hono) => unknown): Promise<Server> {
  const { getRequestListener } = await import('@hono/node-server');
  const app = new (await import('hono')).Hono();
  mount(app);
  return listenOnNode(getRequestListener(app.fetch));
}

export async function listenOnFastify(mount: (app: FastifyInstance) => unknown): Promise<Server> {
  const { default: Fastify } = await import('fastify');
  const app = Fastify();
  await mount(app);
  await app.listen(ADDRESS);
  return app.server;
}

export async function listenOnExpress(mount: (app: Express) => unknown): Promise<Server> {
  const { default: express } = await import('express');
  // Otherwise `res.json` hashes every reply, which only the floor would pay for.
  const app = express().set('etag', false);
  await mount(app);
  return listenOnNode(app);
}

export async function expressJson(): Promise<ReturnType<typeof import('express').json>> {
  return (await import('express')).json();
}
