import { setTimeout as delay } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { textOf } from '@mcp-mount/test-support/messages';
import { gate, serve } from '@mcp-mount/test-support/task-sites';

const TTL_MS = 1500;
const PROGRESS = {
  counts: (ctx, n) => ctx.reportProgress(n, 100),
  repeats: (ctx, n) => ctx.reportProgress(n, undefined, 'Still working'),
  steps: (ctx, n) => ctx.step(`part ${n}`, () => n),
};

describe('the ttlMs of a task', () => {
  test('counts from its last progress, and grows for the client', async () => {
    const { client } = await serve((mcp) => {
      for (const [name, progress] of Object.entries(PROGRESS)) {
        mcp.tool(name, { task: { ttlMs: TTL_MS } }, async (_args, ctx) => {
          for (let n = 1; n <= 16; n++) await delay(TTL_MS / 10).then(() => progress(ctx, n));
          return ctx.signal.aborted ? 'aborted' : 'done';
        });
      }
    });
    const tasks = await Promise.all(
      Object.keys(PROGRESS).map((name) => client.start(name).then(client.ended)),
    );
    for (const { result, createdAt, lastUpdatedAt, ttlMs } of tasks) {
      expect(textOf(result)).toBe('done');
      expect(Date.parse(createdAt) + ttlMs - Date.parse(lastUpdatedAt)).toSatisfy(
        (leftMs) => leftMs > 0.85 * TTL_MS && leftMs <= TTL_MS,
      );
    }
  });

  test('ends a silent task, whose client is not told to call again', async () => {
    const { client } = await serve((mcp) => mcp.tool('silent', { task: { ttlMs: 100 } }, () => gate()));
    const taskId = await client.start('silent');
    await expect
      .poll(() => client.get(taskId).catch(({ message }) => message))
      .toEqual(expect.stringMatching(/never existed\. If it had begun, its work may have been done\.$/));
  });
});
