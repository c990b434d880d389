import { expect, test } from 'vitest';
import { CLIENT_INFO, isReply, jsonOf } from '@mcp-mount/test-support/messages';
import { describeAllTargets } from '@mcp-mount/test-support/shared-client';

const SERVER = new URL('../servers/context.ts', import.meta.url);

const HANDLERS = [
  { method: 'tools/call', params: { name: 'report' }, text: (result) => result.content[0].text },
  {
    method: 'resources/read',
    params: { uri: 'context://report' },
    text: (result) => result.contents[0].text,
  },
  { method: 'prompts/get', params: { name: 'report' }, text: (result) => result.messages[0].content.text },
];

describeAllTargets(SERVER, ({ era, isHttp }) => {
  test.for(HANDLERS)('each $method gets a fresh Context', async ({ method, params, text }, { client }) => {
    for (const id of ['first', 'second']) {
      const sent = { ...params, _meta: { 'shop.example/id': id } };
      const result = await client.result(method, sent, { id, headers: { 'X-Locale': id } });
      expect(JSON.parse(text(result))).toEqual({
        args: {},
        isFresh: true,
        requestId: id,
        headers: isHttp ? expect.objectContaining({ 'x-locale': id }) : null,
        auth: null,
        clientInfo: CLIENT_INFO,
        requestUrl: isHttp ? '/mcp' : null,
        lifespanContext: { shelf: 'A' },
        method,
        params: { ...params, _meta: expect.objectContaining(sent._meta) },
        meta: expect.objectContaining(sent._meta),
        protocolVersion: era,
      });
    }
  });

  test('no argument fills the Context', async ({ client }) => {
    const args = {
      ctx: { requestId: 'forged' },
      context: {},
      requestId: 'forged',
      auth: { subject: 'root' },
    };
    const real = { requestId: 7, auth: null };
    expect(jsonOf(await client.call('report', args, { id: 7 }))).toEqual(
      expect.objectContaining({ ...real, args: {} }),
    );
    expect(jsonOf(await client.call('report_loosely', args, { id: 7 }))).toMatchObject({ ...real, args });
  });

  test.for([0, '0', -1, '', 'a "quoted"\n\u2028 id', Number.MAX_SAFE_INTEGER])(
    'the id %j keeps its type and value',
    async (id, { client }) => {
      const reply = await client.request('tools/call', { name: 'report' }, { id });
      expect([reply.id, jsonOf(reply.result).requestId]).toEqual([id, id]);
    },
  );

  test('100 calls at once with one id each see their own request', async ({ client }) => {
    const numbers = Array.from({ length: 100 }, (_, n) => n);
    const calls = numbers.map((n) =>
      client.call('meet', { key: 'one client', n, of: 100 }, { id: 1, headers: { 'x-n': n } }),
    );
    const seen = (await Promise.all(calls)).map(jsonOf);
    // On stdio, nothing but its content tells one of these replies from another.
    if (!isHttp) seen.sort(([a], [b]) => a - b);
    expect(seen).toEqual(numbers.map((n) => [n, 1, isHttp ? String(n) : null]));
  });

  if (isHttp) {
    test('two clients that use one id each get one reply, their own', async ({ client }) => {
      const clients = [client, await client.site.connect({ era })];
      const calls = clients.map((each, n) =>
        each.send('tools/call', { name: 'meet', arguments: { key: 'two clients', n, of: 2 } }, { id: 1 }),
      );
      await Promise.all(calls.map(({ inbox }) => inbox.closed()));
      const seen = calls.map(({ inbox }) =>
        inbox.messages.filter(isReply).map(({ result }) => jsonOf(result)),
      );
      expect(seen).toEqual([[[0, 1, null]], [[1, 1, null]]]);
    });

    test.for([
      ['x-locale', ['fr', true]],
      ['X-LOCALE', ['fr', true]],
      ['x-empty', ['', true]],
      ['x-twice', ['a, b', true]],
      ['x-absent', [null, false]],
      ['constructor', [null, false]],
      ['__proto__', [null, false]],
    ])('headers.get and headers.has read %s', async ([name, expected], { client }) => {
      const headers = { 'X-Locale': 'fr', 'x-empty': '', 'x-twice': ['a', 'b'] };
      expect(jsonOf(await client.call('header', { name }, { headers }))).toEqual(expected);
    });
  }
});
