import { McpServer } from 'mcp-mount';
import { fetchHandler } from 'mcp-mount/fetch';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { JSON_HEADERS } from '@mcp-mount/test-support/http';
import { mirroredHeaders, modernRequest } from '@mcp-mount/test-support/messages';
import { accept, WITH_TASKS } from '@mcp-mount/test-support/task-client';
import { gate, STORES } from '@mcp-mount/test-support/task-sites';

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
  const server = new McpServer({ name: 'Tasks' });
  server.tool('wait', { task: 'required' }, () => (running++, gate()));
  // Without sockets, this many calls take only seconds.
  const handler = fetchHandler({ server, drainMs: 0 });
  onTestFinished(() => handler.close());
  const message = modernRequest(1, 'tools/call', { name: 'wait' }, WITH_TASKS);
  const headers = { ...JSON_HEADERS, ...mirroredHeaders(message) };
  const init = { method: 'POST', headers, body: JSON.stringify(message) };
  const call = async () => (await handler(new Request('http://127.0.0.1/mcp', init))).json();

  let accepted = 0;
  for (let n = 0; n < 10_050; n++) if ((await call()).result?.taskId) accepted++;
  expect(accepted).toBe(10_050);
  expect((await call()).error).toMatchObject({
    code: -32603,
    message: expect.stringContaining('10000 tasks are waiting'),
  });
  await expect.poll(() => running).toBe(50);
});

describe.each(STORES)('a task $name', ({ serve: serveOnStore }) => {
  test('lives for an hour after its end by default', async () => {
    const { client } = await serveOnStore((mcp) => mcp.tool('quick', { task: 'required' }, () => 'done'));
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
    const { client } = await serveOnStore((mcp) =>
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
    const { client } = await serveOnStore((mcp) =>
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
