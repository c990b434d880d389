import { createRequire } from 'node:module';
import { ExpressInstrumentation } from '@opentelemetry/instrumentation-express';
import { defineRouteTool } from 'mcp-mount/routes';
import { expect, test } from 'vitest';
import { clientOfTools, textOf } from './support.js';

// It patches Express as that loads, so it comes first.
new ExpressInstrumentation().enable();
const express = createRequire(import.meta.url)('express');

test.each([
  ['router', () => express.Router()],
  ['mounted app', () => express()],
])("under OpenTelemetry's instrumentation, a tool runs its own route in a %s", async (_kind, create) => {
  const inner = create()
    .get('/p/export', (_req, res) => res.send('export'))
    .get('/p/:id', (_req, res) => res.send('own'));
  const app = express().use('/api', inner);
  expect(app.router.stack[0].handle.name).toBe('patched');

  const client = await clientOfTools([defineRouteTool('tool', { app, route: 'GET /api/p/:id' })]);
  expect(textOf(await client.callTool('tool', { id: '7' }))).toBe('own');
  expect(textOf(await client.callTool('tool', { id: 'export' }))).toContain('would not reach');
});
