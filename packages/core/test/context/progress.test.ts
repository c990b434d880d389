import { expect, test } from 'vitest';
import { textOf } from '@mcp-mount/test-support/messages';
import { describeAllTargets } from '@mcp-mount/test-support/shared-client';

const PROGRESS = 'notifications/progress';
const DONE = 'do\u2028n\u2029e\u0085';

/** Starts a tool that waits at the gate `key`, which is also its progress token. */
const start = (client, name, key, options) =>
  client.send('tools/call', { name, arguments: { key }, _meta: { progressToken: key } }, options);
const contentType = async (call) => (await call.response).headers['content-type'];

describeAllTargets(new URL('../servers/context.ts', import.meta.url), ({ isHttp }) => {
  test.for([
    ['tools/call', { name: 'progress', arguments: { key: 'tool' } }, 'tool', 0],
    ['resources/read', { uri: 'context://progress/resource' }, 'resource', 'a token'],
    ['prompts/get', { name: 'progress', arguments: { key: 'prompt' } }, 'prompt', ''],
  ])('progress of %s arrives while it runs', async ([method, params, key, progressToken], { client }) => {
    const call = client.send(method, { ...params, _meta: { progressToken } });
    const first = await call.inbox.take(PROGRESS);
    expect(first.params).toEqual({ progressToken, progress: 1, total: 2, message: 'Half\u2028way' });
    expect(call.inbox.messages).toEqual([first]);

    await client.call('open_gate', { key });
    await call.inbox.closed();
    expect(call.inbox.messages.slice(1)).toEqual([
      { jsonrpc: '2.0', method: PROGRESS, params: { progressToken, progress: 2, total: 2 } },
      { jsonrpc: '2.0', id: call.id, result: expect.any(Object) },
    ]);
  });

  test('values that do not increase are dropped', async ({ client }) => {
    const call = start(client, 'uneven_progress', 'uneven');
    await call.inbox.take(PROGRESS);
    await client.call('open_gate', { key: 'uneven' });
    await call.reply();
    expect(call.inbox.messages.slice(0, -1).map(({ params }) => params.progress)).toEqual([0, 0.5]);
  });

  test('a burst of reports arrives whole, ahead of the reply', async ({ client }) => {
    const call = start(client, 'quick_progress', 'burst');
    await call.reply();
    const values = call.inbox.messages.slice(0, -1).map(({ params }) => params.progress);
    expect(values).toEqual(Array.from({ length: 20 }, (_, index) => index + 1));
  });

  test('without a token, nothing comes but the reply', async ({ client }) => {
    const call = client.send('tools/call', { name: 'progress', arguments: { key: 'no token' } });
    await client.call('open_gate', { key: 'no token' });
    const reply = await call.reply();
    expect(call.inbox.messages).toEqual([reply]);
    if (isHttp) expect(await contentType(call)).toMatch(/^application\/json/);
  });

  test('progress after the reply sends nothing and throws nothing', async ({ client }) => {
    const call = start(client, 'late_progress', 'late');
    await call.reply();
    await client.call('open_gate', { key: 'late' });
    await client.call('await_gate', { key: 'late reported' });
    const { messages } = isHttp ? call.inbox : client.all;
    expect(messages.filter(({ params }) => params?.progressToken === 'late')).toEqual([]);
    if (isHttp) expect(await contentType(call)).toMatch(/^application\/json/);
  });

  if (isHttp) {
    test('the stream is SSE, with Unicode line ends escaped', async ({ client }) => {
      const call = start(client, 'progress', 'escaped');
      await client.call('open_gate', { key: 'escaped' });
      expect(textOf((await call.reply()).result)).toBe(DONE);
      expect(await contentType(call)).toMatch(/^text\/event-stream/);
      expect(call.text).not.toMatch(/[\u2028\u2029\u0085]/);
    });

    test('a client that accepts only JSON gets only the reply', async ({ client }) => {
      const call = start(client, 'progress', 'json', { headers: { accept: 'application/json' } });
      await client.call('open_gate', { key: 'json' });
      expect(textOf((await call.reply()).result)).toBe(DONE);
      expect(await contentType(call)).toMatch(/^application\/json/);
    });
  }
});
