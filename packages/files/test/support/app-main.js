// node --expose-gc app-main.js fastify|express PUBLIC_URL
// Streams files in and out. `GET /memory` gives the most that the process has kept alive during a transfer.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { pipeline, Readable } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { callbackify } from 'node:util';
import multipart from '@fastify/multipart';
import express from 'express';
import Fastify from 'fastify';
import { McpServer, memoryBackend } from 'mcp-mount';
import { mcpMiddleware } from 'mcp-mount/express';
import { mcpPlugin } from 'mcp-mount/fastify';
import { files } from 'mcp-mount/files';
import { defineRouteTool, routeTools } from 'mcp-mount/routes';
import multer from 'multer';

const [framework, publicUrl] = process.argv.slice(2);
const MIB = 1024 * 1024;
const server = new McpServer({ name: 'Tracker', backend: memoryBackend(), extensions: [files()] });
const report = { leastBytes: Infinity, mostBytes: 0, sentChunks: 0, sentDigest: '' };

function measure() {
  // Buffers are freed in the background, and the second collection waits for that.
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  report.leastBytes = Math.min(report.leastBytes, heapUsed + arrayBuffers);
  report.mostBytes = Math.max(report.mostBytes, heapUsed + arrayBuffers);
}

/** Writes as fast as it is read. No two of its chunks are alike. */
function* produce(mebibytes) {
  const hash = createHash('sha256');
  for (let index = 0; index < mebibytes * 16; index++) {
    if (index % 256 === 0) measure();
    const chunk = Buffer.alloc(MIB / 16, `${index};`);
    hash.update(chunk);
    report.sentChunks++;
    yield chunk;
  }
  report.sentDigest = hash.digest('hex');
}

/** Reads more slowly than a client on loopback can send. */
async function consume(stream) {
  const hash = createHash('sha256');
  let size = 0;
  for await (const chunk of stream) {
    if (size % (16 * MIB) < chunk.length) measure();
    if (size % MIB < chunk.length) await delay(10);
    size += chunk.length;
    hash.update(chunk);
  }
  return { size, digest: hash.digest('hex') };
}

const exported = ({ params }) => Readable.from(produce(Number(params.size)), { objectMode: false });
const memory = () => ({ ...report, maxRssBytes: process.resourceUsage().maxRSS * 1024 });

async function startFastify() {
  const app = Fastify();
  await app.register(multipart, { limits: { fileSize: Infinity } });
  await app.register(routeTools, { server });
  await app.register(mcpPlugin, { server, publicUrl });
  app.get('/export/:size', { config: { mcp: { name: 'export', download: true } } }, exported);
  app.post('/attach', { config: { mcp: { name: 'attach', upload: 'file' } } }, async (request) =>
    consume((await request.file()).file),
  );
  app.get('/memory', memory);
  await app.listen({ host: '127.0.0.1', port: 0 });
  return app.server;
}

async function startExpress() {
  const app = express();
  const storage = {
    _handleFile: callbackify((_request, { stream }) => consume(stream)),
    _removeFile: (_request, _file, done) => done(null),
  };
  app.use(express.json(), mcpMiddleware({ server, publicUrl }));
  app.get('/export/:size', (request, response) => pipeline(exported(request), response, () => {}));
  app.post('/attach', multer({ storage }).single('file'), ({ file }, response) => response.json(file));
  app.get('/memory', (_request, response) => response.json(memory()));
  server.addTool(defineRouteTool('export', { app, route: 'GET /export/:size', download: true }));
  server.addTool(defineRouteTool('attach', { app, route: 'POST /attach', upload: 'file' }));
  const listener = app.listen(0, '127.0.0.1');
  await once(listener, 'listening');
  return listener;
}

const listener = await (framework === 'fastify' ? startFastify() : startExpress());
// A test may be slow to send its next request on a socket that it has kept.
listener.keepAliveTimeout = 72_000;
console.log(`port ${listener.address().port}`);
