import { readFileSync } from 'node:fs';
import { redisTasks } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { inspect } from '@mcp-mount/test-support/redis-topologies';
import { textOf } from '@mcp-mount/test-support/messages';
import { startRedis } from '@mcp-mount/test-support/redis';
import { accept } from '@mcp-mount/test-support/task-client';
import { BY_HEADER, gate, HAS_REDIS, serve } from '@mcp-mount/test-support/task-sites';

const MIB = 1024 * 1024;
const SMALL_REDIS = ['--maxmemory', '24mb', '--maxmemory-policy', 'noeviction'];
const FORM = { type: 'object', properties: { text: { type: 'string' } } };
const NEARLY_FULL = "this caller's share of Redis, which is nearly full";

async function serveOn(options, mount = BY_HEADER) {
  const release = gate();
  const runs = { steps: 0 };
  const input = z.object({ text: z.string().optional(), length: z.number().default(0) });
  const addTools = (mcp) =>
    mcp
      .tool('hold', { input, task: 'required' }, (_args, ctx) => ctx.elicit('More?', FORM, { key: 'more' }))
      .tool('brief', { input, task: { ttlMs: 1500 } }, () => gate())
      .tool('result', { input, task: 'required' }, ({ length }) => 'x'.repeat(length))
      .tool('later', { input, task: 'required' }, ({ length }) => release.then(() => 'x'.repeat(length)))
      .tool('steps', { input, task: 'required' }, async ({ length }, ctx) => {
        for (let n = 0; ; n++) await ctx.step(`step ${n}`, () => (runs.steps++, 'x'.repeat(length)));
      });
  const site = await serve(addTools, { tasks: redisTasks(options), mount });
  return { ...site, release, runs, as: (user) => site.connect({ headers: { 'x-user': user } }) };
}

async function untilRefused(attempt) {
  for (let accepted = 0; accepted < 200; accepted++) {
    const refusal = await attempt().then(
      () => undefined,
      (error) => error,
    );
    if (refusal) return { accepted, refusal };
  }
  throw new Error('Nothing was refused.');
}

async function expectServed(client) {
  const { result } = await client.ended(await client.start('result', { length: 200_000 }));
  expect(textOf(result)).toHaveLength(200_000);
}

describe.skipIf(!HAS_REDIS)('a caller cannot fill a Redis of 24 MiB', () => {
  test('with arguments, even in a burst or together with two others', async () => {
    const { as } = await serveOn({ url: (await startRedis(SMALL_REDIS)).url });
    const text = 'x'.repeat(MIB / 2 - 2000);
    const ada = await as('ada');
    const burst = await Promise.allSettled(Array.from({ length: 60 }, () => ada.start('hold', { text })));
    expect(burst.filter(({ status }) => status === 'fulfilled').length).toBeLessThan(37);
    for (const greedy of [ada, await as('eve'), await as('max')]) {
      const { refusal } = await untilRefused(() => greedy.start('hold', { text }));
      expect(refusal).toMatchObject({ code: -32603, message: expect.stringContaining(NEARLY_FULL) });
    }
    await expectServed(await as('bob'));
  });

  test('with the results of tasks that were accepted', async () => {
    const { client, as, release } = await serveOn({ url: (await startRedis(SMALL_REDIS)).url });
    const ids = [];
    while (ids.length < 100) ids.push(await client.start('later', { length: 300_000 }));
    release.open();
    const failures = [];
    for (const taskId of ids) failures.push((await client.ended(taskId)).error?.message);
    expect(failures.filter((message) => !message).length).toBeGreaterThan(20);
    expect(failures.findLast(Boolean)).toContain(`its result within ${NEARLY_FULL}`);
    await expectServed(await as('bob'));
  });

  test('with steps, under the ACL in the docs, and the step that did not fit is not run again', async () => {
    const redis = await startRedis(SMALL_REDIS);
    const admin = inspect(redis);
    const docs = readFileSync(new URL('../../../docs/scaling.md', import.meta.url), 'utf8');
    for (const [, rules] of docs.matchAll(/^ACL SETUSER mcp (.*)$/gm))
      await admin.acl('SETUSER', 'mcp', ...rules.split(' '));
    const { client, runs } = await serveOn({ url: `redis://mcp:password@127.0.0.1:${redis.port}` });
    const { error } = await client.ended(await client.start('steps', { length: MIB - 1000 }));
    expect(error.message).toContain(`its step "step ${runs.steps - 1}" within ${NEARLY_FULL}`);
    expect(runs.steps).toSatisfy((count) => count > 10 && count <= 22);
    await expectServed(client);
    expect((await admin.acl('LOG')).filter((entry) => entry.includes('lua'))).toEqual([]);
  });

  test('but is not held back by a cache that keeps an evicting Redis full', async () => {
    const redis = await startRedis(['--maxmemory', '24mb', '--maxmemory-policy', 'allkeys-lru']);
    const store = inspect(redis);
    for (let n = 0; n < 160; n++) await store.set(`cached ${n}`, 'x'.repeat(100_000));
    const { client } = await serveOn({ url: redis.url, allowEviction: true });
    for (let n = 0; n < 4; n++) await expectServed(client);
  });
});

describe.skipIf(!HAS_REDIS)('maxBytesPerCaller', () => {
  const LIMIT = "this caller's quota of 1000000 bytes (maxBytesPerCaller)";
  const text = '€'.repeat(60_000);

  test('takes new tasks up to three quarters of it, and results up to all', async () => {
    const { client, as } = await serveOn({ url: (await startRedis()).url, maxBytesPerCaller: 1_000_000 });
    const ids = [];
    const { refusal } = await untilRefused(async () => ids.push(await client.start('hold', { text })));
    expect([ids.length, refusal.message]).toEqual([3, expect.stringContaining(LIMIT)]);

    const run = async (length) => (await client.ended(await client.start('result', { length }))).status;
    expect([await run(290_000), await run(250_000)]).toEqual(['failed', 'completed']);
    await expectServed(await as('bob'));

    for (const taskId of ids) await client.cancel(taskId);
    expect((await untilRefused(() => client.start('hold', { text }))).accepted).toBe(2);
  });

  test('refuses an answer before it is queued, and takes it once there is room', async () => {
    const { client } = await serveOn({ url: (await startRedis()).url, maxBytesPerCaller: 1_000_000 });
    const [large, small] = [await client.start('hold', { text }), await client.start('hold')];
    await client.asking(small);
    const answer = { more: { ...accept({ text: 'yes' }), _meta: { padding: 'x'.repeat(800_000) } } };
    await expect(client.update(small, answer)).rejects.toThrow(LIMIT);
    await expectServed(client);
    expect((await client.get(small)).status).toBe('input_required');

    await client.cancel(large);
    await client.update(small, { more: accept({ text: 'x'.repeat(300_000) }) });
    expect((await client.ended(small)).status).toBe('completed');
  });

  test('is freed as tasks expire, and leaves no key behind', async () => {
    const redis = await startRedis();
    const store = inspect(redis);
    const { client, as } = await serveOn({ url: redis.url, maxBytesPerCaller: 1_000_000 });
    await (await as('bob')).start('brief');
    await client.start('hold');
    await client.start('brief', { text: text.repeat(3) });
    await expect.poll(() => client.start('hold', { text: text.repeat(3) }).catch(() => {})).toBeDefined();
    await expect.poll(() => store.keys('*:quota:*')).toHaveLength(1);
  });

  test('does not apply to callers who have not signed in', async () => {
    const redis = await startRedis();
    const { client } = await serveOn({ url: redis.url, maxBytesPerCaller: 1000 }, {});
    await expectServed(client);
  });

  test('must be a whole number', () => {
    expect(() => redisTasks({ url: 'redis://127.0.0.1', maxBytesPerCaller: '1gb' })).toThrow('whole number');
  });
});
