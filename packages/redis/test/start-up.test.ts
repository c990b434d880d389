import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { inspect as show } from 'node:util';
import Fastify from 'fastify';
import { McpServer } from 'mcp-mount';
import { mcpPlugin } from 'mcp-mount/fastify';
import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { freePort, programPath, tempFolder } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { spawnReplica } from '@mcp-mount/test-support/fleet/fleet';

const PASSWORD = 'hunter2';

/** The message of the failure. Neither any part of it nor the log may hold the password. */
async function failureOf(options) {
  const logger = recordingLogger();
  const start = async () => {
    const server = new McpServer({ name: 'Shop', logger, backend: redisBackend(options) });
    await Fastify().register(mcpPlugin, { server }).ready();
  };
  const error = await start().catch((thrown) => thrown);
  expect(show([error, logger.lines], { depth: 10, showHidden: true })).not.toContain(PASSWORD);
  return error.message;
}

async function expectToStart(url) {
  const server = new McpServer({ name: 'Shop', backend: redisBackend({ url }) });
  await expect(server.start()).resolves.toBeUndefined();
  await server.close();
}

describe('options that cannot work', () => {
  test.each([
    '',
    `http://:${PASSWORD}@127.0.0.1`,
    `:${PASSWORD}@127.0.0.1:1`,
    `redis://:${PASSWORD}@`,
    `redis://:${PASSWORD}@127.0.0.1:port`,
    `redis://:${PASSWORD}@127.0.0.1:1/db`,
    `redis://:${PASSWORD}%@127.0.0.1:1`,
    ...['/', '?', '#'].flatMap((mark) => [
      `redis://:${PASSWORD}${mark}x@127.0.0.1:1`,
      `redis://localhost:1${mark}${PASSWORD}@127.0.0.1:1`,
    ]),
  ])('the URL "%s" is refused without being quoted', async (url) => {
    expect(await failureOf({ url })).toMatch('The url of redisBackend is not a Redis URL. Write redis://');
  });

  test.each([
    [undefined, 'neither url nor client'],
    [{ url: undefined }, 'neither url nor client'],
    [{ url: 'redis://127.0.0.1:1', client: {} }, 'both url and client'],
    [{ client: { connect() {} } }, 'is not from ioredis'],
    [{ url: 'redis://127.0.0.1:1', prefix: '' }, 'prefix of redisBackend must be'],
  ])('%j is refused', async (options, message) => {
    expect(await failureOf(options)).toMatch(message);
  });

  test('a port where nothing listens is named', async () => {
    const address = `127.0.0.1:${await freePort()}`;
    expect(await failureOf({ url: `redis://user:${PASSWORD}@${address}` })).toBe(
      `redisBackend could not use Redis at ${address}: connect ECONNREFUSED ${address}. ` +
        'Check that Redis is running, and the address and credentials that you gave.',
    );
  });

  test('a port that never answers ends the wait', async () => {
    const silent = createServer((socket) => socket.resume()).listen(0, '127.0.0.1');
    onTestFinished(() => void silent.close());
    await once(silent, 'listening');
    const url = `redis://:${PASSWORD}@127.0.0.1:${silent.address().port}`;
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const failure = failureOf({ url });
    await once(silent, 'connection');
    vi.advanceTimersByTime(5000);
    vi.useRealTimers();
    expect(await failure).toMatch('no answer within 5000 ms');
  });

  test('the process ends, with the reason and without the password', async () => {
    const url = `redis://:${PASSWORD}@127.0.0.1:${await freePort()}`;
    const { message } = await spawnReplica('A', 'express', { url }).catch((error) => error);
    expect(message).toMatch('redisBackend could not use Redis');
    expect(message).not.toContain(PASSWORD);
  });
});

describe.skipIf(!programPath('redis-server'))('a real Redis at start-up', () => {
  test.each([
    ['a wrong password', ['--requirepass', 'other'], `redis://:${PASSWORD}@ADDRESS`, 'WRONGPASS'],
    ['no password', ['--requirepass', PASSWORD], 'redis://ADDRESS', 'NOAUTH'],
    [
      'a database that it lacks',
      ['--requirepass', PASSWORD],
      `redis://:${PASSWORD}@ADDRESS/99`,
      'ERR DB index is out of range',
    ],
    [
      'a user without channels',
      ['--user', 'app', 'on', `>${PASSWORD}`, '~*', '+@all'],
      `redis://app:${PASSWORD}@ADDRESS`,
      'NOPERM',
    ],
  ])('refuses %s, and the error says so', async (_case, args, url, reason) => {
    const address = `127.0.0.1:${(await startRedis(args)).port}`;
    expect(await failureOf({ url: url.replace('ADDRESS', address) })).toMatch(`at ${address}: ${reason}`);
  });

  test('accepts an encoded password, for a user with only the rights that the docs name', async () => {
    const commands = 'hgetall hlen hset hget hdel del pexpire pttl eval publish subscribe ping info'.split(
      ' ',
    );
    const rights = ['~mcp-mount:*', '&mcp-mount:*', ...commands.map((command) => `+${command}`)];
    const { port } = await startRedis(['--user', 'app', 'on', '>p@ss/#?%', ...rights]);
    await expectToStart(`redis://app:${encodeURIComponent('p@ss/#?%')}@127.0.0.1:${port}`);
  });

  test('is reached through a Unix socket', async () => {
    const path = join(tempFolder('socket'), 'redis.sock');
    await startRedis(['--unixsocket', path]);
    await expectToStart(path);
  });

  test('can be tried again after a failure', async () => {
    const redis = await startRedis();
    await redis.stop();
    const server = new McpServer({ name: 'Shop', backend: redisBackend({ url: redis.url }) });
    await expect(server.start()).rejects.toThrow('ECONNREFUSED');
    await redis.start();
    await server.start();
    await server.close();
  });
});
