import { McpServer } from 'mcp-mount';
import { toolSearch } from 'mcp-mount/search';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { textOf } from '@mcp-mount/test-support/messages';
import { budget } from '@mcp-mount/core';
import { answering } from './user.js';

const ROWS = Array.from({ length: 10_000 }, () => ({}));
const DEFAULTS = Object.fromEntries(Array.from({ length: 20 }, (_, n) => [`field${n}`, z.int().default(0)]));
const decline = () => ({ action: 'decline' });

async function connect(row, options) {
  const server = new McpServer({ name: 'Shop', ...options });
  const input = z.object({ rows: z.array(row) });
  server.tool('import', { input }, async (_args, ctx) => (await ctx.elicit('Sure?', z.object({}))).action);
  return (await FASTIFY.start({ server })).connect();
}

test.each([
  ['JSON text', z.object({}), 'import', { rows: JSON.stringify(ROWS) }, 600_000],
  [
    'JSON text for call_tool',
    z.object({}),
    'call_tool',
    { name: 'import', arguments: JSON.stringify({ rows: ROWS }) },
    600_000,
  ],
  ['defaults', z.object(DEFAULTS), 'import', { rows: ROWS }, 4_000_000],
  ['the defaults of a few rows', z.object(DEFAULTS), 'import', { rows: ROWS.slice(0, 900) }, 400_000],
])('a waiting call pays for what %s became, until it ends', async (_kind, row, name, args, bytes) => {
  const client = await connect(row, { extensions: name === 'call_tool' ? [toolSearch()] : [] });
  const before = budget.used;
  const asked = await client.call(name, args);
  const waiting = budget.used;
  expect(waiting - before).toBeGreaterThan(bytes);

  await client.result('tools/call', { name, arguments: args, ...answering(asked, decline) });
  expect(waiting - budget.used).toBeGreaterThan(bytes * 0.9);
});

test('what a transform makes is not measured, and may have a cycle', async () => {
  const node = {};
  Object.assign(node, { left: node, right: node });
  const client = await connect(z.object({}).transform(() => node));
  const params = { name: 'import', arguments: { rows: ROWS } };
  const asked = await client.result('tools/call', params);
  expect(textOf(await client.result('tools/call', { ...params, ...answering(asked, decline) }))).toBe(
    'decline',
  );
});
