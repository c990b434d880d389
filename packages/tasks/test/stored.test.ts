import { Queue } from 'bullmq';
import Fastify from 'fastify';
import { redisTasks } from 'mcp-mount/redis';
import { defineRouteTool } from 'mcp-mount/routes';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { inspect } from '@mcp-mount/test-support/redis-topologies';
import { textOf } from '@mcp-mount/test-support/messages';
import { startRedis } from '@mcp-mount/test-support/redis';
import { accept } from '@mcp-mount/test-support/task-client';
import { BY_HEADER, BY_TOKEN, gate, HAS_REDIS, serve, tokenOf } from '@mcp-mount/test-support/task-sites';

const NAMESPACE = 'mcp-mount:v1:Tasks:';

// What release 0.1 stored. Never edit these: add a version, a migration and a new sample.
const SAMPLE_TIME = 1798231863421;
const WAITING_ID = 'ap0q51fWvqj7ZR7xDZGGG3';
const WAITING = {
  call: '{"requestId":1,"name":"order","arguments":{"title":"Dune"},"protocolVersion":"2026-07-28","clientInfo":{"name":"wire-client","version":"1.0.0"},"capabilities":{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}},"meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"wire-client","version":"1.0.0"},"io.modelcontextprotocol/clientCapabilities":{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}},"headers":{"content-type":"application/json","accept":"application/json, text/event-stream","mcp-protocol-version":"2026-07-28","mcp-method":"tools/call","mcp-name":"order","accept-language":"sv","host":"127.0.0.1:45929","connection":"close","content-length":"358"},"auth":{"subject":"ada","scopes":["books"],"claims":{"plan":"pro"}}}',
  state:
    '{"v":1,"taskId":"ap0q51fWvqj7ZR7xDZGGG3","owner":"mDftt9njLsGKMxLyI8i3TA","ttlMs":3600000,"pollIntervalMs":1000,"createdAt":1798231862235,"updatedAt":1798231862342,"status":"input_required","journal":{"id":"8Y6EXSsYPz5o0Sd7XQxAZA","rounds":1,"steps":[],"answers":[],"asked":[["pay","5wEJxHdNreLz-P-oI7D-Y5"]]},"questions":[{"wireKey":"pay","key":"pay","request":{"method":"elicitation/create","params":{"mode":"form","message":"Pay 12?","requestedSchema":{"type":"object","properties":{"pay":{"type":"boolean"}}}}}}],"usedKeys":["pay"],"attempts":0,"stepCount":0,"passes":0}',
  'step:hold': '12',
};
const COMPLETED_ID = '7X8_IbjNtBUd538btcFiOz';
const COMPLETED = {
  state:
    '{"v":1,"taskId":"7X8_IbjNtBUd538btcFiOz","owner":"mDftt9njLsGKMxLyI8i3TA","createdAt":1798231862366,"updatedAt":1798231862421,"ttlMs":3600000,"pollIntervalMs":1000,"status":"completed","result":{"resultType":"complete","content":[{"type":"text","text":"ada pays 12 for Emma: true (sv)"}]}}',
};
const ANSWERED_JOB = {
  v: 1,
  taskId: WAITING_ID,
  round: 1,
  answers: { pay: { action: 'accept', content: { pay: false } } },
};

// What release 0.2 stores: the same version, with the tool's name and scopes and the reading of its arguments.
const LATER_SAMPLE_TIME = 1798276949000;
const LATER_ID = 'y7gRlHLM8nEstsf-4Vb1Rd';
const LATER_WAITING = {
  call: '{"requestId":1,"name":"order","arguments":{"title":"Dune"},"reading":{"schema":"luzjwp1nzib-Qt1rwIzz98","fields":[["title",{"isKept":true}],["copies",{"isKept":true,"default":2}]]},"protocolVersion":"2026-07-28","clientInfo":{"name":"wire-client","version":"1.0.0"},"capabilities":{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{},"extensions":{"io.modelcontextprotocol/tasks":{}}},"meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"wire-client","version":"1.0.0"},"io.modelcontextprotocol/clientCapabilities":{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}},"headers":{"content-type":"application/json","accept":"application/json, text/event-stream","mcp-protocol-version":"2026-07-28","mcp-method":"tools/call","mcp-name":"order","host":"127.0.0.1:39685","connection":"close","content-length":"401"},"auth":{"subject":"ada","scopes":["books"],"claims":{}},"origin":{"address":"127.0.0.1","host":"127.0.0.1:39685","isSecure":false}}',
  state:
    '{"v":1,"taskId":"y7gRlHLM8nEstsf-4Vb1Rd","owner":"mDftt9njLsGKMxLyI8i3TA","tool":{"name":"order","scopes":["books"]},"ttlMs":3600000,"pollIntervalMs":1000,"createdAt":1798276948212,"updatedAt":1798276948292,"status":"input_required","journal":{"id":"SshlpQxckdUCHMAH5IzwXg","rounds":1,"steps":[],"answers":[],"asked":[["pay","5wEJxHdNreLz-P-oI7D-Y5"]]},"questions":[{"wireKey":"pay","key":"pay","request":{"method":"elicitation/create","params":{"mode":"form","message":"Pay 12?","requestedSchema":{"type":"object","properties":{"pay":{"type":"boolean"}}}}}}],"usedKeys":["pay"],"attempts":0,"stepCount":0,"passes":0}',
  'step:hold': '12',
};
const LATER_COMPLETED = {
  state:
    '{"v":1,"taskId":"y7gRlHLM8nEstsf-4Vb1Rd","owner":"mDftt9njLsGKMxLyI8i3TA","tool":{"name":"order","scopes":["books"]},"createdAt":1798276948212,"updatedAt":1798276948456,"ttlMs":3600000,"pollIntervalMs":1000,"status":"completed","result":{"resultType":"complete","content":[{"type":"text","text":"ada pays 12 for 2 of Dune"}]}}',
};

// The same release, for a tool of a source and a caller with a share of Redis.
const SOURCED_ID = 'Kq3vN0cXr8dLw2YhT5mB7a';
const SOURCED = {
  call: '{"requestId":1,"name":"source:order","arguments":{"title":"Dune"},"sourceId":"shelf","sourceKeys":{"shelf":"north"},"protocolVersion":"2026-07-28","clientInfo":{"name":"wire-client","version":"1.0.0"},"capabilities":{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}},"meta":{},"headers":{"host":"shop.example"},"auth":{"subject":"ada","scopes":["books"],"claims":{}},"origin":{"address":"203.0.113.9","host":"shop.example","isSecure":true}}',
  state:
    '{"v":1,"taskId":"Kq3vN0cXr8dLw2YhT5mB7a","owner":"mDftt9njLsGKMxLyI8i3TA","tool":{"name":"order","sourceId":"shelf"},"ttlMs":3600000,"pollIntervalMs":1000,"hasShare":true,"createdAt":1798276948212,"updatedAt":1798276948212,"status":"working","journal":{"id":"SshlpQxckdUCHMAH5IzwXg","rounds":0,"steps":[],"answers":[],"asked":[]},"questions":[],"usedKeys":[],"attempts":0,"stepCount":0,"passes":0}',
};
const SHARE_KEY = '{share:mDftt9njLsGKMxLyI8i3TA}';
const SHARE_BYTES = { total: '905143', [SOURCED_ID]: '5143', [LATER_ID]: '900000' };
const SHARE_EXPIRIES = [1798280548212, SOURCED_ID, 1798276940000, LATER_ID];

// What later releases store: the reading also counts the keys that validation kept.
const COUNTED_WAITING = {
  ...LATER_WAITING,
  call: '{"requestId":1,"name":"order","arguments":{"title":"Dune","dryRun":true},"reading":{"schema":"luzjwp1nzib-Qt1rwIzz98","fields":[["title",{"isKept":true}]],"kept":2},"protocolVersion":"2026-07-28","clientInfo":{"name":"wire-client","version":"1.0.0"},"capabilities":{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}},"meta":{},"headers":{"host":"shop.example"},"auth":{"subject":"ada","scopes":["books"],"claims":{}}}',
};

function addOrder(mcp) {
  mcp.tool('order', { input: z.object({ title: z.string() }), task: 'required' }, async ({ title }, ctx) => {
    const price = await ctx.step('hold', () => 'a new price');
    const { data } = await ctx.elicit(
      `Pay ${price}?`,
      { type: 'object', properties: { pay: { type: 'boolean' } } },
      { key: 'pay' },
    );
    return `${ctx.auth.subject} pays ${price} for ${title}: ${data.pay} (${ctx.headers.get('accept-language')})`;
  });
}

async function serveOnRedis(addTools, mount = BY_HEADER) {
  const redis = await startRedis();
  const site = await serve(addTools, { tasks: redisTasks({ url: redis.url }), mount });
  return { ...site, store: inspect(redis, { maxRetriesPerRequest: null }) };
}

describe.skipIf(!HAS_REDIS)('what version 1 stored', () => {
  async function serveSamples() {
    vi.useFakeTimers({ toFake: ['Date'], now: SAMPLE_TIME, shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());
    const site = await serveOnRedis(addOrder);
    await site.store.hset(`${NAMESPACE}task:${WAITING_ID}`, WAITING);
    await site.store.hset(`${NAMESPACE}task:${COMPLETED_ID}`, COMPLETED);
    return site;
  }

  test('is read: a result, and a task that goes on from its answer and its step', async () => {
    const { client } = await serveSamples();
    expect(textOf((await client.get(COMPLETED_ID)).result)).toBe('ada pays 12 for Emma: true (sv)');
    expect((await client.get(WAITING_ID)).inputRequests.pay.params.message).toBe('Pay 12?');
    await client.update(WAITING_ID, { pay: accept({ pay: true }) });
    expect(textOf((await client.ended(WAITING_ID)).result)).toBe('ada pays 12 for Dune: true (sv)');
  });

  test('is run: the job of a replica that died before it recorded the answer', async () => {
    const { client, store } = await serveSamples();
    const queue = new Queue('queue', { connection: store, prefix: `${NAMESPACE}{tasks}` });
    onTestFinished(() => queue.close());
    await queue.add('task', ANSWERED_JOB, { jobId: `${WAITING_ID}-1` });
    expect(textOf((await client.ended(WAITING_ID)).result)).toBe('ada pays 12 for Dune: false (sv)');
  });
});

describe.skipIf(!HAS_REDIS)('a stored task', () => {
  async function serveSample(time, taskId, sample) {
    vi.useFakeTimers({ toFake: ['Date'], now: time, shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());
    const input = z.object({ title: z.string(), copies: z.number().default(5) });
    const addTool = (mcp) =>
      mcp.tool('order', { input, scopes: ['books'], task: 'required' }, async ({ title, copies }, ctx) => {
        const form = { type: 'object', properties: { pay: { type: 'boolean' } } };
        await ctx.elicit(`Pay ${await ctx.step('hold', () => 'a new price')}?`, form, { key: 'pay' });
        return `${copies} of ${title}`;
      });
    const site = await serveOnRedis(addTool, BY_TOKEN);
    await site.store.hset(`${NAMESPACE}task:${taskId}`, sample);
    return (caller) => site.connect(tokenOf({ scopes: ['books'], ...caller }));
  }

  test.each([
    ['0.1', SAMPLE_TIME, WAITING_ID, WAITING, '5 of Dune'],
    ['0.2', LATER_SAMPLE_TIME, LATER_ID, LATER_WAITING, '2 of Dune'],
  ])('of release %s goes on for its own caller alone', async (_, time, taskId, sample, text) => {
    const connect = await serveSample(time, taskId, sample);
    for (const other of [{ subject: 'bob' }, { clientId: 'chat' }, { tenant: 'acme' }])
      await expect((await connect(other)).get(taskId)).rejects.toThrow('Task not found');
    const demoted = await connect({ scopes: [] });
    await expect(demoted.get(taskId)).rejects.toThrow('insufficient_scope');

    await (await connect()).update(taskId, { pay: accept({ pay: true }) });
    expect(textOf((await (await connect()).ended(taskId)).result)).toBe(text);
    await expect(demoted.get(taskId)).rejects.toThrow('insufficient_scope');
  });

  test("of release 0.2 runs with its source's key and its client's origin", async () => {
    vi.useFakeTimers({ toFake: ['Date'], now: LATER_SAMPLE_TIME, shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());
    const app = Fastify().get('/shelves/:shelf', ({ params, ip, host }) => `${params.shelf} ${ip} ${host}`);
    const input = z.object({ title: z.string() });
    const { client, store } = await serveOnRedis((mcp) =>
      mcp.source('shelf', { key: () => 'south' }, (shelf) => [
        defineRouteTool('order', { app, route: `GET /shelves/${shelf}`, input, task: 'required' }),
      ]),
    );
    await store.hset(`${NAMESPACE}task:${SOURCED_ID}`, SOURCED);
    await store.hset(`${NAMESPACE}${SHARE_KEY}:bytes`, SHARE_BYTES);
    await store.zadd(`${NAMESPACE}${SHARE_KEY}:expiries`, ...SHARE_EXPIRIES);
    const queue = new Queue('queue', { connection: store, prefix: `${NAMESPACE}{tasks}` });
    onTestFinished(() => queue.close());
    await queue.add('task', { v: 1, taskId: SOURCED_ID, round: 0 }, { jobId: `${SOURCED_ID}-0` });

    expect(textOf((await client.ended(SOURCED_ID)).result)).toBe('north 203.0.113.9 shop.example');
  });

  test('runs without a key that was dropped, and not refused, when it was accepted', async () => {
    const call = LATER_WAITING.call.replace('{"title":"Dune"}', '{"title":"Dune","shelf":4}');
    const client = await (await serveSample(LATER_SAMPLE_TIME, LATER_ID, { ...LATER_WAITING, call }))();
    await client.update(LATER_ID, { pay: accept({ pay: true }) });
    expect(textOf((await client.ended(LATER_ID)).result)).toBe('2 of Dune');
  });

  test('that counts its keys is left by a worker that would drop one', async () => {
    vi.useFakeTimers({ toFake: ['Date'], now: LATER_SAMPLE_TIME, shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());
    const { client, store, logger } = await serveOnRedis(addOrder);
    await store.hset(`${NAMESPACE}task:${LATER_ID}`, COUNTED_WAITING);
    await client.update(LATER_ID, { pay: accept({ pay: true }) });
    await expect
      .poll(() => logger.lines.find(({ level }) => level === 'warn')?.message)
      .toContain('drops or replaces a part of the arguments');
  });

  test('of release 0.2 gives its result', async () => {
    const connect = await serveSample(LATER_SAMPLE_TIME, LATER_ID, LATER_COMPLETED);
    expect(textOf((await (await connect()).get(LATER_ID)).result)).toBe('ada pays 12 for 2 of Dune');
  });
});

describe.skipIf(!HAS_REDIS)('Redis', () => {
  const TOKEN = 'a-token-that-must-not-be-kept';
  const byToken = (claimsOf) => ({
    publicUrl: 'https://shop.example/mcp',
    auth: {
      verify: (token) => ({ subject: 'ada', claims: claimsOf(token) }),
      authorizationServers: ['https://id.example'],
    },
  });

  test('is never sent a credential or an argument in the clear, and a run loses only the headers that carry one', async () => {
    let seen;
    const claimsOf = (token) => ({
      token,
      proof: token,
      upstream: { refresh_token: 'must-not-be-kept', header: `Bearer ${token}`, [token]: true },
      token_use: 'access',
    });
    const { connect, store } = await serveOnRedis(
      (mcp) =>
        mcp.tool(
          'claims',
          { task: 'required', input: { type: 'object', properties: { note: { type: 'string' } } } },
          (_args, ctx) => void (seen = { claims: ctx.auth.claims, headers: Object.fromEntries(ctx.headers) }),
        ),
      byToken(claimsOf),
    );
    const monitor = await store.monitor();
    onTestFinished(() => monitor.disconnect());
    let sent = '';
    monitor.on('monitor', (_time, args) => (sent += args.join(' ')));

    const others = [
      'cookie',
      'proxy-authorization',
      'x-api-key',
      'cf-access-jwt-assertion',
      'x-amzn-oidc-data',
    ];
    const kept = {
      'x-author': 'Herbert',
      'x-session-locale': 'sv',
      'x-partition-key': '7',
      'x-magic': 'must-not-be-kept',
    };
    const headers = {
      authorization: `Bearer ${TOKEN}`,
      ...kept,
      ...Object.fromEntries(others.map((name) => [name, 'must-not-be-kept'])),
    };
    const client = await connect({ headers });
    await client.ended(await client.start('claims', { note: 'must-not-be-kept' }));
    expect(seen).toMatchObject({ claims: claimsOf(TOKEN), headers: kept });
    expect(['authorization', ...others].filter((name) => name in seen.headers)).toEqual([]);
    await expect.poll(() => sent).toContain('"completed"');
    expect(sent).not.toContain('must-not-be-kept');
  });

  test('keeps no task that could not be queued, or else its client is warned', async () => {
    const { client, store } = await serveOnRedis(addOrder);
    await store.set(`${NAMESPACE}{tasks}:queue:id`, 'no number');
    await expect(client.call('order', { title: 'Dune' })).rejects.toThrow('needs Redis');
    expect(await store.keys(`${NAMESPACE}task:*`)).toEqual([]);

    await store.acl('SETUSER', 'default', '-del');
    await expect(client.call('order', { title: 'Dune' })).rejects.toThrow('The task may still run');
  });

  test('keeps a finished task until it expires, without its arguments, steps and job', async () => {
    const finish = gate();
    const { client, store } = await serveOnRedis((mcp) =>
      mcp.tool('wait', { task: { ttlMs: 600_000 } }, (_args, ctx) =>
        ctx.step('one', () => {}).then(() => finish),
      ),
    );
    const taskId = await client.start('wait');
    const key = `${NAMESPACE}task:${taskId}`;
    await expect.poll(async () => store.hkeys(key)).toEqual(expect.arrayContaining(['call', 'step:one']));
    finish.open();
    await client.ended(taskId);

    expect((await store.hkeys(key)).filter(Boolean)).toEqual(['state']);
    expect(await store.pttl(key)).toSatisfy((ms) => ms > 0 && ms <= 600_000);
    await expect.poll(() => store.keys(`*${taskId}*`)).toEqual([key]);
  });
});
