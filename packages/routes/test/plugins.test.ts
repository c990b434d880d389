import fastifyCompress from '@fastify/compress';
import fastifyCookie from '@fastify/cookie';
import fastifyCors from '@fastify/cors';
import fastifyHelmet from '@fastify/helmet';
import fastifyMultipart from '@fastify/multipart';
import fastifyRateLimit from '@fastify/rate-limit';
import fastifySession from '@fastify/session';
import compression from 'compression';
import express5 from 'express';
import expressSession from 'express-session';
import express4 from 'express4';
import Fastify from 'fastify';
import helmet from 'helmet';
import { routeTools } from 'mcp-mount/routes';
import multer from 'multer';
import pinoHttp from 'pino-http';
import { expect, onTestFinished, test } from 'vitest';
import { clientOf, clientOfDocument, documentOf, newServer } from './support.js';

const SECRET = 'a secret for tests, of 32 bytes or more';
const FILE = 'Ünï\r\ncode'.repeat(20_000);
const UPLOAD = { type: 'object', properties: { file: { type: 'string', format: 'binary' } } };
const DOCUMENT = documentOf({
  '/upload': {
    post: { operationId: 'upload', requestBody: { content: { 'multipart/form-data': { schema: UPLOAD } } } },
  },
});
// A compressed reply is what the route's own plugins would make for a real client.
const headers = () => ({ 'accept-encoding': 'gzip', cookie: 'theme=dark' });

async function upload(app) {
  const client = await clientOfDocument(DOCUMENT, { app, headers });
  return (await client.callTool('upload', { file: Buffer.from(FILE).toString('base64') })).structuredContent;
}

test.each([false, true])("a request passes Fastify's usual plugins (HTTP/2: %s)", async (http2) => {
  const app = Fastify({ http2 });
  onTestFinished(() => app.close());
  await app.register(fastifyHelmet).register(fastifyCors).register(fastifyRateLimit);
  await app.register(fastifyCookie).register(fastifySession, { secret: SECRET, cookie: { secure: false } });
  await app.register(fastifyCompress, { threshold: 0 }).register(fastifyMultipart);
  app.post('/upload', async (request) => {
    request.session.visits = 1;
    const bytes = await (await request.file()).toBuffer();
    return { isSame: bytes.toString() === FILE, cookies: request.cookies };
  });
  await app.listen({ host: '127.0.0.1', port: 0 });
  expect(await upload(app)).toEqual({ isSame: true, cookies: { theme: 'dark' } });
});

test.each([express4, express5])("a request passes Express's usual middleware (%#)", async (express) => {
  const logged = [];
  const app = express().use(
    pinoHttp({}, { write: (line) => logged.push(JSON.parse(line).res.statusCode) }),
    helmet(),
    compression({ threshold: 0 }),
    expressSession({ secret: SECRET, resave: false, saveUninitialized: false }),
  );
  app.post('/upload', multer().single('file'), (req, res) => {
    req.session.visits = 1;
    res.status(201).json({ isSame: req.file.buffer.toString() === FILE });
  });
  expect(await upload(app)).toEqual({ isSame: true });
  await expect.poll(() => logged).toEqual([201]);
});

test('a route of a Fastify app with HTTP/2 opts in like any other', async () => {
  const [app, server] = [Fastify({ http2: true }), newServer()];
  onTestFinished(() => app.close());
  await app.register(routeTools, { server });
  app.get('/items/:id', { config: { mcp: { name: 'get_item' } } }, (request) => request.params);
  expect((await (await clientOf(server)).callTool('get_item', { id: '7' })).structuredContent).toEqual({
    id: '7',
  });
});
