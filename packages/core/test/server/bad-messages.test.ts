import { expect, test } from 'vitest';
import { MODERN, textOf } from '@mcp-mount/test-support/messages';
import { describeTargets } from '@mcp-mount/test-support/shared-client';

const message = (members) => JSON.stringify({ jsonrpc: '2.0', id: 'x', method: 'tools/list', ...members });

describeTargets(new URL('../servers/results.ts', import.meta.url), ({ era, isHttp }) => {
  /** The status that HTTP must give, where there is one. */
  const statusOf = (status) => (isHttp ? status : undefined);

  async function outcome(client, method, params) {
    const sent = client.send(method, params);
    const { id, error } = await sent.reply();
    expect(id).toBe(sent.id);
    return [(await sent.response)?.statusCode, error?.code];
  }

  test.for([
    ['cut-off JSON', '{"jsonrpc":"2.0",', -32700],
    ['HTML', '<html></html>', -32700],
    ['null', 'null', -32600],
    ['a number', '7', -32600],
    ['a string', '"tools/list"', -32600],
    ['an empty object', '{}', -32600],
    ['an empty batch', '[]', -32600],
    ['a batch', `[${message()}]`, -32600],
    ['another JSON-RPC version', message({ jsonrpc: '1.0' }), -32600, 'x'],
    ['no method', message({ method: undefined }), -32600, 'x'],
    ['a method that is a number', message({ method: 7 }), -32600, 'x'],
    ['params that are an array', message({ params: ['a'] }), -32600, 'x'],
    ['params that are a string', message({ params: 'a' }), -32600, 'x'],
    ['a null id', message({ id: null }), -32600],
    ['an id with a fraction', message({ id: 1.5 }), -32600],
    ['an id that is an object', message({ id: {} }), -32600],
    ['an id that a double would round', message().replace('"x"', '9007199254740993'), -32600],
    [
      'nesting without end',
      message({ params: { a: 0 } }).replace(':0', `:${'['.repeat(20_000)}${']'.repeat(20_000)}`),
      -32600,
      'x',
    ],
  ])('%s is refused, and the server goes on', async ([, text, code, id], { client }) => {
    const { status, body } = await client.sendRaw(text);
    expect([status, body]).toEqual([
      statusOf(400),
      { jsonrpc: '2.0', id, error: { code, message: expect.any(String) } },
    ]);
    expect(textOf(await client.call('text'))).toBe('Dune');
  });

  test.for([
    ['tools/call', {}],
    ['tools/call', { name: 7 }],
    ['tools/call', { name: 'text', arguments: [] }],
    ['tools/call', { name: 'text', arguments: 7 }],
    ['resources/read', { uri: {} }],
    ['prompts/get', { name: null }],
    ['prompts/get', { name: 'text', arguments: 'a' }],
    ['completion/complete', {}],
    ...(era === MODERN
      ? [
          ['subscriptions/listen', {}],
          ['subscriptions/listen', { notifications: { toolsListChanged: 'yes' } }],
          ['subscriptions/listen', { notifications: { resourceSubscriptions: 'a://b' } }],
        ]
      : [
          ['resources/subscribe', {}],
          ['logging/setLevel', { level: 'loud' }],
        ]),
  ])('%s with %j has invalid params', async ([method, params], { client }) => {
    expect(await outcome(client, method, params)).toEqual([statusOf(200), -32602]);
  });

  // A legacy client takes 404 for the end of its session.
  test.for([
    'unheard/of',
    'constructor',
    ...(era === MODERN
      ? ['initialize', 'ping', 'logging/setLevel', 'resources/subscribe', 'resources/unsubscribe']
      : ['subscriptions/listen', 'server/discover']),
  ])('%s is not found', async (method, { client }) => {
    expect(await outcome(client, method)).toEqual([statusOf(era === MODERN ? 404 : 200), -32601]);
  });

  if (era !== MODERN) return;

  test.for([
    ['protocolVersion', undefined],
    ['protocolVersion', 2026],
    ['clientCapabilities', undefined],
    ['clientCapabilities', []],
  ])('a request whose %s is %j is malformed', async ([key, value], { client }) => {
    const _meta = { [`io.modelcontextprotocol/${String(key)}`]: value };
    expect(await outcome(client, 'tools/list', { _meta })).toEqual([statusOf(400), -32602]);
  });
});
