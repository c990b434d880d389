import { describe, expect, test } from 'vitest';
import { createServer, guarded, SETUPS } from '@mcp-mount/test-support/callers';
import { textOf } from '@mcp-mount/test-support/messages';
import { heard, member, subscribe, testClient } from '@mcp-mount/test-support/tenants';

const CALLERS = [
  ['acme', '1'],
  ['acme', '2'],
  ['globex', '1'],
  [undefined, '1'],
  [undefined, '2'],
];

describe.each(SETUPS)('on $name', ({ host, era }) => {
  /** Has a caller of `tenant` run `notify` in a tool, and gives the callers who heard of anything. */
  async function hearersOf(notify, tenant) {
    const server = createServer().resource('issue://{id}', { watch: true }, () => 'An issue.');
    server.tool('change', {}, async (_args, ctx) => (await notify(ctx, server), 'Changed.'));
    const site = await host.start({ server, ...guarded() });
    const join = (...caller) => site.connect({ era, headers: member(...caller) });
    const streams = await Promise.all(CALLERS.map(async (caller) => subscribe(await join(...caller))));
    expect(textOf(await (await join(tenant, '1')).call('change'))).toBe('Changed.');
    await server.notifyResourceUpdated('issue://end');
    const notices = await Promise.all(streams.map(heard));
    return CALLERS.filter((_, index) => notices[index].length > 0).map((caller) => caller.join(''));
  }
  const ALL = ['acme1', 'acme2', 'globex1', '1', '2'];

  test.for([
    { tenant: 'acme', audience: undefined, hearers: ['acme1', 'acme2'] },
    { tenant: undefined, audience: undefined, hearers: ['1', '2'] },
    { tenant: 'acme', audience: 'everyone', hearers: ALL },
    { tenant: 'acme', audience: { tenant: 'globex' }, hearers: ['globex1'] },
    { tenant: 'acme', audience: { tenant: 'acme', subject: '2' }, hearers: ['acme2'] },
    { tenant: 'acme', audience: { subject: '1' }, hearers: ['1'] },
    { tenant: 'acme', audience: { tenant: undefined, subject: '1' }, hearers: ['1'] },
  ])(
    'an update by a caller of $tenant for $audience reaches $hearers',
    async ({ tenant, audience, hearers }) => {
      expect(await hearersOf((ctx) => ctx.notifyResourceUpdated('issue://1', audience), tenant)).toEqual(
        hearers,
      );
    },
  );

  test("a change of a list, and the server's own notice, reach everyone", async () => {
    expect(await hearersOf((ctx) => ctx.notifyToolsChanged(), 'acme')).toEqual(ALL);
    expect(await hearersOf((_ctx, server) => server.notifyResourceUpdated('issue://1'), 'acme')).toEqual(ALL);
  });
});

const UNCLEAR = [
  { tenantId: 'acme' },
  { tenant: undefined },
  { tenant: null },
  { tenant: { id: 'acme' } },
  { tenant: { id: 'acme' }, subject: '1' },
  { tenant: 'acme', subject: undefined },
  { tenant: 'acme', userId: '1' },
  {},
  [],
  'acme',
  7,
  null,
];

test.for(UNCLEAR.map((audience) => ({ audience })))('the audience $audience throws', async ({ audience }) => {
  const server = createServer();
  let ctx;
  server.tool('keep', {}, (_args, given) => void (ctx = given));
  const client = await testClient(server);
  await client.callTool('keep');
  for (const notifier of [server, ctx]) {
    for (const list of ['Tools', 'Prompts', 'Resources'])
      expect(() => notifier[`notify${list}Changed`](audience)).toThrow('The audience');
    expect(() => notifier.notifyResourceUpdated('issue://1', audience)).toThrow('The audience');
  }
  await client.listTools();
  expect(client.notifications).toEqual([]);
});
