import { McpError, McpServer, ToolError, toolResult } from 'mcp-mount';
import { createTestClient } from 'mcp-mount/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { ERAS, textOf } from '@mcp-mount/test-support/messages';

const hang = () => new Promise(() => {});
const fail = (error) => () => Promise.reject(error);

function serverOf(options) {
  const reports = [];
  const mcp = new McpServer({
    name: 'Shop',
    logger: recordingLogger(),
    onCall: (report) => reports.push(report),
    ...options,
  });
  return Object.assign(mcp, {
    reports,
    outcomes: () => reports.map(({ tool, outcome }) => `${tool} ${outcome}`),
  });
}

describe.each(ERAS)('onCall in %s', (protocolVersion) => {
  async function connect(mcp, options) {
    const client = await createTestClient(mcp, {
      protocolVersion,
      onElicit: () => ({ action: 'decline' }),
      ...options,
    });
    onTestFinished(() => client.close());
    return client;
  }

  describe.each(['the client', 'ctx.callTool'])('for a call of %s', (caller) => {
    test.each([
      ['ok', {}, () => 'done'],
      ['invalid_arguments', { input: z.object({ id: z.int() }) }, () => ''],
      ['tool_error', {}, fail(new ToolError('Sold out.'))],
      ['tool_error', {}, () => toolResult({ isError: true })],
      ['tool_error', {}, fail(new McpError(4001, 'Closed.'))],
      ['internal_error', {}, fail(new Error('Down.'))],
      ['internal_error', { output: z.object({ id: z.int() }) }, () => ({})],
      ['denied', { scopes: ['admin'] }, () => ''],
      ['denied', { visible: () => false }, () => ''],
      ['declined', { confirm: () => 'Sure?' }, () => ''],
      ['timeout', { timeoutMs: 5 }, hang],
    ])('is told %s (%#)', async (outcome, options, handler) => {
      const mcp = serverOf()
        .use((_ctx, next) => next())
        .tool('inner', options, handler);
      mcp.tool('outer', {}, (_args, ctx) =>
        ctx.callTool('inner').then(
          () => '',
          () => '',
        ),
      );
      await (await connect(mcp)).callTool(caller === 'the client' ? 'inner' : 'outer').catch(() => {});
      expect(mcp.outcomes()).toEqual([`inner ${outcome}`, ...(caller === 'the client' ? [] : ['outer ok'])]);
    });
  });

  test.each([false, true])('is told once of each call that asks, with replay: %s', async (replay) => {
    const mcp = serverOf({ replay });
    mcp.tool(
      'inner',
      { input: z.object({ n: z.int() }) },
      async (_args, ctx) => (await ctx.elicit('Inner?', z.object({}))).action,
    );
    mcp.tool('outer', {}, async (_args, ctx) => {
      await ctx.callTool('inner', { n: 1 });
      await ctx.elicit('Outer?', z.object({}));
    });
    await (await connect(mcp, { auth: { subject: 'ann' } })).callTool('outer');
    const [inner, outer] = mcp.reports;
    expect(mcp.reports).toHaveLength(2);
    expect(outer).toEqual({
      callId: expect.any(String),
      parentId: undefined,
      tool: 'outer',
      arguments: {},
      auth: expect.objectContaining({ subject: 'ann' }),
      client: expect.objectContaining({ name: expect.any(String) }),
      outcome: 'ok',
      durationMs: expect.any(Number),
    });
    expect(inner).toMatchObject({ tool: 'inner', arguments: { n: 1 }, parentId: outer.callId });
    expect(inner.callId).not.toBe(outer.callId);
  });

  test('is told of a cancellation, of a question that nobody answers, and of a shutdown', async () => {
    const [controller, mcp] = [new AbortController(), serverOf()];
    mcp.tool('cancels', {}, () => (setImmediate(() => controller.abort()), hang()));
    mcp.tool('asks', { pauseMs: 5, confirm: () => 'Sure?' }, () => '');
    mcp.tool('closes', {}, () => (setImmediate(() => void mcp.close({ drainMs: 0 })), hang()));
    const client = await connect(mcp, { onElicit: hang });
    await client.callTool('cancels', {}, { signal: controller.signal }).catch(() => {});
    void client.callTool('asks').catch(() => {});
    await expect.poll(mcp.outcomes).toHaveLength(2);
    await client.callTool('closes').catch(() => {});
    expect(mcp.outcomes()).toEqual(['cancels cancelled', 'asks timeout', 'closes interrupted']);
  });

  test('of an included server is told too, under its own name for the tool', async () => {
    const child = serverOf().tool('charge', {}, () => '');
    const mcp = serverOf().include(child, { prefix: 'billing' });
    await (await connect(mcp)).callTool('billing_charge');
    expect([mcp.outcomes(), child.outcomes()]).toEqual([['billing_charge ok'], ['charge ok']]);
  });

  test.each([() => JSON.parse(''), fail(new Error('Down.'))])(
    'that fails is logged, and changes no reply (%#)',
    async (onCall) => {
      const logger = recordingLogger();
      const client = await connect(serverOf({ onCall, logger }).tool('a', {}, () => 'done'));
      expect(textOf(await client.callTool('a'))).toBe('done');
      await expect
        .poll(() => logger.lines)
        .toContainEqual(expect.objectContaining({ message: 'onCall failed.' }));
    },
  );
});
