import { memoryBackend } from 'mcp-mount';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { connectBackend } from '@mcp-mount/test-support/backend';
import { accept } from '@mcp-mount/test-support/task-client';
import { gate, serve } from '@mcp-mount/test-support/task-sites';

const MIB = 1024 * 1024;
const FORM = { type: 'object', properties: { text: { type: 'string' } } };
/** As long as the id of a call, and the digest of a question. */
const ID = 'x'.repeat(22);
const input = z.object({ length: z.number() });

/** Stops the clock of the servers in this process. */
function stopClock() {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
}

test('by default 50 tasks run and 10,000 wait, and the next is refused', async () => {
  let running = 0;
  const backend = memoryBackend();
  const { client } = await serve((mcp) => mcp.tool('wait', { task: 'required' }, () => (running++, gate())), {
    backend,
    mount: { drainMs: 0 },
  });
  for (let n = 0; n < 51; n++) await client.start('wait');
  // That many calls would take seconds.
  const queue = await (await connectBackend(backend, 'Tasks')).connection.openQueue('tasks');
  for (let n = 2; n < 10_000; n++) await queue.add({ id: `other-${n}`, data: {} });

  await client.start('wait');
  await expect(client.call('wait')).rejects.toMatchObject({
    code: -32603,
    message: expect.stringContaining('10000 tasks are waiting'),
  });
  expect(running).toBe(50);
});

describe('a task', () => {
  test('lives for an hour after its end by default', async () => {
    const { client } = await serve((mcp) => mcp.tool('quick', { task: 'required' }, () => 'done'));
    const { taskId, lastUpdatedAt } = await client.ended(await client.start('quick'));
    stopClock();
    vi.setSystemTime(Date.parse(lastUpdatedAt) + 3_599_990);
    expect((await client.get(taskId)).status).toBe('completed');
    vi.setSystemTime(Date.parse(lastUpdatedAt) + 3_600_000);
    await expect(client.get(taskId)).rejects.toThrow('Task not found');
  });

  test('takes answers of 1,048,576 characters, and goes on waiting after one more', async () => {
    const answers = [['key', { reply: { result: accept({ text: '' }) }, digest: ID }]];
    const longest = MIB - JSON.stringify({ id: ID, rounds: 1, steps: [], answers, asked: [] }).length;
    const { client } = await serve((mcp) =>
      mcp.tool('ask', { task: 'required' }, (_args, ctx) =>
        ctx.elicit('Text?', FORM, { key: 'key' }).then(() => {}),
      ),
    );
    const { taskId } = await client.asking(await client.start('ask'));
    const answer = (length) => client.update(taskId, { key: accept({ text: 'x'.repeat(length) }) });

    await expect(answer(longest + 1)).rejects.toMatchObject({ code: -32602 });
    expect((await client.get(taskId)).status).toBe('input_required');
    await answer(longest);
    expect((await client.ended(taskId)).status).toBe('completed');
  });

  test('can ask after steps of 1,048,576 characters, and fails with one more', async () => {
    const journal = { id: ID, rounds: 1, steps: [['key', '""']], answers: [], asked: [['key', ID]] };
    const longest = MIB - JSON.stringify(journal).length;
    const { client } = await serve((mcp) =>
      mcp.tool('ask', { input, task: 'required' }, async ({ length }, ctx) => {
        await ctx.step('key', () => 'x'.repeat(length));
        await ctx.elicit('Text?', FORM, { key: 'key' });
      }),
    );
    const run = async (length) => client.asking(await client.start('ask', { length }));
    expect((await run(longest)).status).toBe('input_required');
    expect((await run(longest + 1)).error.message).toContain('limit of 1048576 characters');
  });
});
