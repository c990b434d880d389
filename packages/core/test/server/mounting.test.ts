import { McpServer } from 'mcp-mount';
import { mcpMiddleware } from 'mcp-mount/express';
import { mcpPlugin } from 'mcp-mount/fastify';
import { describe, expect, test } from 'vitest';
import { EXPRESS_HOSTS, FASTIFY, HTTP_HOSTS } from '@mcp-mount/test-support/hosts';
import { ERAS, LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { postModern, requestTo } from '@mcp-mount/test-support/supertest';

function named(name) {
  return new McpServer({ name }).tool('name', {}, async (_args, ctx) => {
    await ctx.reportProgress(1);
    return name;
  });
}

/** Calls with a progress handler, so that the answer comes on a stream. */
async function nameAt(url, era) {
  const client = await connectOfficial(url, { era });
  return textOf(await client.callTool({ name: 'name' }, { onprogress() {} }));
}

describe.each(HTTP_HOSTS)('on $name', (host) => {
  const mount = (app, options) =>
    host === FASTIFY ? app.register(mcpPlugin, options) : app.use(mcpMiddleware(options));

  test.each([
    [{ prefix: '/api/v1' }, '/api/v1/mcp'],
    [{ prefix: '/api', path: '/agents' }, '/api/agents'],
    [{ prefix: '/api', path: '/' }, '/api'],
  ])('%j serves %s alone', async (options, path) => {
    const { origin } = new URL((await host.start({ server: named('shop'), ...options })).url);
    for (const era of ERAS) expect(await nameAt(origin + path, era)).toBe('shop');
    for (const ending of ['/', '?a=1']) await postModern(origin + path + ending, 'tools/list').expect(200);
    for (const other of ['/mcp', `${path}/more`]) await postModern(origin + other, 'tools/list').expect(404);
  });

  if (host !== FASTIFY && !EXPRESS_HOSTS.includes(host)) return;
  test('two servers in one app share nothing', async () => {
    const [shop, admin] = [named('shop'), named('admin')];
    const site = await host.start({
      server: shop,
      before: (app) => mount(app, { server: admin, path: '/admin' }),
    });
    const adminUrl = new URL('/admin', site.url).href;
    for (const era of ERAS)
      expect([await nameAt(site.url, era), await nameAt(adminUrl, era)]).toEqual(['shop', 'admin']);

    const client = await site.connect({ era: LEGACY });
    await requestTo(adminUrl, 'delete', { 'mcp-session-id': client.sessionId }).expect(404);
    const { inbox } = await client.listen();
    await admin.notifyToolsChanged();
    await shop.notifyPromptsChanged();
    expect((await inbox.take()).method).toBe('notifications/prompts/list_changed');
    await admin.close({ drainMs: 0 });
  });
});

test('one server on several hosts has one lifespan, one set of sessions and one audience', async () => {
  let starts = 0;
  const server = new McpServer({
    name: 'shop',
    async *lifespan() {
      yield ++starts;
    },
  });
  const sites = await Promise.all(HTTP_HOSTS.map((host) => host.start({ server })));
  const clients = await Promise.all(sites.map((site) => site.connect()));
  const streams = await Promise.all(clients.map((client) => client.listen({ toolsListChanged: true })));
  await server.notifyToolsChanged();
  await Promise.all(streams.map(({ inbox }) => inbox.take('notifications/tools/list_changed')));

  const { sessionId } = await sites[0].connect({ era: LEGACY });
  await requestTo(sites[1].url, 'delete', { 'mcp-session-id': sessionId }).expect(204);
  expect(starts).toBe(1);
});
