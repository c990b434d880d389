import { describe, expect, test, vi } from 'vitest';
import { as, guarded, SECRETS } from '@mcp-mount/test-support/callers';
import { catchUp, stopClock } from '@mcp-mount/test-support/clock';
import { WRITERS } from '@mcp-mount/test-support/hosts';
import { textOf } from '@mcp-mount/test-support/messages';
import { createServer } from '@mcp-mount/test-support/deploy-server';

describe.each(WRITERS)('by default on $name', (host) => {
  test('a stream gets a comment line after each 15 s of silence', async () => {
    const client = await (await host.start({ server: createServer() })).connect();
    const pass = stopClock();
    const stream = await client.listen();
    const { length } = stream.text;
    const sentAfter = (ms) => pass(ms).then(() => catchUp(client).then(() => stream.text.slice(length)));
    expect([await sentAfter(14_999), await sentAfter(1)]).toEqual(['', ':\n\n']);
    expect([await sentAfter(14_999), await sentAfter(1)]).toEqual([':\n\n', ':\n\n:\n\n']);
  });

  test('a subscription ends at the millisecond that its token does', async () => {
    const { connect } = await host.start({ server: createServer({ secrets: SECRETS }), ...guarded() });
    const client = await connect({ headers: as({ subject: 'ada', lastsMs: 60_000 }) });
    const pass = stopClock();
    vi.setSystemTime(1_800_000_000_000);
    const stream = await client.listen();
    await pass(59_999);
    await catchUp(client);
    expect(stream.inbox.messages).toHaveLength(1);
    await pass(1);
    expect((await stream.reply()).result.resultType).toBe('complete');
  });

  test('a call may take hours', async () => {
    const { server, connect } = await host.start({ server: createServer() });
    const client = await connect();
    const pass = stopClock();
    const call = client.call('hold', { key: 'k' });
    await server.gates.passed('k started');
    await pass(3 * 60 * 60 * 1000);
    server.gates.open('k', 'at last');
    expect(textOf(await call)).toBe('at last');
  });

  test('calls in flight at shutdown get 10 s', async () => {
    const { server, connect } = await host.start({ server: createServer() });
    const { gates } = server;
    const client = await connect();
    const pass = stopClock();
    const keys = ['early', 'late'];
    const [early, late] = keys.map((key) => client.send('tools/call', { name: 'hold', arguments: { key } }));
    await Promise.all(keys.map((key) => gates.passed(`${key} started`)));

    const closed = server.close();
    await pass(9999);
    gates.open('early', 'in time');
    expect(textOf((await early.reply()).result)).toBe('in time');
    await pass(1);
    expect((await late.reply()).error).toEqual({
      code: -32603,
      message: expect.stringContaining('shut down'),
    });
    await Promise.all([gates.passed('late aborted'), closed]);
  });
});
