// Run by Jest, with no configuration.
const { McpServer, ToolError } = require('mcp-mount');
const { jwtVerifier } = require('mcp-mount/auth');
const { createTestClient } = require('mcp-mount/testing');
const { z } = require('zod');
const { entries, issuer, jwksUrl, resource, token } = require('./given.json');

test.each(entries)('%s loads', (entry) => {
  expect(Object.keys(require(entry))).not.toEqual([]);
});

test.each(['2026-07-28', '2025-11-25'])(
  'the test client calls and answers in %s',
  async (protocolVersion) => {
    const shop = new McpServer({ name: 'Shop' });
    const input = { type: 'object', properties: { copies: { type: 'integer', default: 1 } } };
    shop.tool('order', { input, output: z.object({ copies: z.number() }) }, async ({ copies }, ctx) => {
      await ctx.elicit('Sure?', { type: 'object', properties: { sure: { type: 'boolean' } } });
      await ctx.elicit('Really?', z.object({ sure: z.boolean() }));
      if (copies > 5) throw new ToolError('Sold out.');
      return { copies: await ctx.step('order', () => copies) };
    });
    const onElicit = () => ({ action: 'accept', content: { sure: true } });
    const client = await createTestClient(shop, { protocolVersion, onElicit });

    expect((await client.callTool('order', {})).structuredContent).toStrictEqual({ copies: 1 });
    expect((await client.callTool('order', { copies: 6 })).content).toEqual([
      { type: 'text', text: 'Sold out.' },
    ]);
    expect((await client.callTool('order', { copies: 'many' })).isError).toBe(true);
    await client.close();
  },
);

test('jwtVerifier takes a good token, and refuses a forged one', async () => {
  const verify = jwtVerifier({ issuer, jwksUrl });
  expect(await verify(token, { resource })).toMatchObject({ subject: 'ada' });
  expect(await verify(`${token.slice(0, -8)}AAAAAAAA`, { resource })).toBeNull();
});

test.each(['2026-07-28', '2025-11-25'])(
  'the test client works under fake timers in %s',
  async (protocolVersion) => {
    jest.useFakeTimers();
    try {
      const shop = new McpServer({ name: 'Shop' });
      shop.tool(
        'order',
        {},
        async (_args, ctx) => (await ctx.elicit('Sure?', z.object({ sure: z.boolean() }))).action,
      );
      const client = await createTestClient(shop, {
        protocolVersion,
        onElicit: () => ({ action: 'decline' }),
      });
      expect((await client.callTool('order')).content).toEqual([{ type: 'text', text: 'decline' }]);
      await client.close();
    } finally {
      jest.useRealTimers();
    }
  },
);

test("exposeErrors gives the message of Node's own errors, which come from another realm", async () => {
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  const shop = new McpServer({ name: 'Shop', exposeErrors: true, logger });
  shop.tool('read', {}, () => require('node:fs').readFileSync('missing.txt', 'utf8'));
  const client = await createTestClient(shop);
  expect((await client.callTool('read')).content[0].text).toContain('ENOENT');
  await client.close();
});
