import { fileURLToPath } from 'node:url';
import { afterEach, expect, test, vi } from 'vitest';
import { rateLimit } from '../../../../examples/auth/rate-limit.js';
import { textOf } from '@mcp-mount/test-support/messages';
import { freePort, startProgram } from '@mcp-mount/test-support/programs';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { as, bearer, createServer, guarded, outcomeOf, SETUPS } from '@mcp-mount/test-support/callers';

afterEach(() => vi.useRealTimers());

test('the auth example serves the tokens that it prints', async () => {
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
  expect(await program.stop('SIGTERM')).toEqual([0, null]);
});

test.each(SETUPS)(
  'its rate limit counts each caller and window by itself, on $name',
  async ({ host, era }) => {
    vi.useFakeTimers({ toFake: ['Date'] });
    const server = createServer();
    server.use(rateLimit(2, 60_000));
    const site = await host.start({ server, ...guarded() });
    const [ada, bob] = await Promise.all(
      ['ada', 'bob'].map((subject) => site.connect({ era, headers: as({ subject }) })),
    );

    for (const client of [ada, ada, bob]) expect((await client.call('whoami')).isError).toBeUndefined();
    const refused = await ada.call('whoami');
    expect([refused.isError, textOf(refused)]).toEqual([true, 'Too many calls. Try again in 60 s.']);
    expect((await ada.result('tools/list')).tools).toHaveLength(1);
    vi.setSystemTime(Date.now() + 60_000);
    expect((await ada.call('whoami')).isError).toBeUndefined();
  },
);
