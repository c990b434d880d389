import { McpServer } from 'mcp-mount';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { WRITERS } from '@mcp-mount/test-support/hosts';
import { LEGACY, MODERN, modernRequest } from '@mcp-mount/test-support/messages';
import { requestTo } from '@mcp-mount/test-support/supertest';

const DAY_MS = 24 * 60 * 60 * 1000;
const PING = { jsonrpc: '2.0', id: 1, method: 'ping' };

describe.each(WRITERS)('on $name', (host) => {
  let site;
  beforeSuite(async () => {
    site = await host.start({ server: new McpServer({ name: 'sessions' }) });
  });
  const connect = () => site.connect({ era: LEGACY });
  const send = (method, sessionId, headers) =>
    requestTo(site.url, method, { 'mcp-session-id': sessionId, ...headers });
  const ping = (sessionId, headers) => send('post', sessionId, headers).send(PING);

  test('each initialize starts a session of its own, and a failed one starts none', async () => {
    expect((await connect()).sessionId).not.toBe((await connect()).sessionId);
    const response = await send('post').send({ ...PING, method: 'initialize', params: {} });
    expect([response.body.error.code, response.get('mcp-session-id')]).toEqual([-32602, undefined]);
  });

  test.each([
    ['a notification', { jsonrpc: '2.0', method: 'notifications/unheard_of' }],
    ['an answer that nobody waits for', { jsonrpc: '2.0', id: 'a', result: {} }],
  ])('%s gets 202 and no body', async (_kind, message) => {
    const { sessionId } = await connect();
    expect((await send('post', sessionId).send(message).expect(202)).text).toBe('');
  });

  test('a 2026-07-28 notification needs no session, and no headers', async () => {
    const response = await send('post')
      .send(modernRequest(undefined, 'notifications/unheard_of'))
      .expect(202);
    expect(response.text).toBe('');
  });

  test('without a session, a request gets 400, and GET and DELETE get 405', async () => {
    expect((await ping().expect(400)).body).toMatchObject({
      id: 1,
      error: { message: expect.stringContaining('Send initialize first') },
    });
    for (const method of ['get', 'delete']) await send(method).expect(405).expect('allow', /POST/);
  });

  test('an id that is unknown or altered gets 404', async () => {
    const { sessionId } = await connect();
    for (const id of ['unknown', sessionId.slice(0, -4)]) {
      expect((await ping(id).expect(404)).body).toMatchObject({ id: 1, error: { code: expect.any(Number) } });
      for (const method of ['get', 'delete']) await send(method, id).expect(404);
    }
  });

  test('a session lasts 30 days', async () => {
    const { sessionId } = await connect();
    onTestFinished(() => vi.useRealTimers());
    vi.setSystemTime(Date.now() + 29 * DAY_MS);
    expect((await ping(sessionId)).status).toBe(200);
    vi.setSystemTime(Date.now() + DAY_MS);
    expect((await ping(sessionId)).status).toBe(404);
  });

  test.each([
    ['2099-01-01', -32022],
    [MODERN, -32602],
  ])('a session that names the version %s gets 400', async (version, code) => {
    const { sessionId } = await connect();
    const { body } = await ping(sessionId, { 'mcp-protocol-version': version }).expect(400);
    expect(body.error.code).toBe(code);
  });

  test('DELETE ends that session and its stream, and no other', async () => {
    const [ended, other] = [await connect(), await connect()];
    const stream = await ended.listen();
    await send('delete', ended.sessionId).expect(204);
    await stream.inbox.closed();
    await ping(ended.sessionId).expect(404);
    for (const method of ['get', 'delete']) await send(method, ended.sessionId).expect(404);
    expect(await other.result('ping')).toEqual({});
  });

  test('a second GET stream replaces the first, and keeps the subscriptions', async () => {
    const client = await connect();
    const first = await client.listen({ resourceSubscriptions: ['a://b'] });
    expect((await first.response).headers['content-type']).toMatch(/^text\/event-stream/);
    const second = await client.listen();
    await first.inbox.closed();
    await site.server.notifyResourceUpdated('a://b');
    expect((await second.inbox.take()).params).toEqual({ uri: 'a://b' });
    expect(first.inbox.messages).toEqual([]);
  });
});
