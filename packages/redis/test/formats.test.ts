import { describe, expect, test } from 'vitest';
import { LEGACY, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import {
  caughtUp,
  connectTo,
  heardBeforeEnd,
  levelsLogged,
  mountReplica,
  nextRound,
  subscribe,
  switchesOf,
} from '@mcp-mount/test-support/fleet/fleet';
import { inspect } from '@mcp-mount/test-support/redis-topologies';

// Released replicas have stored these very texts. Add samples for a new version; never edit one.

const SECRET = 'q0Vd3m1Zb8kq7Yw2nXo5TtR4uLc9HhJ6aSsEeGgPpIi';
const SESSION_ID =
  'v1.XOyJLo4w7aUW3u0rGLtqeJjZ_TF2AnicvaC3AzlnH_ZG_v18D5pH_FjNYJ_hcxCDPcn2P1_jrDdMGB7SL9GHU7DhX4EI_GG-Ez2Mv_8GzC6oIVfr4tKG3K1Fi415CqmWpU_53kquADn6A6Ssp9h_9wYOgoX9BBafmPRhdo41BG5Js4w9VARAm73gd_tcNFEZuXO7ALfiOFP5TGsQNw';
const SESSION = 'Zr4tK0m9QbW2xYc7Ln5VdA';
const SECRETS = { 'mcp-mount:v1:Shop:secrets': { current: SECRET } };

async function setUp(records = {}, serverOptions = {}) {
  const redis = await startRedis();
  const store = inspect(redis);
  for (const [key, fields] of Object.entries({ ...SECRETS, ...records })) await store.hset(key, fields);
  const replica = await mountReplica('A', { url: redis.url }, serverOptions);
  const client = await connectTo(replica, LEGACY);
  client.sessionId = SESSION_ID;
  async function publish(message) {
    await store.publish('mcp-mount:v1:Shop:bus:0', message);
    await caughtUp(replica);
  }
  const send = (topic, payload) => publish(`{"v":1,"from":"other","topic":"${topic}","payload":${payload}}`);
  return { store, replica, client, publish, send };
}

describe.skipIf(!programPath('redis-server'))('version 1', () => {
  describe('keys', () => {
    test.each([
      ['seals', { current: SECRET }],
      ['only opens', { current: 'a'.repeat(43), gt8bSAI_vg4_FD6DMk9KVK: SECRET }],
    ])('secrets, and a session id under the one that %s', async (_role, secrets) => {
      const { replica, client } = await setUp({ 'mcp-mount:v1:Shop:secrets': secrets });
      replica.server.tool('me', {}, (_args, { session, requestContext }) =>
        JSON.stringify([requestContext.protocolVersion, session.clientInfo, session.clientCapabilities]),
      );
      expect(textOf(await client.call('me'))).toBe(
        '["2025-11-25",{"name":"frozen","version":"1.0.0"},{"elicitation":{"form":{},"url":{}}}]',
      );
    });

    test('switches', async () => {
      const switches = {
        sale: '{"enabled":true,"at":1798231000000}',
        browse: '{"enabled":false,"at":1798231000001}',
      };
      const { replica } = await setUp({ 'mcp-mount:v1:Shop:switches': switches });
      expect(await switchesOf(replica)).toEqual({ sale: true, browse: false });
    });

    test('session: level and stream', async () => {
      const { client } = await setUp({
        [`mcp-mount:v1:Shop:session:${SESSION}`]: { level: 'error', stream: 'elsewhere' },
      });
      expect(await levelsLogged(client)).toEqual(['error']);
      const call = client.send('tools/call', { name: 'send_to_me', arguments: { uri: 'book://1' } });
      expect((await call.inbox.take()).id).toBe(call.id);
    });

    test('session: ended', async () => {
      const { client } = await setUp({ [`mcp-mount:v1:Shop:session:${SESSION}`]: { ended: '' } });
      expect((await client.send('ping').response).statusCode).toBe(404);
    });

    test('watches and elicitation', async () => {
      const { client } = await setUp({
        [`mcp-mount:v1:Shop:watches:${SESSION}`]: { 'book://end': '' },
        'mcp-mount:v1:Shop:elicitation:IxUhbYI3qWeJmy0BB_tRHb': { [SESSION]: '' },
      });
      const stream = await client.openSessionStream();
      await client.call('paid');
      await client.call('touch', { uri: 'book://end' });
      expect(await heardBeforeEnd(stream)).toEqual(['notifications/elicitation/complete']);
    });

    test('steps', async () => {
      const { replica, store } = await setUp({}, { replay: true });
      const client = await connectTo(replica);
      const second = await nextRound(client, 'order', await client.call('order'));
      const [key] = await store.keys('mcp-mount:v1:Shop:steps:*');
      await store.hset(key, { ship: '"ship on another"' });
      expect(textOf(await nextRound(client, 'order', second))).toBe(
        'hold on A, charge on A, ship on another',
      );
    });

    test('rounds', async () => {
      const { replica, store } = await setUp({}, { replay: true });
      const client = await connectTo(replica);
      const first = await client.call('confirm');
      await nextRound(client, 'confirm', first);
      const [key] = await store.keys('mcp-mount:v1:Shop:round:*:1');
      const answers = JSON.stringify([[Object.keys(first.inputRequests)[0], { action: 'decline' }]]);
      await store.multi().del(key).hset(key, { 'answers:v1': answers }).exec();
      expect(textOf(await nextRound(client, 'confirm', first))).toBe('decline on A');

      await store.hset(key, { 'done:v1': '' });
      await store.hset(`${key}:reply`, {
        'reply:v1': '{"resultType":"complete","content":[{"type":"text","text":"kept"}]}',
      });
      expect(textOf(await nextRound(client, 'confirm', first))).toBe('kept');
    });
  });

  test('notes an unsubscription, until the next subscription', async () => {
    const { store, client } = await setUp();
    const key = `mcp-mount:v1:Shop:session:${SESSION}`;
    await client.result('resources/unsubscribe', { uri: 'book://1' });
    expect(await store.hgetall(key)).toMatchObject({ 'unwatched:v1:-lvVDATw5HNt-Kv-5gI7oI': '' });
    expect(await store.pttl(key)).toBeGreaterThan(0);
    await client.result('resources/subscribe', { uri: 'book://1' });
    expect(await store.hgetall(key)).toEqual({});
  });

  describe('messages', () => {
    const END =
      '{"topic":"uri:book://end","method":"notifications/resources/updated","params":{"uri":"book://end"}}';

    test('of another version, of an unknown topic or of no sense are passed over', async () => {
      const { replica, publish, send } = await setUp();
      const stream = await subscribe(replica, MODERN);
      await publish('{"v":2,"from":"other","topic":"notice","payload":{"topic":"tools","method":"other"}}');
      await send('unknown', 'null');
      expect(replica.logger.lines.filter(({ level }) => level === 'warn')).toEqual([]);
      for (const text of ['', 'null', '{']) await publish(text);
      await send('switch', 'null');
      await send('notice', END);
      expect(await heardBeforeEnd(stream)).toEqual([]);
    });
  });
});
