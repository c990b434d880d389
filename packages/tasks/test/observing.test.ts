import { once } from 'node:events';
import { SpanKind, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { McpError, ToolError } from 'mcp-mount';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { accept } from '@mcp-mount/test-support/task-client';
import { gate, serve, STORES } from '@mcp-mount/test-support/task-sites';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();

const spansNamed = (name) => exporter.getFinishedSpans().filter((span) => span.name === name);
const parentsOf = (name) => spansNamed(name).map((span) => span.parentSpanContext.spanId);
const idsOf = (name) => spansNamed(name).map((span) => span.spanContext().spanId);
const linesOf = ({ lines }, taskId) => lines.filter((line) => line.taskId === taskId);

describe('each run of a task', () => {
  test("has a span under its call's, which holds the handler's, and a log line", async () => {
    exporter.reset();
    const { client, logger } = await serve((mcp) =>
      mcp.tool('order', { task: 'required', replay: true }, async (_args, ctx) => {
        trace.getTracer('shop').startSpan('query').end();
        await ctx.elicit('Pay?', z.object({}), { key: 'pay' });
      }),
    );
    const { taskId } = await client.asking(await client.start('order'));
    await client.update(taskId, { pay: accept({}) });
    await client.ended(taskId);

    const [call] = idsOf('tools/call order');
    expect(parentsOf('task order')).toEqual([call, call]);
    expect(parentsOf('query')).toEqual(idsOf('task order'));
    expect(spansNamed('task order')[0].kind).toBe(SpanKind.CONSUMER);
    expect(linesOf(logger, taskId)).toMatchObject([
      { level: 'debug', method: 'tools/call', target: 'order', outcome: 'input_required' },
      { level: 'debug', method: 'tools/call', target: 'order', outcome: 'ok' },
    ]);
  });

  test('says in both how it failed', async () => {
    exporter.reset();
    const started = gate();
    const { client, logger } = await serve((mcp) =>
      mcp
        .tool('refuse', { task: 'required' }, () => Promise.reject(new ToolError('Out of stock.')))
        .tool('fail', { task: 'required' }, () => Promise.reject(new McpError(4004, 'No such shop.')))
        .tool('wait', { task: 'required' }, async (_args, { signal }) => {
          started.open();
          await once(signal, 'abort');
        }),
    );
    const ids = [];
    for (const name of ['refuse', 'fail', 'wait']) ids.push(await client.start(name));
    await started;
    await client.cancel(ids[2]);

    await expect
      .poll(() => ids.flatMap((taskId) => linesOf(logger, taskId)))
      .toMatchObject([
        { outcome: 'tool_error' },
        { outcome: 'tool_error', code: 4004 },
        { outcome: 'cancelled' },
      ]);
    expect(
      ['refuse', 'fail', 'wait'].map((name) => spansNamed(`task ${name}`)[0].attributes['error.type']),
    ).toEqual(['tool_error', 'tool_error', 'cancelled']);
  });
});

describe('onCall, for a task,', () => {
  test('is told once of its end, however many rounds it took, and of its nested calls', async () => {
    const reports = [];
    const { client } = await serve(
      (mcp) => {
        mcp.tool('lookup', {}, () => 'found');
        mcp.tool('order', { input: z.object({ n: z.int() }), task: 'required' }, async ({ n }, ctx) => {
          await ctx.callTool('lookup');
          await ctx.elicit('Pay?', z.object({}), { key: 'pay' });
          if (n === 2) throw new ToolError('Sold out.');
        });
      },
      { onCall: (report) => reports.push(report) },
    );
    for (const n of [1, 2, 3]) {
      const { taskId } = await client.asking(await client.start('order', { n }));
      await (n === 3
        ? client.result('tasks/cancel', { taskId })
        : client.update(taskId, { pay: accept({}) }));
      await expect.poll(() => reports.length).toBe(2 * n);
    }
    expect(reports.map(({ tool, arguments: args, outcome }) => [tool, args.n, outcome].join())).toEqual(
      ['order,1,ok', 'order,2,tool_error', 'order,3,cancelled'].flatMap((end) => ['lookup,,ok', end]),
    );
    expect(reports[0].parentId).toBe(reports[1].callId);
  });

  test.each(STORES)('is told of one that has expired in the queue $name', async ({ serve: serveOnStore }) => {
    const [reports, finish] = [[], gate()];
    const { client } = await serveOnStore(
      (mcp) =>
        mcp
          .tool('wait', { task: 'required' }, () => finish)
          .tool('brief', { input: z.object({ n: z.int() }), task: { ttlMs: 20 } }, () => 'ran'),
      { taskConcurrency: 1, onCall: (report) => reports.push(report) },
    );
    await client.start('wait');
    const taskId = await client.start('brief', { n: 1 });
    await expect.poll(() => client.get(taskId).catch(({ message }) => message)).toMatch('Task not found');
    finish.open();
    await client.ended(await client.start('wait'));
    await expect
      .poll(() => reports)
      .toMatchObject([
        { tool: 'wait' },
        { tool: 'brief', arguments: { n: 1 }, outcome: 'timeout' },
        { tool: 'wait' },
      ]);
  });
});
