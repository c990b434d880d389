import { defineResource } from 'mcp-mount';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { stopClock } from '@mcp-mount/test-support/clock';
import { MODERN, textOf } from '@mcp-mount/test-support/messages';
import { as, createServer, guarded, outcomeOf, SETUPS, watchRequest } from '@mcp-mount/test-support/callers';

const UPDATED = 'notifications/resources/updated';
const READER = { subject: 'ada' };
const OWNER = { subject: 'bob', scopes: ['stock'] };

afterEach(() => vi.useRealTimers());

describe.each(SETUPS)('watching on $name', ({ host, era }) => {
  async function serve() {
    const server = createServer();
    server.resource('shop://open', {}, () => 'open');
    server.resource('shop://news', {}, () => 'news');
    server.resource('shop://stock/{id}', { scopes: ['stock'], watch: true }, () => 'stock');
    server.resource('shop://hidden', { visible: (auth) => auth.subject === 'bob' }, () => 'hidden');
    const site = await host.start({ server, ...guarded() });
    return { server, connect: (caller) => site.connect({ era, headers: as(caller) }) };
  }

  const watch = (uri) => watchRequest(era, uri);

  /** Announces the URIs and then `shop://open`, and gives what the stream heard before that. */
  async function heardOf(uris, server, { inbox }) {
    for (const uri of [...uris, 'shop://open']) await server.notifyResourceUpdated(uri);
    const heard = [];
    while (heard.at(-1) !== 'shop://open') heard.push((await inbox.take(UPDATED)).params.uri);
    return heard.slice(0, -1);
  }

  test('a caller who may read hears of updates', async () => {
    const { server, connect } = await serve();
    const uris = ['shop://stock/1', 'shop://hidden'];
    const stream = await (await connect(OWNER)).listen({ resourceSubscriptions: [...uris, 'shop://open'] });
    expect(await heardOf(uris, server, stream)).toEqual(uris);
  });

  test('without the scopes it gets 403', async () => {
    const { connect } = await serve();
    const { status, challenge } = await outcomeOf(await connect(READER), ...watch('shop://stock/1'));
    expect([status, challenge]).toEqual([403, expect.stringContaining('scope="stock"')]);
  });

  test('a hidden URI is answered as a missing one, and never heard of', async () => {
    const { server, connect } = await serve();
    const reader = await connect(READER);
    const answerTo = async (uri) => JSON.stringify(await reader.send(...watch(uri), { id: 0 }).inbox.take());
    expect(await answerTo('shop://hidden')).toBe(
      (await answerTo('shop://absent')).replaceAll('absent', 'hidden'),
    );

    const resourceSubscriptions = era === MODERN ? ['shop://hidden', 'shop://open'] : ['shop://open'];
    expect(await heardOf(['shop://hidden'], server, await reader.listen({ resourceSubscriptions }))).toEqual(
      [],
    );
  });

  test.each([{ scopes: ['news'] }, { visible: () => false }])(
    'a rule added later holds: %o',
    async (rule) => {
      const { server, connect } = await serve();
      const stream = await (
        await connect(READER)
      ).listen({ resourceSubscriptions: ['shop://news', 'shop://open'] });
      expect(await heardOf(['shop://news'], server, stream)).toEqual(['shop://news']);
      server.addResource(defineResource('shop://news', rule, () => 'news'));
      expect(await heardOf(['shop://news'], server, stream)).toEqual([]);
    },
  );

  test('a stream ends when its token does, and no other with it', async () => {
    const { server, connect } = await serve();
    // Further off than the longest delay that a timer can hold.
    const lasting = await connect({ ...READER, expiresAt: Date.now() / 1000 + 100 * 24 * 3600 });
    const other = await lasting.listen({ resourceSubscriptions: ['shop://open'] });

    const client = await connect(READER);
    client.headers = as({ ...READER, lastsMs: 10_000 });
    const pass = stopClock();
    const stream = await client.listen({ resourceSubscriptions: ['shop://news'] });
    await pass(9000);
    await server.notifyResourceUpdated('shop://news');
    await stream.inbox.take(UPDATED);
    await pass(1001);
    await stream.inbox.closed();
    expect(await heardOf([], server, other)).toEqual([]);
  });

  test('a call that outlives its token streams nothing more, and still gets its reply', async () => {
    const { server, connect } = await serve();
    const expiresAt = Date.now() / 1000 + 3600;
    server.tool('import', {}, async (_args, ctx) => {
      const tell = (step) =>
        Promise.all([
          ctx.reportProgress(step),
          ctx.session.sendLogMessage('error', step),
          ctx.session.sendToolListChanged(),
        ]);
      await tell(1);
      vi.useFakeTimers({ toFake: ['Date'], now: expiresAt * 1000 + 1 });
      await tell(2);
      return 'Imported.';
    });
    const _meta = { progressToken: 1, 'io.modelcontextprotocol/logLevel': 'debug' };
    const call = (await connect({ ...READER, expiresAt })).send('tools/call', { name: 'import', _meta });
    expect(textOf((await call.reply()).result)).toBe('Imported.');
    expect(call.inbox.messages.flatMap(({ method }) => method ?? [])).toEqual([
      'notifications/progress',
      'notifications/message',
      ...(era === MODERN ? [] : ['notifications/tools/list_changed']),
    ]);
  });

  if (era === MODERN) return;

  test('a session that steps up hears on the stream that it has, while the new token lasts', async () => {
    const { server, connect } = await serve();
    const client = await connect(READER);
    const stream = await client.listen({ resourceSubscriptions: ['shop://open'] });
    const expiresAt = Date.now() / 1000 + 3600;
    client.headers = as({ ...READER, scopes: ['stock'], expiresAt });
    await client.result(...watch('shop://stock/1'));
    expect(await heardOf(['shop://stock/1'], server, stream)).toEqual(['shop://stock/1']);

    vi.useFakeTimers({ toFake: ['Date'], now: expiresAt * 1000 + 1 });
    expect(await heardOf(['shop://stock/1'], server, stream)).toEqual([]);
  });

  test('a session hears only what the token of its stream may read', async () => {
    const { server, connect } = await serve();
    const client = await connect(OWNER);
    await client.result(...watch('shop://stock/1'));
    client.headers = as({ ...OWNER, scopes: [] });
    const stream = await client.listen({ resourceSubscriptions: ['shop://open'] });
    expect(await heardOf(['shop://stock/1'], server, stream)).toEqual([]);
  });
});
