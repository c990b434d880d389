import { describe, expect, test } from 'vitest';
import { connectTo, mountReplica } from '@mcp-mount/test-support/fleet/fleet';
import { inspect } from '@mcp-mount/test-support/redis-topologies';
import { initialize, reportClient } from '@mcp-mount/test-support/client-report';
import { LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { carried, eventIds, resume } from './server.js';

// Frozen samples of what releases have stored, and have given to clients. Never edit one: add a version.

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
  return { store, replica, client };
}

describe.skipIf(!programPath('redis-server'))('version 1', () => {
  test('of an event id and of a stream that a drain has stored', async () => {
    const { store, client } = await setUp();
    await store.hset(`${PREFIX}:call-stream:${SESSION}:${NAME}`, { 'events:v1': `[${REPLY}]` });
    const rest = resume(client, `${NAME}.1~AAAAAA`);
    expect(await carried(rest)).toEqual(['done']);
    expect(eventIds(rest).at(-1)).toBe(`${NAME}.end`);
  });

  test('is what a drain stores', async () => {
    const { store, replica, client } = await setUp();
    let finish;
    replica.server.tool('finish', {}, async (_args, ctx) => {
      await ctx.reportProgress(1);
      return new Promise((resolve) => (finish = resolve));
    });
    const call = client.send('tools/call', { name: 'finish', _meta: { progressToken: 1 } }, { id: 7 });
    await call.inbox.take();
    const [, name] = /^(c1\.Zr4tK0\.[\w-]{6}\.[\w-]{8}\.7)\.1$/.exec(eventIds(call).at(-1));
    call.hangUp();
    await client.result('logging/setLevel', { level: 'debug' });
    finish('done');
    await replica.close();
    const key = `${PREFIX}:call-stream:${SESSION}:${name}`;
    await expect
      .poll(async () => (await store.hget(key, 'events:v1'))?.slice(-REPLY.length - 1))
      .toBe(`${REPLY}]`);
    expect(await store.pttl(key)).toBeLessThanOrEqual(60_000);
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
