import { setTimeout as delay } from 'node:timers/promises';
import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { connectBackend } from '@mcp-mount/test-support/backend';

/** Begins an operation on a frozen Redis, which thaws after `ms` on a fake clock. Gives its outcome. */
async function thawedAfter(ms, redis, begin) {
  redis.program.child.kill('SIGSTOP');
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const outcome = begin().then(
    () => 'done',
    (error) => error.cause?.message ?? error.message,
  );
  // Lets the sockets open, and lets a deadline that has passed take effect.
  await delay(100);
  vi.advanceTimersByTime(ms);
  vi.useRealTimers();
  await delay(20);
  redis.program.child.kill('SIGCONT');
  return outcome;
}

describe.skipIf(!programPath('redis-server'))('a silent Redis', () => {
  test.each([
    ['without a password', [], ''],
    ['with a password', ['--requirepass', 'secret'], ':secret@'],
  ])('has 5 s at start, %s', async (_, args, credentials) => {
    const redis = await startRedis(args);
    const start = () =>
      connectBackend(redisBackend({ url: `redis://${credentials}127.0.0.1:${redis.port}` }));
    expect(await thawedAfter(4999, redis, start)).toBe('done');
    expect(await thawedAfter(5000, redis, start)).toContain('no answer within 5000 ms');
  });

  test.each([
    [0, 1500],
    [500_000, 2500],
  ])('has for a write of %i bytes %i ms', async (bytes, ms) => {
    const redis = await startRedis();
    const { connection } = await connectBackend(redisBackend({ url: redis.url }));
    const write = () => connection.update('record', { set: { field: 'x'.repeat(bytes) } });
    expect(await thawedAfter(ms - 1, redis, write)).toBe('done');
    expect(await thawedAfter(ms, redis, write)).toBe(`no answer within ${ms} ms`);
  });
});
