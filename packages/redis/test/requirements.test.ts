import { readFileSync } from 'node:fs';
import { McpServer } from 'mcp-mount';
import { redisBackend, redisTasks } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import {
  connectForTasks,
  connectTo,
  MAIN,
  mountReplica,
  nextRound,
  spawnReplica,
} from '@mcp-mount/test-support/fleet/fleet';
import { inspect } from '@mcp-mount/test-support/redis-topologies';

const HAS_REDIS = Boolean(programPath('redis-server'));
const DOCS = readFileSync(new URL('../../../docs/scaling.md', import.meta.url), 'utf8');
const [, BACKEND_RULES] = /^ACL SETUSER mcp (.*)$/m.exec(DOCS);
const EVERYWHERE = 'on >password ~mcp-mount:* &mcp-mount:*';

async function startWithUser(...rules) {
  const redis = await startRedis();
  const admin = inspect(redis);
  for (const each of rules) await admin.acl('SETUSER', 'mcp', ...each.split(' '));
  return { admin, url: `redis://mcp:password@127.0.0.1:${redis.port}` };
}

/** Node's arguments for a replica whose `bullmq` is this module. */
function withBullMq(specifier) {
  const asModule = (code) => `data:text/javascript,${encodeURIComponent(code)}`;
  const hook = `export const resolve = (name, context, next) =>
    next(name === 'bullmq' ? ${JSON.stringify(specifier)} : name, context);`;
  const register = `import { register } from 'node:module'; register(${JSON.stringify(asModule(hook))});`;
  return ['--import', asModule(register), MAIN];
}

async function expectBackendToWork(url) {
  const a = await mountReplica('A', { url });
  await a.server.enableTool('sale');
  const client = await connectTo(a);
  expect(textOf(await nextRound(client, 'pack', await client.call('pack')))).toBe('1 characters');
  const legacy = await connectTo(a, LEGACY);
  await legacy.listen({ resourceSubscriptions: ['book://1', 'book://2'] });
  await legacy.result('resources/unsubscribe', { uri: 'book://1' });
  expect((await legacy.endSession()).status).toBeLessThan(300);
  expect(a.logger.lines.filter(({ level }) => level === 'warn')).toEqual([]);
}

describe.skipIf(!HAS_REDIS)('a Redis user', () => {
  test('with the rules in the docs is refused nothing', async () => {
    const { admin, url } = await startWithUser(BACKEND_RULES);
    await expectBackendToWork(url);
    // The client only introduces itself with CLIENT, and CLUSTER INFO only improves an error.
    const refused = (await admin.acl('LOG')).map((entry) => entry[entry.indexOf('object') + 1]);
    expect(refused.filter((command) => !/^(client|cluster)\|/.test(command))).toEqual([]);
  });

  test('without the dangerous commands can run tasks', async () => {
    const { url } = await startWithUser(`${EVERYWHERE} +@all -@dangerous`);
    const client = connectForTasks(await mountReplica('A', { url }, { hasTasks: true }));
    expect((await client.ended(await client.start('pack_later'))).status).toBe('completed');
  });

  test.each(['evalsha', 'publish', 'hlen'])(
    'without %s cannot start tasks, and is told so',
    async (command) => {
      const { url } = await startWithUser(`${EVERYWHERE} +@all -${command}`);
      const server = new McpServer({ name: 'Shop', tasks: redisTasks({ url }) });
      await expect(server.start()).rejects.toThrow(`its user lacks the permissions +${command}.`);
    },
  );

  test.each([
    ['tasks', '~mcp-mount:v1:Shop:[a-z]*', redisTasks],
    ['backend', '~other:*', redisBackend],
  ])('cannot start its %s with only the keys %s, and is told so', async (option, keys, create) => {
    const { url } = await startWithUser(`on >password ${keys} &* +@all`);
    const server = new McpServer({ name: 'Shop', logger: recordingLogger(), [option]: create({ url }) });
    await expect(server.start()).rejects.toThrow(/no permissions to access|lacks a permission/);
  });
});

describe.skipIf(!HAS_REDIS)('a server with a task tool', () => {
  async function start(redisArgs, options, task = 'required') {
    const { url } = await startRedis(redisArgs);
    const server = new McpServer({ name: 'Shop', backend: redisBackend({ url, ...options }) });
    await server.tool('export', { task: task || undefined }, () => 'done').start();
    await server.close();
    return 'started';
  }
  const evicting = (policy) => ['--maxmemory', '100mb', '--maxmemory-policy', policy];

  test.each(['volatile-lru', 'allkeys-lfu'])('is refused on a Redis that evicts by %s', async (policy) => {
    await expect(start(evicting(policy))).rejects.toThrow(
      `${policy}, so it may evict work that was accepted. Set the policy to noeviction, or give redisBackend allowEviction: true.`,
    );
  });

  test.each([
    ['with allowEviction', evicting('volatile-lru'), { allowEviction: true }],
    ['without a maxmemory', ['--maxmemory-policy', 'volatile-lru']],
    ['with noeviction', evicting('noeviction')],
    ['once that tool is no task', evicting('volatile-lru'), {}, false],
  ])('starts %s', async (_, ...args) => {
    expect(await start(...args)).toBe('started');
  });

  test('fails to start if BullMQ is missing or too old, while a server without tasks needs none', async () => {
    const { url } = await startRedis();
    const start = (specifier, tasks) => spawnReplica('A', 'express', { url, tasks }, withBullMq(specifier));
    await Promise.all([
      expect(start('not-installed', {})).rejects.toThrow(
        'needs BullMQ for its queue. Install it: npm install bullmq',
      ),
      expect(start('data:text/javascript,export class Job {}', {})).rejects.toThrow(
        'needs BullMQ 5.56 or later',
      ),
      start('not-installed'),
    ]);
  });
});

test.skipIf(!HAS_REDIS)('a Redis that is still loading its data is waited for', async () => {
  const slowly = ['--key-load-delay', '1000', '--loading-process-events-interval-bytes', '1024'];
  const redis = await startRedis([...slowly, '--rdbcompression', 'no']);
  const store = inspect(redis);
  await store.mset(Array.from({ length: 700 }, (_, n) => [`key ${n}`, 'x'.repeat(200)]).flat());
  await store.save();
  await redis.stop();
  const restarted = redis.start();
  await redis.program.waitFor(/Loading RDB/);
  const a = await mountReplica('A', { url: redis.url });
  await restarted;
  expect(await (await connectTo(a, LEGACY)).result('ping')).toEqual({});
});
