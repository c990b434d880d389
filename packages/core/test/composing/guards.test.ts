import { McpError, McpServer } from 'mcp-mount';
import { createTestClient } from 'mcp-mount/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { textOf } from '@mcp-mount/test-support/messages';

const serverOf = (name) => new McpServer({ name, logger: recordingLogger() });

async function connect(mcp, subject = 'ann') {
  const client = await createTestClient(mcp, { auth: { subject } });
  onTestFinished(() => client.close());
  return client;
}

describe("an included server's middleware", () => {
  function createShop() {
    const seen = [];
    const payroll = serverOf('Payroll').use(async (ctx, next) => {
      seen.push(ctx.requestContext.method);
      if (ctx.auth.subject !== 'ann') throw new McpError(4003, 'Staff only.');
      const result = await next();
      return result.resources ? { resources: result.resources.slice(0, 1) } : result;
    });
    const list = () => ['ann', 'bob'].map((name) => ({ uri: `pay://${name}`, name }));
    payroll.resource('pay://{name}', { list }, ({ name }) => Buffer.from(name));
    payroll.tool('own', {}, async (_args, ctx) => String((await ctx.readResource('pay://own'))[0].content));
    const shop = serverOf('Shop').include(serverOf('Office').include(payroll));
    shop.resource('shop://hours', {}, () => '9 to 5');
    shop.tool('peek', {}, async (_args, ctx) => String((await ctx.readResource('pay://bob'))[0].content));
    return { shop, seen };
  }
  const listed = async (client) => (await client.request('resources/list')).resources.map(({ uri }) => uri);

  test("runs around its template's list, which is left out for a caller whom it refuses", async () => {
    const { shop } = createShop();
    expect(await listed(await connect(shop))).toEqual(['shop://hours', 'pay://ann']);
    expect(await listed(await connect(shop, 'eve'))).toEqual(['shop://hours']);
  });

  test("runs around a parent's ctx.readResource, and not again around its own", async () => {
    const { shop, seen } = createShop();
    const client = await connect(shop);
    expect([textOf(await client.callTool('peek')), textOf(await client.callTool('own'))]).toEqual([
      'bob',
      'own',
    ]);
    expect(seen).toEqual(['resources/read', 'tools/call']);
    await expect((await connect(shop, 'eve')).callTool('peek')).rejects.toThrow('Staff only.');
  });
});

describe('a resolver', () => {
  const input = z.object({ id: z.string().optional() });

  function createShop() {
    const runs = [];
    const record = ({ id = 'own' }) => (runs.push(id), id);
    const child = serverOf('Records').resource('record://{id}', {}, (_variables, ctx) => ctx.resolve(record));
    child.tool('show', { input, deps: { record } }, (_args, ctx) => ctx.deps.record);
    const shop = serverOf('Shop').include(child);
    shop.tool('both', { input, deps: { record } }, async (_args, ctx) => {
      const [{ content }] = await ctx.readResource('record://7');
      return [ctx.deps.record, content, textOf(await ctx.callTool('show', { id: '7' }))].join();
    });
    return { shop, runs, record };
  }

  test.each([
    [{ id: '7' }, '7,7,7', ['7']],
    [{ id: '8' }, '8,7,7', ['8', '7']],
    [{}, 'own,7,7', ['own', '7']],
  ])('is shared only for equal arguments: %j', async (args, text, expected) => {
    const { shop, runs } = createShop();
    expect([textOf(await (await connect(shop)).callTool('both', args)), runs]).toEqual([text, expected]);
  });

  test("gives an included tool what its parent's middleware has resolved only if it has no arguments", async () => {
    const { shop, runs, record } = createShop();
    const client = await connect(shop.use(async (ctx, next) => (await ctx.resolve(record), next())));
    expect([textOf(await client.callTool('show')), runs.splice(0)]).toEqual(['own', ['own']]);
    expect([textOf(await client.callTool('show', { id: '7' })), runs]).toEqual(['7', ['own', '7']]);
  });

  test('runs again for arguments that the handler has changed in place', async () => {
    const { shop, record } = createShop();
    shop.tool('next', { input: z.object({ id: z.string() }), deps: { record } }, async (args, ctx) => {
      args.id = '8';
      return textOf(await ctx.callTool('show', args));
    });
    expect(textOf(await (await connect(shop)).callTool('next', { id: '7' }))).toBe('8');
  });

  test('runs again for each of two nested calls', async () => {
    const { shop, runs } = createShop();
    shop.tool('twice', {}, async (_args, ctx) => {
      for (const _time of [1, 2]) await ctx.callTool('show', { id: '7' });
    });
    await (await connect(shop)).callTool('twice');
    expect(runs).toEqual(['7', '7']);
  });
});

test('a call that cannot run again keeps nothing of the tools that it has called', async () => {
  const shop = serverOf('Shop').tool('page', { input: z.object({ n: z.int() }) }, ({ n }) =>
    String(n).padEnd(100_000),
  );
  const heap = () => (gc(), process.memoryUsage().heapUsed);
  shop.tool('all', {}, async (_args, ctx) => {
    const before = heap();
    for (let n = 0; n < 200; n++) await ctx.callTool('page', { n });
    return String(heap() - before);
  });
  expect(Number(textOf(await (await connect(shop)).callTool('all')))).toBeLessThan(5_000_000);
});
