import { createHash } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import compression from 'compression';
import express5 from 'express';
import express4 from 'express4';
import fc from 'fast-check';
import Fastify from 'fastify';
import { expect, test } from 'vitest';
import { clientOfDocument, documentOf, jsonBody, listen } from './support.js';

const METHODS = ['get', 'head', 'post', 'put', 'patch', 'delete'];
const MAX_CHARS = 20_000;

const piece = fc
  .tuple(fc.constantFrom('a', 'é', '\r\n', '0\r\n\r\n', '書'), fc.constantFrom(0, 1, 7, 3000, 70_000))
  .map(([text, count]) => Buffer.from(text.repeat(count)));

/** A request, and what the route does with it. */
const plans = fc.record({
  method: fc.constantFrom(...METHODS),
  id: fc.string({ unit: fc.constantFrom('a', '7', ' ', 'é', '%', '?', '+', ';'), minLength: 1 }),
  q: fc.string({ unit: 'grapheme' }),
  text: fc.oneof(fc.string({ unit: 'grapheme' }), fc.constant('x'.repeat(90_000))),
  encoding: fc.constantFrom('identity', 'identity', 'gzip'),
  status: fc.constantFrom(200, 200, 200, 201, 202, 204, 304, 404, 500),
  type: fc.constantFrom('text/plain; charset=utf-8', 'image/png'),
  pieces: fc.array(piece, { maxLength: 4 }),
  hasLength: fc.boolean(),
  closes: fc.boolean(),
  style: fc.constantFrom('send', 'stream', 'writes', 'reuse', 'hints', 'trailers', 'throw', 'break'),
});
type Plan = typeof plans extends fc.Arbitrary<infer Value> ? Value : never;

/** What an app notes of one request, until its response has closed. */
class Recorder {
  plan!: Plan;
  events: unknown[] = [];
  readonly #open: Promise<unknown>[] = [];

  watch(req: IncomingMessage, res: ServerResponse): void {
    const { method, url, httpVersion, headers } = req;
    const { host: _host, connection: _connection, ...others } = headers;
    this.events.push({ method, url, httpVersion, headers: others });
    res.on('finish', () => this.events.push(`finish ${res.statusCode}`));
    void this.wait(new Promise((resolve) => res.on('close', () => resolve(this.events.push('close')))));
  }

  wait<Value>(work: Promise<Value>): Promise<Value> {
    this.#open.push(work.catch(() => {}));
    return work;
  }

  async take(): Promise<unknown[]> {
    while (this.#open.length > 0) await this.#open.shift();
    await nextTurn();
    return this.events.splice(0);
  }
}

/** Writes a reply with Node's own methods. */
async function writeRaw({ style, pieces }: Plan, res: ServerResponse): Promise<void> {
  if (style === 'stream') return pipeline(Readable.from(pieces), res);
  if (style === 'hints') res.writeEarlyHints({ link: '</a.css>; rel=preload' });
  const scratch = Buffer.alloc(Math.max(0, ...pieces.map(({ length }) => length)));
  for (const bytes of pieces) {
    if (style === 'writes') res.write(bytes);
    else await new Promise((resolve) => res.write(scratch.subarray(0, bytes.copy(scratch)), resolve));
    scratch.fill('!');
  }
  if (style === 'trailers') res.addTrailers({ 'x-sum': '1' });
  if (style === 'break') res.destroy();
  else res.end();
}

function headersOf({ type, pieces, hasLength, closes, style }: Plan): Record<string, string> {
  return {
    'content-type': type,
    link: '</next>; rel="next"',
    ...(hasLength && style !== 'break' && { 'content-length': String(Buffer.concat(pieces).length) }),
    ...(closes && { connection: 'close' }),
  };
}

function noteRequest(recorder: Recorder, { params, query, body }): Plan {
  const digest = createHash('sha1').update(JSON.stringify(body ?? null));
  recorder.events.push({ id: params.id, q: query.q, body: digest.digest('hex') });
  if (recorder.plan.style === 'throw') throw new Error('planned');
  return recorder.plan;
}

async function fastifyApp(recorder: Recorder) {
  const app = Fastify();
  whenFinished(() => app.close());
  app.addHook('onRequest', async ({ raw }, reply) => recorder.watch(raw, reply.raw));
  for (const hook of ['preParsing', 'preValidation', 'preHandler', 'onSend', 'onError', 'onResponse'])
    app.addHook(hook, async () => void recorder.events.push(hook));
  app.addHook('onRequestAbort', async (_request) => void recorder.events.push('onRequestAbort'));
  app.all('/things/:id', async (request, reply) => {
    const plan = noteRequest(recorder, request);
    const { style, status, pieces } = plan;
    if (style === 'send' || style === 'stream') {
      const body = style === 'send' ? Buffer.concat(pieces) : Readable.from(pieces);
      return reply.code(status).headers(headersOf(plan)).send(body);
    }
    Object.assign(reply.hijack().raw, { statusCode: status }).setHeaders(new Headers(headersOf(plan)));
    await recorder.wait(writeRaw(plan, reply.raw));
  });
  return { app, baseUrl: await app.listen({ host: '127.0.0.1', port: 0 }) };
}

async function expressApp(express, recorder: Recorder) {
  const app = express();
  app.use((req, res, next) => next(recorder.watch(req, res)));
  app.use(express.json({ limit: '1mb' }));
  // Its `write` takes no callback, so it sees only the replies that are written without one.
  const compress = compression({ threshold: 0 });
  app.use((req, res, next) =>
    /send|stream|writes/.test(recorder.plan.style) ? compress(req, res, next) : next(),
  );
  app.all('/things/:id', (req, res) => {
    const plan = noteRequest(recorder, req);
    res.status(plan.status).set(headersOf(plan));
    if (plan.style === 'send') res.send(Buffer.concat(plan.pieces));
    else recorder.wait(writeRaw(plan, res)).catch((error) => recorder.events.push(error.code));
  });
  app.use((error, _req, res, _next) => res.status(500).send(error.message));
  return { app, baseUrl: await listen(app) };
}

const DOCUMENT = documentOf({
  '/things/{id}': Object.fromEntries(
    METHODS.map((method) => [
      method,
      {
        operationId: method,
        parameters: [{ name: 'q', in: 'query', schema: { type: 'string' } }],
        ...(method.startsWith('p') && {
          requestBody: jsonBody({ properties: { text: { type: 'string' } } }),
        }),
      },
    ]),
  ),
});

test.each([
  ['Fastify', fastifyApp],
  ['Express 5', (recorder) => expressApp(express5, recorder)],
  ['Express 4', (recorder) => expressApp(express4, recorder)],
])('on %s, hooks, effects and bytes are the same in process as through a socket', async (_name, start) => {
  const recorder = new Recorder();
  const { app, baseUrl } = await start(recorder);
  const options = {
    maxResultChars: MAX_CHARS,
    headers: () => ({ 'accept-encoding': recorder.plan.encoding }),
  };
  const inProcess = await clientOfDocument(DOCUMENT, { app, ...options });
  const overSocket = await clientOfDocument(DOCUMENT, { baseUrl, ...options });

  async function run(client, { method, id, q, text }: Plan) {
    const result = await client.callTool(method, { id, q, ...(method.startsWith('p') && { text }) });
    const content = JSON.parse(JSON.stringify(result.content).replace(/reference \w+/, ''));
    return { isError: result.isError, content, events: await recorder.take() };
  }

  await fc.assert(
    fc.asyncProperty(plans, async (plan) => {
      recorder.plan = plan;
      const seen = await run(inProcess, plan);
      const expected = await run(overSocket, plan);
      // A read whose kept connection breaks before any reply is sent once more.
      const retry = expected.events.findLastIndex((event) => Object.hasOwn(Object(event), 'httpVersion'));
      expect(seen).toEqual({ ...expected, events: expected.events.slice(retry) });

      const bytes = Buffer.concat(plan.pieces);
      const hasBody = plan.status === 200 && plan.method !== 'head' && !/throw|break/.test(plan.style);
      if (!hasBody || bytes.length === 0) return;
      const [{ data, text }] = seen.content;
      if (plan.type === 'image/png') expect(data).toBe(bytes.toString('base64'));
      else expect(text.slice(0, MAX_CHARS)).toBe(bytes.toString().slice(0, MAX_CHARS));
    }),
    { seed: 1, numRuns: 120 },
  );
});
