import { describe, expect, test } from 'vitest';
import { connectTo, mountReplica } from '@mcp-mount/test-support/fleet/fleet';
import { inspect } from '@mcp-mount/test-support/redis-topologies';
import { initialize, reportClient } from '@mcp-mount/test-support/client-report';
import { Inbox } from '@mcp-mount/test-support/inbox';
import { LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { carried, eventIds, resume } from './server.js';

// Frozen samples of what replicas of different releases exchange. Never edit one: add a version.

const SECRET = 'q0Vd3m1Zb8kq7Yw2nXo5TtR4uLc9HhJ6aSsEeGgPpIi';
const SESSION_ID =
  'v1.XOyJLo4w7aUW3u0rGLtqeJjZ_TF2AnicvaC3AzlnH_ZG_v18D5pH_FjNYJ_hcxCDPcn2P1_jrDdMGB7SL9GHU7DhX4EI_GG-Ez2Mv_8GzC6oIVfr4tKG3K1Fi415CqmWpU_53kquADn6A6Ssp9h_9wYOgoX9BBafmPRhdo41BG5Js4w9VARAm73gd_tcNFEZuXO7ALfiOFP5TGsQNw';
const SESSION = 'Zr4tK0m9QbW2xYc7Ln5VdA';
const NAME = 'c1.Zr4tK0.other1.AAAAAAAA.7';
const REPLY = String.raw`{"position":2,"json":"{\"jsonrpc\":\"2.0\",\"id\":7,\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"done\"}]}}","key":"reply"}`;
const PREFIX = 'mcp-mount:v1:Shop';

async function setUp() {
  const redis = await startRedis();
  const store = inspect(redis);
  await store.hset(`${PREFIX}:secrets`, { current: SECRET });
  const replica = await mountReplica('A', { url: redis.url });
  const client = Object.assign(await connectTo(replica, LEGACY), { sessionId: SESSION_ID });
  const bus = new Inbox();
  await inspect(redis)
    .on('message', (_channel, text) => bus.push(JSON.parse(text)))
    .subscribe(`${PREFIX}:bus:0`);
  async function heard(type) {
    const message = await bus.take(({ from, payload }) => from !== 'other' && payload?.type === type);
    expect([message.v, message.topic]).toEqual([1, 'call-stream']);
    return message.payload;
  }
  const send = (json) =>
    store.publish(`${PREFIX}:bus:0`, `{"v":1,"from":"other","topic":"call-stream","payload":${json}}`);
  return { store, replica, client, bus, heard, send };
}

describe.skipIf(!programPath('redis-server'))('version 1', () => {
  test('of an event id and of the messages, on the replica that a client comes back to', async () => {
    const { store, client, heard, send } = await setUp();
    const stream = `${SESSION}:${NAME}`;
    const first = resume(client, `${NAME}.1~AAAAAA`);
    const { relay, ...asked } = await heard('resume');
    expect(asked).toEqual({ type: 'resume', stream, after: 1 });
    await send(`{"type":"events","relay":"${relay}","events":[],"isLast":false}`);
    expect(await heard('renew')).toEqual({ type: 'renew', relay, stream, after: 1 });
    first.hangUp();
    expect(await heard('leave')).toEqual({ type: 'leave', relay, stream, isExpectedBack: false });

    const isNew = async (...known) => {
      for (;;) {
        const message = await heard('resume');
        if (!known.includes(message.relay)) return message.relay;
      }
    };
    const second = resume(client, `${NAME}.1`);
    const next = await isNew(relay);
    await send(`{"type":"events","relay":"${next}","events":[${REPLY}],"isLast":true}`);
    expect(await carried(second)).toEqual(['done']);
    expect(eventIds(second).at(-1)).toBe(`${NAME}.end`);

    const third = resume(client, `${NAME}.1`);
    const last = await isNew(relay, next);
    await store.hset(`${PREFIX}:call-stream:${stream}`, { 'events:v1': `[${REPLY}]` });
    await send(`{"type":"stored","relay":"${last}"}`);
    expect(await carried(third)).toEqual(['done']);
  });

  test('of the messages and of a stored stream, on the replica that runs the call', async () => {
    const { store, replica, client, heard, send } = await setUp();
    let finish;
    replica.server.tool('finish', {}, async (_args, ctx) => {
      await ctx.reportProgress(1);
      return new Promise((resolve) => (finish = resolve));
    });
    const call = client.send('tools/call', { name: 'finish', _meta: { progressToken: 1 } }, { id: 7 });
    await call.inbox.take();
    const [, name] = /^(c1\.Zr4tK0\.[\w-]{6}\.[\w-]{8}\.7)\.1$/.exec(eventIds(call).at(-1));
    const stream = `${SESSION}:${name}`;

    await send(`{"type":"resume","relay":"r1","stream":"${stream}","after":1}`);
    expect(await heard('events')).toEqual({ type: 'events', relay: 'r1', events: [], isLast: false });
    await send(`{"type":"leave","relay":"r1","stream":"${stream}","isExpectedBack":false}`);
    await client.result('logging/setLevel', { level: 'debug' });
    finish('done');
    await replica.close();
    const key = `${PREFIX}:call-stream:${stream}`;
    await expect
      .poll(async () => (await store.hget(key, 'events:v1'))?.slice(-REPLY.length - 1))
      .toBe(`${REPLY}]`);
    expect(await store.pttl(key)).toBeLessThanOrEqual(60_000);
  });

  test('gives up on a silent replica after 3 requests, or after 7 if it has once answered', async () => {
    const { client, bus, heard, send } = await setUp();
    const answered = resume(client, `${NAME}.1`);
    const { relay } = await heard('resume');
    await send(`{"type":"events","relay":"${relay}","events":[],"isLast":false}`);
    const unanswered = resume(client, `${NAME}.0`);
    for (const each of [answered, unanswered])
      expect((await carried(each)).at(-1)).toContain('no longer kept');
    const asked = (after) => bus.messages.filter(({ payload }) => payload?.after === after);
    expect([asked(0).length, asked(1).length - 1]).toEqual([3, 7]);
  });

  test("of a session's extensions", async () => {
    const { store, replica, client } = await setUp();
    reportClient(replica.server);
    await store.hset(`${PREFIX}:session:${SESSION}`, { 'extensions:v1': '{"com.example/a":{"on":true}}' });
    expect(JSON.parse(textOf(await client.call('me'))).capabilities.extensions).toEqual({
      'com.example/a': { on: true },
    });

    await store.del(`${PREFIX}:session:${SESSION}`);
    const extensions = { 'com.example/a': { text: 'x'.repeat(400) } };
    await initialize(replica, { capabilities: { extensions } });
    const [key] = await store.keys(`${PREFIX}:session:*`);
    expect(await store.hgetall(key)).toMatchObject({ 'extensions:v1': JSON.stringify(extensions) });
    expect(await store.pttl(key)).toBeGreaterThan(0);
  });
});
