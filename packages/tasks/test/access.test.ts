import { defineTool } from 'mcp-mount';
import { redisTasks } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { textOf } from '@mcp-mount/test-support/messages';
import { startRedis } from '@mcp-mount/test-support/redis';
import { accept } from '@mcp-mount/test-support/task-client';
import { BY_TOKEN, HAS_REDIS, serve, tokenOf } from '@mcp-mount/test-support/task-sites';

const PAYER = { scopes: ['pay'], claims: { role: 'payer' } };
const YES = { sure: accept({}) };

function paymentTool(payments, options) {
  return defineTool('pay', { task: 'required', ...options }, async (_args, ctx) => {
    await ctx.elicit('Sure?', z.object({}), { key: 'sure' });
    payments.push(ctx.auth.subject);
    return 'Paid.';
  });
}

describe('a task', () => {
  const LOSSES = [
    {
      lost: 'its scope',
      add: (mcp, payments) => mcp.addTool(paymentTool(payments, { scopes: ['pay'] })),
      refusal: 'insufficient_scope',
    },
    {
      lost: 'sight of it',
      add: (mcp, payments) => mcp.addTool(paymentTool(payments, { visible: ({ claims }) => claims.role })),
      refusal: 'Unknown tool: pay',
    },
    {
      lost: 'its source',
      add: (mcp, payments) =>
        mcp.source('paid', { key: ({ claims }) => claims.role }, () => [paymentTool(payments)]),
      refusal: 'Unknown tool: pay',
    },
  ];

  test.each(LOSSES)('can only be cancelled by a caller who has lost $lost', async ({ add, refusal }) => {
    const payments = [];
    const { connect } = await serve((mcp) => add(mcp, payments), { mount: BY_TOKEN });
    const [payer, demoted] = [await connect(tokenOf(PAYER)), await connect(tokenOf({}))];
    const [paidId, openId] = [await payer.start('pay'), await payer.start('pay')];
    for (const taskId of [paidId, openId]) await payer.asking(taskId);
    await payer.update(paidId, YES);
    await payer.ended(paidId);

    for (const taskId of [paidId, openId]) {
      await expect(demoted.get(taskId)).rejects.toThrow(refusal);
      await expect(demoted.update(taskId, YES)).rejects.toThrow(refusal);
      const filter = { taskIds: [taskId] };
      if (refusal === 'insufficient_scope') {
        const { statusCode, headers } = await demoted.send('subscriptions/listen', { notifications: filter })
          .response;
        expect([statusCode, headers['www-authenticate']]).toEqual([
          403,
          expect.stringContaining('scope="pay"'),
        ]);
      } else {
        expect((await demoted.listen(filter)).acknowledged).toEqual({ taskIds: [] });
      }
    }
    await demoted.cancel(openId);
    expect((await payer.get(openId)).status).toBe('cancelled');
    expect(payments).toEqual(['ada']);
  });

  test('runs although visible reads claims that are not stored', async () => {
    const identify = () => ({ subject: 'ada', claims: { apiKeyId: 'key-1', roles: new Set(['admin']) } });
    const visible = ({ claims }) => claims.apiKeyId && claims.roles.has('admin');
    const { client } = await serve((mcp) => mcp.tool('report', { task: 'required', visible }, () => 'done'), {
      mount: { auth: { identify } },
    });
    expect(textOf((await client.ended(await client.start('report'))).result)).toBe('done');
  });

  test('keeps its result when its tool is disabled', async () => {
    const { client, server } = await serve((mcp) => mcp.tool('report', { task: 'required' }, () => 'done'));
    const { taskId } = await client.ended(await client.start('report'));
    await server.disableTool('report');
    expect((await client.get(taskId)).status).toBe('completed');
  });

  test('belongs to its subject, client and tenant together', async () => {
    const { connect } = await serve((mcp) => mcp.addTool(paymentTool([])), { mount: BY_TOKEN });
    const caller = { subject: 'ada', clientId: 'editor', tenant: 'acme' };
    const owner = await connect(tokenOf(caller));
    const { taskId } = await owner.asking(await owner.start('pay'));
    for (const change of [
      { subject: 'bob' },
      { clientId: 'chat' },
      { tenant: 'zeta' },
      { tenant: undefined },
    ]) {
      const other = await connect(tokenOf({ ...caller, ...change }));
      for (const attempt of [other.get, other.cancel, (id) => other.update(id, YES)])
        await expect(attempt(taskId)).rejects.toThrow('Task not found');
      expect((await other.listen({ taskIds: [taskId] })).acknowledged).toEqual({ taskIds: [] });
    }
    expect((await owner.get(taskId)).status).toBe('input_required');
  });
});

describe.skipIf(!HAS_REDIS)('in a deploy', () => {
  async function replicas() {
    const { url } = await startRedis();
    return (addTools, worker) => serve(addTools, { tasks: redisTasks({ url, worker }), mount: BY_TOKEN });
  }

  test('a replica that lacks the tool answers for its task, and still asks for its scopes', async () => {
    const start = await replicas();
    const [current, old] = [
      await start((mcp) => mcp.addTool(paymentTool([], { scopes: ['pay'] }))),
      await start(() => {}, false),
    ];
    const payer = await current.connect(tokenOf(PAYER));
    const { taskId } = await payer.asking(await payer.start('pay'));
    expect((await (await old.connect(tokenOf(PAYER))).get(taskId)).status).toBe('input_required');
    await expect((await old.connect(tokenOf({}))).get(taskId)).rejects.toThrow('insufficient_scope');
  });

  test('a worker runs a task although its tool now needs a further scope', async () => {
    const start = await replicas();
    const addReport = (scopes) => (mcp) => mcp.tool('report', { task: 'required', scopes }, () => 'done');
    const client = await (await start(addReport([]), false)).connect(tokenOf({}));
    await start(addReport(['reports']));
    expect(textOf((await client.ended(await client.start('report'))).result)).toBe('done');
  });
});
