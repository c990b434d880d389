import { metrics } from '@opentelemetry/api';
import {
  AggregationTemporality,
  InMemoryMetricExporter,
  MeterProvider,
  PeriodicExportingMetricReader,
} from '@opentelemetry/sdk-metrics';
import { onTestFinished } from 'vitest';

/** Registers the SDK, and gives the function that collects a metric. */
export function registerSdk() {
  const exporter = new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE);
  const provider = new MeterProvider({ readers: [new PeriodicExportingMetricReader({ exporter })] });
  metrics.setGlobalMeterProvider(provider);
  onTestFinished(() => provider.shutdown().finally(() => metrics.disable()));
  return async (name = 'mcp.server.operation.duration') => {
    await provider.forceFlush();
    return exporter
      .getMetrics()
      .at(-1)
      .scopeMetrics[0].metrics.find(({ descriptor }) => descriptor.name === name);
  };
}
