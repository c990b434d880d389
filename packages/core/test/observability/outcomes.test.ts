import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { memoryBackend, ToolError } from 'mcp-mount';
import { rateLimit } from 'mcp-mount/limits';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { as, createServer, guarded } from '@mcp-mount/test-support/callers';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { ERAS, MODERN } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { registerSdk } from './meter.js';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();

const headers = as({ subject: 'ada', tenant: 'acme' });
const TEXT = 'é'.repeat(1000);

/** Each tool is named after its outcome. With `asks`, that comes after a question. */
function shop({ asks, ...options }) {
  const logger = recordingLogger();
  const told = [];
  const server = createServer({
    logger,
    onCall: ({ outcome }) => told.push(outcome),
    extensions: [rateLimit({ limit: (ctx) => (ctx.tool?.name === 'rate_limited' ? 0 : Infinity) })],
    ...options,
  });
  if (asks) {
    server.use(async (ctx, next) => {
      if (ctx.tool) await ctx.elicit('Go on?', z.object({}));
      return next();
    });
  }
  server.tool('ok', {}, () => TEXT);
  server.tool('invalid_arguments', { input: z.object({ id: z.int() }) }, () => '');
  server.tool('tool_error', {}, () => Promise.reject(new ToolError('Out of stock.')));
  server.tool('internal_error', {}, () => Promise.reject(new Error('Broken.')));
  server.tool('declined', { confirm: () => 'Delete?' }, () => '');
  server.tool('rate_limited', {}, () => '');
  server.tool('timeout', { timeoutMs: 100 }, () => new Promise(() => {}));
  return { server, told, lines: logger.lines };
}

const OUTCOMES = [
  'ok',
  'invalid_arguments',
  'tool_error',
  'internal_error',
  'denied',
  'declined',
  'rate_limited',
  'timeout',
];
const isEnd = (outcome) => outcome !== undefined && outcome !== 'input_required';

describe.each(ERAS)('%s', (era) => {
  test.each([{ asks: false }, { asks: true }, { asks: true, replay: true }])(
    'the line, the span and the metric have the outcome that onCall is told, with %j',
    async (options) => {
      const { server, told, lines } = shop(options);
      const { url } = await FASTIFY.start({ server, ...guarded() });
      const client = await connectOfficial(url, { era, transportOptions: { requestInit: { headers } } });
      client.setRequestHandler('elicitation/create', ({ params }) =>
        params.message === 'Delete?' ? { action: 'decline' } : { action: 'accept', content: {} },
      );
      exporter.reset();
      const collect = registerSdk();
      for (const name of OUTCOMES) await client.callTool({ name });

      const logged = lines.filter(({ method, outcome }) => method === 'tools/call' && isEnd(outcome));
      const hasEnded = ({ attributes }) => isEnd(attributes['mcp_mount.outcome']);
      const [spans, points] = [exporter.getFinishedSpans(), (await collect()).dataPoints].map((all) =>
        all.filter(hasEnded).map(({ attributes }) => attributes),
      );
      expect(told).toEqual(OUTCOMES);
      expect(logged.map(({ outcome }) => outcome)).toEqual(OUTCOMES);
      for (const recorded of [spans, points]) {
        expect(recorded.map((each) => each['mcp_mount.outcome'])).toEqual(OUTCOMES);
        expect(recorded.map((each) => each['error.type'])).toEqual([undefined, ...OUTCOMES.slice(1)]);
      }

      const { tenant, clientName, resultBytes } = logged[0];
      expect([tenant, clientName, Math.floor(resultBytes / 200)]).toEqual(['acme', 'official', 10]);
      expect(spans[0]).toMatchObject({
        'mcp_mount.tenant': tenant,
        'mcp_mount.client.name': clientName,
        'mcp_mount.result.size': resultBytes,
      });
      expect(Object.values(points[0])).not.toContain('acme');
    },
  );
});

test('a retry on another replica has the outcome of the call that it continues', async () => {
  const backend = memoryBackend();
  const replicas = [shop({ asks: true, backend }), shop({ asks: true, backend })];
  const [first, second] = await Promise.all(
    replicas.map(async ({ server }) => (await FASTIFY.start({ server })).connect({ era: MODERN })),
  );
  const { requestState, inputRequests } = await first.call('internal_error');
  const inputResponses = { [Object.keys(inputRequests)[0]]: { action: 'accept', content: {} } };
  await second.result('tools/call', { name: 'internal_error', arguments: {}, requestState, inputResponses });
  const outcomes = replicas.map(({ lines }) => lines.flatMap(({ outcome }) => outcome ?? []));
  expect(outcomes).toEqual([['input_required'], ['internal_error']]);
});
