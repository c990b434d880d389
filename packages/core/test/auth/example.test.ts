import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { textOf } from '@mcp-mount/test-support/messages';
import { freePort, startProgram } from '@mcp-mount/test-support/programs';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { bearer, outcomeOf } from '@mcp-mount/test-support/callers';

test('the auth example serves the tokens that it prints, up to its rate limit', async () => {
  const main = fileURLToPath(new URL('../../../../examples/auth/fastify.ts', import.meta.url));
  const env = { ...process.env, PORT: String(await freePort()), ISSUER: '' };
  const program = startProgram(process.execPath, ['--import', 'tsx', main], { env });
  const [, readerToken, staffToken, url] = await program.waitFor(
    /READER=(\S+)\nSTAFF=(\S+)\n[^]*Serving (\S+)\n/,
  );
  const [reader, staff] = [readerToken, staffToken].map(
    (token) => new HttpWireClient(url, { headers: bearer(token) }),
  );

  expect(textOf(await reader.call('my_orders'))).toBe('reader has no open orders.');
  expect((await outcomeOf(reader, 'tools/call', { name: 'order_book' })).status).toBe(403);
  expect(textOf(await reader.call('sales_report'))).toBe('Unknown tool: sales_report');
  expect(textOf(await staff.call('my_orders'))).toBe('clerk has no open orders.');
  expect(textOf(await staff.call('sales_report'))).toBe('12 books sold.');
  for (let calls = 2; calls < 60; calls++) await staff.call('my_orders');
  expect(textOf(await staff.call('my_orders'))).toMatch(/^Rate limit reached/);
  expect(await program.stop('SIGTERM')).toEqual([0, null]);
});
