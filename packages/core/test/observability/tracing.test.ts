import { context, propagation, ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import {
  AlwaysOnSampler,
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-node';
import fc from 'fast-check';
import { McpError } from 'mcp-mount';
import { createTestClient } from 'mcp-mount/testing';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { as, guarded, SETUPS } from '@mcp-mount/test-support/callers';
import { EXPRESS, FASTIFY, WRITERS } from '@mcp-mount/test-support/hosts';
import { LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { cancelCall, createServer } from './server.js';

const TRACE = '0af7651916cd43dd8448eb211c80319c';
const PARENT = '00f067aa0ba902b7';
const traceparent = `00-${TRACE}-${PARENT}-01`;
const ADA = as({ subject: 'ada' });

let exporter;
const spans = () => exporter.getFinishedSpans();
const spanNamed = (name) => spans().find((span) => span.name === name);

function unregisterSdk() {
  for (const api of [trace, context, propagation]) api.disable();
}

function registerSdk({ sampler, ...config } = {}) {
  unregisterSdk();
  exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ sampler, spanProcessors: [new SimpleSpanProcessor(exporter)] }).register(config);
}

async function connect(host, era, options) {
  const site = await host.start({ server: createServer(), ...guarded(), ...options });
  const client = await site.connect({ era, headers: ADA });
  exporter.reset();
  return client;
}

const search = (client, _meta) => client.result('tools/call', { name: 'search', _meta }, { id: 7 });

beforeEach(() => registerSdk());

describe.each(SETUPS)('spans on $name', ({ host, era }) => {
  test("continue the client's trace, and hold the handler's", async () => {
    const client = await connect(host, era);
    const result = await search(client, { traceparent, tracestate: 'a=1', baggage: 'tenant=north' });
    expect(textOf(result)).toBe('Found for north.');

    const [query, span] = spans();
    expect(spans().map(({ name }) => name)).toEqual(['query', 'tools/call search']);
    expect([span.kind, span.status.code]).toEqual([SpanKind.SERVER, SpanStatusCode.UNSET]);
    expect(span.parentSpanContext).toMatchObject({ traceId: TRACE, spanId: PARENT, isRemote: true });
    expect(span.spanContext().traceState.serialize()).toBe('a=1');
    expect(query.parentSpanContext.spanId).toBe(span.spanContext().spanId);
    expect(span.attributes).toEqual({
      'mcp.method.name': 'tools/call',
      'mcp.protocol.version': era,
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': 'search',
      'jsonrpc.request.id': '7',
      'network.transport': 'tcp',
      'network.protocol.name': 'http',
      'mcp_mount.outcome': 'ok',
      'mcp_mount.client.name': 'wire-client',
      'mcp_mount.result.size': 55,
    });
  });

  test('are named by what the server has, and say how a request failed', async () => {
    const client = await connect(host, era);
    await client.result('prompts/get', { name: 'review' });
    await client.result('resources/read', { uri: 'books://title/Dune' });
    await client.call('refuse');
    await client.call('made_up');
    await client.request('tools/call', { name: 'fail' });
    await client.request('made/up');
    await cancelCall(client);

    const failed = (name, attributes, message) => [
      name,
      attributes,
      { code: SpanStatusCode.ERROR, ...message },
    ];
    await expect
      .poll(() => spans().map(({ name, attributes, status }) => [name, attributes, status]))
      .toMatchObject([
        ['prompts/get review', { 'gen_ai.prompt.name': 'review' }, { code: SpanStatusCode.UNSET }],
        ['resources/read', { 'mcp.resource.uri': 'books://title/Dune' }, { code: SpanStatusCode.UNSET }],
        failed('tools/call refuse', { 'error.type': 'tool_error' }),
        failed('tools/call', { 'error.type': 'denied', 'gen_ai.tool.name': 'made_up' }),
        failed(
          'tools/call fail',
          { 'error.type': 'tool_error', 'rpc.response.status_code': '4001' },
          { message: 'Closed to Bearer [token].' },
        ),
        ['_OTHER', { 'rpc.response.status_code': '-32601' }, { code: SpanStatusCode.UNSET }],
        failed('tools/call hang', { 'error.type': 'cancelled' }),
      ]);
    const recorded = JSON.stringify(
      spans().map(({ attributes, events, status }) => [attributes, events, status]),
    );
    expect(recorded).not.toContain(ADA.authorization.slice('Bearer '.length));
  });

  test("give the code of a caller's mistake, but no error", async () => {
    const server = createServer();
    server.tool('admin', { scopes: ['admin'] }, () => 'Done.');
    const client = await connect(host, era, { server });
    await client.request('tools/call', { name: 'admin' });
    await client.request('made/up');
    await client.request('prompts/get', { name: 'made_up' });
    await client.request('resources/read', { uri: 'made://up' });

    const codes = ['-32600', '-32601', '-32602', era === LEGACY ? '-32002' : '-32602'];
    expect(
      spans().map(({ attributes, status }) => [
        attributes['rpc.response.status_code'],
        attributes['error.type'],
        status.code,
      ]),
    ).toEqual(codes.map((code) => [code, undefined, SpanStatusCode.UNSET]));
  });
});

test('a legacy call that asks runs in its one span', async () => {
  const client = await connect(FASTIFY, LEGACY);
  const call = client.send('tools/call', { name: 'ask' });
  const { id } = await call.inbox.take('elicitation/create');
  await client.post({ jsonrpc: '2.0', id, result: { action: 'decline' } });
  await call.reply();
  const { spanId } = spanNamed('tools/call ask').spanContext();
  const rounds = spans().filter(({ name }) => name === 'round');
  expect(rounds.map((round) => round.parentSpanContext.spanId)).toEqual([spanId]);
});

test('a connection that is not HTTP is a pipe', async () => {
  const client = await createTestClient(createServer());
  await client.callTool('search');
  await client.close();
  const { attributes } = spanNamed('tools/call search');
  expect([attributes['network.transport'], attributes['network.protocol.name']]).toEqual(['pipe', undefined]);
});

test('a round that ends in a question has not failed', async () => {
  const client = await connect(FASTIFY);
  expect((await client.call('ask')).resultType).toBe('input_required');
  expect(spanNamed('tools/call ask').status.code).toBe(SpanStatusCode.UNSET);
});

test.each([
  [FASTIFY, (app, inSpan) => app.addHook('onRequest', inSpan)],
  [EXPRESS, (app, inSpan) => app.use(inSpan)],
])('the HTTP span of $name is the parent, or a link if the client names one', async (host, use) => {
  const http = trace.getTracer('http').startSpan('POST');
  const inSpan = (_request, _reply, next) => context.with(trace.setSpan(context.active(), http), next);
  const client = await connect(host, undefined, { before: (app) => void use(app, inSpan) });
  await search(client);
  await search(client, { traceparent });
  const places = spans()
    .filter(({ kind }) => kind === SpanKind.SERVER)
    .map((span) => [span.parentSpanContext?.spanId, span.links.map((link) => link.context.spanId)]);
  const { spanId } = http.spanContext();
  expect(places).toEqual([
    [spanId, []],
    [PARENT, [spanId]],
  ]);
});

test('a traceparent is read without a propagator, and its sampling decision holds', async () => {
  registerSdk({ propagator: null });
  const client = await connect(FASTIFY);
  await search(client, { traceparent: `00-${TRACE}-${PARENT}-00` });
  expect(spans()).toEqual([]);
  await search(client, { traceparent: `01-${TRACE}-${PARENT}-01-later-field` });
  expect(spanNamed('tools/call search').spanContext().traceId).toBe(TRACE);
});

test('an SDK that is registered after the first requests traces the later ones', async () => {
  unregisterSdk();
  const client = await connect(FASTIFY);
  await search(client);
  registerSdk();
  await search(client, { traceparent });
  expect(spans().map((span) => [span.name, span.spanContext().traceId])).toEqual([
    ['query', TRACE],
    ['tools/call search', TRACE],
  ]);
});

test.each([7, [traceparent], null].map((bad) => ({ bad })))(
  'the traceparent $bad, which is no text, starts a new trace',
  async ({ bad }) => {
    await search(await connect(FASTIFY), { traceparent: bad, tracestate: 7, baggage: {} });
    expect(spanNamed('tools/call search').parentSpanContext).toBeUndefined();
  },
);

test('baggage of more than 8,192 characters is ignored', async () => {
  const client = await connect(FASTIFY);
  const isRead = async (length) =>
    textOf(await search(client, { baggage: 'tenant=north,padding='.padEnd(length, 'x') })).includes('north');
  expect([await isRead(8192), await isRead(8193)]).toEqual([true, false]);
});

test("any traceparent is read as the SDK's own W3C propagator reads it", async () => {
  registerSdk({ sampler: new AlwaysOnSampler() });
  const client = await createTestClient(createServer());
  onTestFinished(() => client.close());

  const hex = (length) => fc.stringMatching(new RegExp(`^[0-9a-f]{${length}}$`));
  const usually = (good, ...odd) => fc.oneof({ arbitrary: good, weight: 3 * odd.length }, ...odd);
  const field = (length) =>
    usually(
      hex(length),
      fc.constantFrom('', '0'.repeat(length), 'f'.repeat(length), 'A'.repeat(length), 'g'.repeat(length)),
      fc.oneof(hex(length - 1), hex(length + 1)),
    );
  const version = fc.oneof(fc.constant('00'), field(2));
  const tail = usually(fc.constant(''), fc.constantFrom('-', '-later', '.later'));
  const texts = fc.tuple(version, field(32), field(16), field(2), tail);

  const taken = new Set();
  const property = fc.asyncProperty(texts, async (parts) => {
    const _meta = { traceparent: parts.slice(0, 4).join('-') + parts[4] };
    exporter.reset();
    await client.request('tools/list', { _meta });
    const expected = trace.getSpanContext(propagation.extract(ROOT_CONTEXT, _meta));
    expect(spanNamed('tools/list').parentSpanContext).toEqual(expected);
    taken.add(expected !== undefined);
  });
  await fc.assert(property, { seed: 5, numRuns: 500 });
  expect(taken.size).toBe(2);
});

test.each(WRITERS)("a caller's mistake that is found late is no cancellation, on $name", async (host) => {
  let signal;
  const server = createServer().tool('late', {}, async (_args, ctx) => {
    ({ signal } = ctx);
    throw new McpError(-32602, 'No such shelf.');
  });
  const client = await connect(host, undefined, { server });
  await expect(client.call('late')).rejects.toThrow('No such shelf.');
  const { status, attributes } = spanNamed('tools/call late');
  expect([status.code, attributes['error.type']]).toEqual([SpanStatusCode.UNSET, undefined]);
  expect(signal.aborted).toBe(false);
});
