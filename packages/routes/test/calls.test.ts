import { once } from 'node:events';
import { context, propagation, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import Fastify from 'fastify';
import { defineView } from 'mcp-mount/apps';
import { mcpPlugin } from 'mcp-mount/fastify';
import { defineRouteTool, mcpCaller, routeTools } from 'mcp-mount/routes';
import { toolSearch } from 'mcp-mount/search';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { stopClock } from '@mcp-mount/test-support/clock';
import { FASTIFY, HTTP_HOSTS } from '@mcp-mount/test-support/hosts';
import { clientOf, clientOfDocument, documentOf, echo, newServer, textOf, WAYS } from './support.js';

const DOCUMENT = documentOf({ '/it': { get: { operationId: 'get' } } });

describe.each(WAYS)('$name', ({ reach }) => {
  test('timeoutMs closes a request whose reply never ends', async () => {
    let closed: Promise<unknown>;
    const way = await reach((_req, res) => {
      closed = once(res, 'close');
      res.write('begun');
      setImmediate(() => void pass(1000));
    });
    const client = await clientOfDocument(DOCUMENT, { ...way, include: () => ({ timeoutMs: 1000 }) });
    const pass = stopClock();
    expect(await client.callTool('get')).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining('1000 ms') }],
    });
    await closed;
    expect(client.lines.filter(({ level }) => level === 'error')).toEqual([]);
  });

  test("the route's parent is the span of the tool's call", async () => {
    const exporter = new InMemorySpanExporter();
    new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
    onTestFinished(() => [trace, context, propagation].forEach((api) => api.disable()));
    const client = await clientOfDocument(DOCUMENT, await reach(echo));
    const { headers } = (await client.callTool('get')).structuredContent;
    const { traceId, spanId } = exporter
      .getFinishedSpans()
      .find(({ name }) => name === 'tools/call get')
      .spanContext();
    expect(headers.traceparent).toBe(`00-${traceId}-${spanId}-01`);
  });
});

test.each(HTTP_HOSTS)(
  "on $name, the route has the client's host, and its address if the host knows it",
  async (host) => {
    const app = Fastify().get('/who', ({ ip, headers }) => ({ ip, host: headers.host }));
    const site = await host.start({
      server: newServer().addTool(defineRouteTool('who', { app, route: 'GET /who' })),
    });
    expect((await (await site.connect()).call('who')).structuredContent).toEqual({
      ip: host.name === 'Hono' ? '192.0.0.8' : '127.0.0.1',
      host: `127.0.0.1:${site.port}`,
    });
  },
);

test('a route with confirm runs only after accept, and has the address of a connection that has closed', async () => {
  const [app, ips] = [Fastify(), []];
  app.delete('/cards/:id', ({ ip }) => (ips.push(ip), { deleted: true }));
  const confirm = ({ id }) => `Delete card ${id}?`;
  const server = newServer().addTool(defineRouteTool('delete', { app, route: 'DELETE /cards/:id', confirm }));
  const client = await (await FASTIFY.start({ server })).connect({ headers: { connection: 'close' } });
  for (const action of ['decline', 'accept']) {
    const params = { name: 'delete', arguments: { id: '3' } };
    const { inputRequests, requestState } = await client.result('tools/call', params);
    const [[key, question]] = Object.entries(inputRequests);
    expect([question.params.message, ips]).toEqual(['Delete card 3?', []]);
    await client.result('tools/call', { ...params, requestState, inputResponses: { [key]: { action } } });
  }
  expect(ips).toEqual(['127.0.0.1']);
});

test('a call that was accepted before the app began to close still reaches its route', async () => {
  const server = newServer();
  const steps = new EventTarget();
  const headers = async () => {
    steps.dispatchEvent(new Event('accepted'));
    await once(steps, 'closing');
    return {};
  };
  const site = await FASTIFY.start({
    server,
    async before(app) {
      await app.register(routeTools, { server, headers });
      app.get('/it', { config: { mcp: { name: 'get' } } }, () => 'served');
    },
  });
  const client = await site.connect();
  const accepted = once(steps, 'accepted');
  const result = client.call('get');
  await accepted;
  const closed = site.close();
  await expect.poll(async () => (await client.send('tools/list').response).statusCode).toBe(503);
  steps.dispatchEvent(new Event('closing'));
  expect(textOf(await result)).toBe('served');
  await closed;
});

test('through ctx.callTool and call_tool, the route gets the caller and the inner arguments', async () => {
  const app = Fastify().post('/it', (request) => ({
    subject: mcpCaller(request).subject,
    body: request.body,
  }));
  const input = z.object({ a: z.number().default(1), b: z.number().default(2) });
  const server = newServer({ extensions: [toolSearch()] }).addTool(
    defineRouteTool('post', { app, route: 'POST /it', input }),
  );
  server.tool('outer', {}, async (_args, ctx) => (await ctx.callTool('post', { a: 1 })).content);
  const client = await clientOf(server, { auth: { subject: 'ada' } });
  const expected = '{"subject":"ada","body":{"a":1,"b":2}}';
  expect(textOf(await client.callTool('outer'))).toBe(expected);
  expect(textOf(await client.callTool('call_tool', { name: 'post', arguments: { a: 1 } }))).toBe(expected);
});

test('the timeoutMs of a route tool that another tool calls closes its request', async () => {
  let closed: Promise<unknown>;
  const app = (_req, res) => void (closed = once(res, 'close'));
  const server = newServer().addTool(defineRouteTool('slow', { app, route: 'GET /it', timeoutMs: 200 }));
  server.tool('outer', {}, async (_args, ctx) => {
    const { content } = await ctx.callTool('slow');
    await closed;
    return content;
  });
  expect(textOf(await (await clientOf(server)).callTool('outer'))).toContain('200 ms');
});

test('a task that runs while its app is still being set up waits, and does not boot it', async () => {
  const server = newServer();
  const app = Fastify();
  onTestFinished(() => app.close());
  await app.register(mcpPlugin, { server });
  const started = new EventTarget();
  const headers = () => void started.dispatchEvent(new Event('started'));
  server.addTool(defineRouteTool('late', { app, route: 'GET /late', task: 'required', headers }));

  // Another mount stands in for the replica that accepted the task.
  const client = await (
    await FASTIFY.start({ server })
  ).connect({ capabilities: { extensions: { 'io.modelcontextprotocol/tasks': {} } } });
  const running = once(started, 'started');
  const { taskId } = await client.call('late');
  await running;
  expect((await client.result('tasks/get', { taskId })).status).toBe('working');
  await app.get('/late', () => 'served').ready();
  await expect
    .poll(async () => (await client.result('tasks/get', { taskId })).result?.content[0].text)
    .toBe('served');
});

test("a route's tool can have a view", async () => {
  const view = defineView('ui://shop/chart', {}, () => '<!doctype html>');
  const client = await clientOfDocument(DOCUMENT, { app: echo, include: () => ({ view }) });
  expect((await client.listed()).get._meta.ui).toMatchObject({ resourceUri: 'ui://shop/chart' });
  expect((await client.readResource('ui://shop/chart')).contents[0].text).toContain('<!doctype html>');
});
