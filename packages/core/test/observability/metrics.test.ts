import { metrics } from '@opentelemetry/api';
import {
  AggregationTemporality,
  InMemoryMetricExporter,
  MeterProvider,
  PeriodicExportingMetricReader,
} from '@opentelemetry/sdk-metrics';
import { expect, onTestFinished, test } from 'vitest';
import { SETUPS } from '@mcp-mount/test-support/callers';
import { createServer } from './server.js';

/** Registers the SDK, and gives the function that collects its one metric. */
function registerSdk() {
  const exporter = new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE);
  const provider = new MeterProvider({ readers: [new PeriodicExportingMetricReader({ exporter })] });
  metrics.setGlobalMeterProvider(provider);
  onTestFinished(() => provider.shutdown().finally(() => metrics.disable()));
  return async () => {
    await provider.forceFlush();
    return exporter.getMetrics().at(-1).scopeMetrics[0].metrics[0];
  };
}

test.each(SETUPS)('an SDK that starts late gets durations in seconds, on $name', async ({ host, era }) => {
  const client = await (await host.start({ server: createServer() })).connect({ era });
  await client.call('search');
  const collect = registerSdk();
  const startedAt = performance.now();
  await client.call('search');
  await client.call('search');
  const seconds = (performance.now() - startedAt) / 1000;

  const { descriptor, dataPoints } = await collect();
  expect(descriptor).toMatchObject({ name: 'mcp.server.operation.duration', unit: 's' });
  expect(dataPoints.map(({ attributes }) => attributes)).toEqual([
    {
      'mcp.method.name': 'tools/call',
      'mcp.protocol.version': era,
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': 'search',
      'network.transport': 'tcp',
      'network.protocol.name': 'http',
    },
  ]);
  const { count, sum, buckets } = dataPoints[0].value;
  expect([count, sum > 0, sum <= seconds]).toEqual([2, true, true]);
  expect(buckets.boundaries).toEqual([0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300]);
});

test.each(SETUPS)('no client can add time series, on $name', async ({ host, era }) => {
  const client = await (await host.start({ server: createServer() })).connect({ era });
  const collect = registerSdk();
  for (let index = 0; index < 5; index++) {
    await client.call(`tool${index}`);
    await client.request('prompts/get', { name: `prompt${index}` });
    await client.request('resources/read', { uri: `books://title/${index}` });
    await client.request(`method/${index}`);
  }
  const { dataPoints } = await collect();
  expect(
    dataPoints.map(({ attributes: each, value }) => [
      each['mcp.method.name'],
      each['error.type'],
      each['rpc.response.status_code'],
      value.count,
    ]),
  ).toEqual([
    ['tools/call', 'tool_error', undefined, 5],
    ['prompts/get', undefined, '-32602', 5],
    ['resources/read', undefined, undefined, 5],
    ['_OTHER', undefined, '-32601', 5],
  ]);
});
