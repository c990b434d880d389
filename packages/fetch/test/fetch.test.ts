import { setImmediate as nextTurn } from 'node:timers/promises';
import { fetchHandler } from 'mcp-mount/fetch';
import { describe, expect, test } from 'vitest';
import { modern, withProgress } from '@mcp-mount/test-support/deploy-calls';
import { createServer } from '@mcp-mount/test-support/deploy-server';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { jsonOf, textOf } from '@mcp-mount/test-support/messages';

const LISTEN = modern('subscriptions/listen', { notifications: { toolsListChanged: true } });

function start(options) {
  const server = createServer({ logger: recordingLogger() });
  const handler = fetchHandler({ server, ...options });
  whenFinished(() => server.close({ drainMs: 0 }));
  return { server, handler };
}

const post = ({ body, headers }, init, url = 'http://localhost/mcp') =>
  new Request(url, { method: 'POST', headers, body: JSON.stringify(body), ...init });

describe('with no HTTP server around it', () => {
  test('handlers and identify get the Request, and the headers can be listed', async () => {
    const seen = [];
    const identify = (request) => seen.push(request) && { subject: 'ada' };
    const { server, handler } = start({ auth: { identify } });
    server.tool('inspect', {}, (_args, { headers, requestContext }) => {
      seen.push(requestContext.request);
      return JSON.stringify({ ...Object.fromEntries(headers), odd: headers.get('no such:name') });
    });
    const request = post(modern('tools/call', { name: 'inspect' }, { 'X-Shop': 'a' }));
    const { result } = await (await handler(request)).json();
    expect(jsonOf(result)).toMatchObject({ 'x-shop': 'a', host: 'localhost', odd: null });
    expect(seen.map((each) => each === request)).toEqual([true, true]);
  });

  test.each([
    ['https://shop.example/mcp', 200],
    ['https://shop.example:8443/mcp/?a=/b', 200],
    ['http://a/mcp', 403],
    ['https://other.example/mcp', 403],
    ['https://shop.example/mcp/other', 404],
  ])('the host comes from the URL, so %s gets %i', async (url, status) => {
    const { handler } = start({ allowedHosts: ['shop.example'] });
    expect((await handler(post(modern('tools/list'), {}, url))).status).toBe(status);
  });

  test.each([{}, { 'content-length': '10' }])(
    'bodyLimit holds to the byte with the headers %j',
    async (extra) => {
      const request = modern('tools/list', {}, extra);
      const { length } = JSON.stringify(request.body);
      expect((await start({ bodyLimit: length }).handler(post(request))).status).toBe(200);
      expect((await start({ bodyLimit: length - 1 }).handler(post(request))).status).toBe(413);
    },
  );

  test('a body that the app has read gets an error that says so', async () => {
    const request = post(modern('tools/list'));
    await request.json();
    const response = await start().handler(request);
    expect([response.status, await response.text()]).toEqual([500, expect.stringContaining('clone')]);
  });

  test("the request's signal cancels a call, and settles the handler", async () => {
    const { server, handler } = start();
    const leaving = new AbortController();
    const pending = handler(
      post(modern('tools/call', { name: 'hold', arguments: { key: 'k' } }), { signal: leaving.signal }),
    );
    await server.gates.passed('k started');
    leaving.abort();
    await server.gates.passed('k aborted');
    expect((await pending).status).toBe(499);
  });

  test('without maxCalls, 2,000 calls may be in flight', async () => {
    const { server, handler } = start();
    server.tool('meet', {}, () => server.gates.meet('all', 2000));
    const request = modern('tools/call', { name: 'meet' });
    const responses = await Promise.all(Array.from({ length: 2000 }, () => handler(post(request))));
    expect(new Set(responses.map(({ status }) => status))).toEqual(new Set([200]));
  });

  test('cancelling the body ends its stream', async () => {
    const { handler } = start({ maxStreams: 1 });
    const { body } = await handler(post(LISTEN));
    expect((await handler(post(LISTEN))).status).toBe(503);
    await body.cancel();
    const again = await handler(post(LISTEN));
    expect(again.status).toBe(200);
    await again.body.cancel();
  });

  test('a stream that has ended counts towards maxStreams until it is read', async () => {
    const { handler } = start({ maxStreams: 1 });
    const call = await handler(post(modern('tools/call', withProgress('progress'))));
    await nextTurn();
    expect((await handler(post(LISTEN))).status).toBe(503);
    expect(await call.text()).toContain('done');
    const listening = await handler(post(LISTEN));
    expect(listening.status).toBe(200);
    await listening.body.cancel();
  });

  test('close() ends a stream, and waits until its last message is read', async () => {
    const { handler } = start({ drainMs: 600_000 });
    const listening = await handler(post(LISTEN));
    const call = await handler(post(modern('tools/call', withProgress('progress'))));
    const order = [];
    const closed = handler.close().then(() => order.push('closed'));
    expect(await listening.text()).toMatch(/acknowledged[^]*"complete"/);
    expect((await handler(post(LISTEN))).status).toBe(503);
    await new Promise((resolve) => setTimeout(resolve, 20));
    order.push('reading');
    expect(textOf(JSON.parse((await call.text()).split('data: ').at(-1)).result)).toBe('done');
    await closed;
    expect(order).toEqual(['reading', 'closed']);
  });
});
