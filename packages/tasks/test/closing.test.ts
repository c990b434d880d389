import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { EXPRESS } from '@mcp-mount/test-support/hosts';
import { textOf } from '@mcp-mount/test-support/messages';
import { WITH_TASKS, withTaskMethods } from '@mcp-mount/test-support/task-client';
import { gate, STORES } from '@mcp-mount/test-support/task-sites';

async function mountAgain(server) {
  const site = await EXPRESS.start({ server });
  return withTaskMethods(await site.connect({ capabilities: WITH_TASKS }));
}

describe.each(STORES)('closing a server with a task $name', ({ serve }) => {
  test('lets it finish before the lifespan ends', async () => {
    const events = [];
    const [started, finish] = [gate(), gate()];
    const { client, server } = await serve(
      (mcp) =>
        mcp.tool('wait', { task: 'required' }, async () => {
          started.open();
          events.push(await finish);
          return 'done';
        }),
      {
        async *lifespan() {
          yield {};
          events.push('lifespan ended');
        },
      },
    );
    const taskId = await client.start('wait');
    await started;
    const closed = server.close({ drainMs: 50_000 });
    await expect(client.get(taskId)).rejects.toThrow();
    finish.open('task ended');
    await closed;
    expect(events).toEqual(['task ended', 'lifespan ended']);
    expect(textOf((await (await mountAgain(server)).get(taskId)).result)).toBe('done');
  });

  test("aborts it after the mount's drainMs, and it goes on when the server starts again", async () => {
    const events = [];
    const started = gate();
    const { client, server, close } = await serve(
      (mcp) =>
        mcp.tool('wait', { task: 'required' }, async (_args, ctx) => {
          await ctx.step('first', () => events.push('step'));
          if (events.length > 1) return 'resumed';
          started.open();
          await once(ctx.signal, 'abort');
          events.push(ctx.signal.reason.message);
          return 'half done';
        }),
      { mount: { drainMs: 20 } },
    );
    const taskId = await client.start('wait');
    await started;
    await close();
    expect(textOf((await (await mountAgain(server)).ended(taskId)).result)).toBe('resumed');
    expect(events).toEqual(['step', 'The server shut down.']);
  });

  test('leaves it alone while another mount is open', async () => {
    const finish = gate();
    const { client, server, close } = await serve(
      (mcp) =>
        mcp.tool('wait', { task: 'required' }, (_args, { signal }) => finish.then(() => `${signal.aborted}`)),
      { mount: { drainMs: 0 } },
    );
    const other = await mountAgain(server);
    const taskId = await client.start('wait');
    await close();
    finish.open();
    expect(textOf((await other.ended(taskId)).result)).toBe('false');
  });
});
