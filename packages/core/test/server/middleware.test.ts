import { expect, test } from 'vitest';
import { MODERN, textOf } from '@mcp-mount/test-support/messages';
import { describeEras } from '@mcp-mount/test-support/shared-client';

const call = (client, name, _meta) => client.result('tools/call', { name, _meta });

function defineTests({ era }) {
  test('middleware runs outermost first, with the Context of the handler', async ({ client }) => {
    const { _meta } = await call(client, 'visit', { trace: true });
    expect(_meta.trail).toEqual(['tools/call', 'inner', 'handler', 'outer again']);
  });

  test.for([
    ['tools/list'],
    ['resources/list'],
    ['resources/read', { uri: 'a://b' }],
    ['prompts/get', { name: 'hello' }],
    [
      'completion/complete',
      { ref: { type: 'ref/prompt', name: 'hello' }, argument: { name: 'a', value: '' } },
    ],
    [era === MODERN ? 'server/discover' : 'ping'],
  ])('middleware runs for %s', async ([method, params], { client }) => {
    const { _meta } = await client.result(method, { ...params, _meta: { trace: true } });
    expect(_meta.trail).toEqual([method, 'inner', 'outer again']);
  });

  test('middleware can answer in place of the handler', async ({ client }) => {
    const result = await call(client, 'visit', { act: 'answer', trace: true });
    expect([textOf(result), result._meta.trail]).toEqual([
      'From middleware.',
      ['tools/call', 'inner', 'outer again'],
    ]);
  });

  test('middleware sees a ToolError as a result, and catches any other throw', async ({ client }) => {
    expect(await call(client, 'refusing', { act: 'rescue' })).toMatchObject({ isError: true });
    expect(textOf(await call(client, 'broken', { act: 'rescue' }))).toBe('Caught a fault');
  });

  test('middleware that gives no result is told so', async ({ client }) => {
    expect(textOf(await call(client, 'visit', { act: 'forget' }))).toContain('return next()');
  });

  test.for([
    ['tools/call', { name: 'visit' }],
    era === MODERN
      ? ['subscriptions/listen', { notifications: { toolsListChanged: true } }]
      : ['resources/subscribe', { uri: 'a://b' }],
  ])('middleware can refuse %s before anything is sent', async ([method, params], { client }) => {
    const sent = client.send(method, { ...params, _meta: { act: 'refuse' } });
    await sent.inbox.closed();
    expect(sent.inbox.messages).toEqual([
      { jsonrpc: '2.0', id: sent.id, error: { code: 4003, message: 'Refused.' } },
    ]);
  });

  test('a list that middleware filters for one caller stays whole for others, and is private for all', async ({
    client,
  }) => {
    const filtered = await client.result('tools/list', { _meta: { act: 'filter' } });
    const whole = await client.result('tools/list');
    expect([filtered.tools.length, whole.tools.length]).toEqual([1, 3]);
    if (era === MODERN)
      expect([filtered.cacheScope, whole.cacheScope, whole.ttlMs]).toEqual(['private', 'private', 1000]);
  });

  if (era !== MODERN) return;

  test('middleware can say that a list is the same for all', async ({ client }) => {
    const list = await client.result('tools/list', { _meta: { act: 'share' } });
    expect(list).toMatchObject({ ttlMs: 1000, cacheScope: 'public' });
  });
}

describeEras(new URL('../servers/layered.ts', import.meta.url), defineTests, {
  serverOptions: { cache: { ttlMs: 1000, scope: 'public' } },
});
