import { defineTool, McpServer, toolResult } from 'mcp-mount';
import { redisBackend, redisTasks } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { as, guarded } from '@mcp-mount/test-support/callers';
import { textOf } from '@mcp-mount/test-support/messages';
import { startRedis } from '@mcp-mount/test-support/redis';
import { accept } from '@mcp-mount/test-support/task-client';
import { gate, HAS_REDIS, serve } from '@mcp-mount/test-support/task-sites';

const TASK = { task: 'required' };
const relayTo = (name) => async (_args, ctx) => toolResult(await ctx.callTool(name));
const resultOf = async (client, taskId) => textOf((await client.ended(taskId)).result);

test('two included sources with the same prefix and name each run their tasks with their own key', async () => {
  const { client } = await serve((mcp) => {
    for (const name of ['a', 'b']) {
      const load = (key) => [defineTool(name, TASK, () => key)];
      mcp.include(new McpServer({ name }).source('custom', { key: () => `key ${name}` }, load), {
        prefix: 'p',
      });
    }
  });
  for (const name of ['a', 'b'])
    expect(await resultOf(client, await client.start(`p_${name}`))).toBe(`key ${name}`);
});

test("in a task, an inner call is bounded by its own timeoutMs and not by the server's", async () => {
  const slowly = () => new Promise((resolve) => setTimeout(resolve, 50, 'done'));
  function addTools(mcp) {
    mcp.tool('slow', {}, slowly).tool('bounded', { timeoutMs: 2 }, () => new Promise(() => {}));
    mcp.tool('outer', { ...TASK, timeoutMs: 60_000 }, async (_args, ctx) =>
      [await ctx.callTool('slow'), await ctx.callTool('bounded')].map(textOf).join(),
    );
  }
  const { client } = await serve(addTools, { timeoutMs: 1 });
  expect(await resultOf(client, await client.start('outer'))).toMatch(/^done,.*timed out after 2 ms/);
});

test('cancelling a task aborts its inner call', async () => {
  const [started, aborted] = [gate(), gate()];
  const { client } = await serve((mcp) =>
    mcp.tool('outer', TASK, relayTo('inner')).tool('inner', {}, (_args, { signal }) => {
      signal.addEventListener('abort', () => aborted.open(signal.reason.message));
      started.open();
      return aborted;
    }),
  );
  const taskId = await client.start('outer');
  await started;
  await client.cancel(taskId);
  expect([await aborted, (await client.ended(taskId)).status]).toEqual([
    'The task was cancelled.',
    'cancelled',
  ]);
});

describe.skipIf(!HAS_REDIS)('across replicas', () => {
  test('a task of an included source is handed over within an inner call, asks once and repeats nothing', async () => {
    const { url } = await startRedis();
    const [diary, started, held] = [[], gate(), gate()];
    async function startReplica(replica) {
      const note = (what) => void diary.push(`${replica} ${what}`);
      const billing = new McpServer({ name: 'Billing' }).tool('log', {}, () => note('log'));
      // A worker lacks this claim, so it can find the tools only by the stored key.
      billing.source('custom', { key: (auth) => auth.claims.apiKey }, (key) => [
        defineTool('close', { ...TASK, replay: true }, async (_args, ctx) => {
          await ctx.callTool('log');
          return relayTo('pay')({}, ctx);
        }),
        defineTool('pay', {}, async (_args, ctx) => {
          await ctx.step('reserve', () => (note('reserve'), started.open(), held));
          await ctx.step('quote', () => note('quote'));
          const { data } = await ctx.elicit('How much?', z.object({ sum: z.number() }));
          return `${key} paid ${data.sum}`;
        }),
      ]);
      const site = await serve((mcp) => mcp.include(billing, { prefix: 'billing' }), {
        backend: redisBackend({ url }),
        tasks: redisTasks({ url }),
        mount: guarded(),
      });
      const join = (tenant) =>
        site.connect({ headers: as({ subject: 'ann', tenant, claims: { apiKey: tenant } }) });
      return { server: site.server, join };
    }

    const first = await startReplica('first');
    const taskId = await (await first.join('acme')).start('billing_close');
    await started;
    const second = await startReplica('second');
    const closing = first.server.close({ drainMs: 30_000 });
    held.open();
    await closing;

    const client = await second.join('acme');
    const keys = Object.keys((await client.asking(taskId)).inputRequests);
    await expect((await second.join('globex')).get(taskId)).rejects.toThrow('Task not found');
    await client.update(taskId, { [keys[0]]: accept({ sum: 5 }) });
    expect([keys.length, await resultOf(client, taskId)]).toEqual([1, 'acme paid 5']);
    expect(diary).toEqual(['first log', 'first reserve', 'second quote']);
  });
});
