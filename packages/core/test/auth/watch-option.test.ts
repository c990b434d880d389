import { setImmediate as nextTurn } from 'node:timers/promises';
import { McpError, McpServer } from 'mcp-mount';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { as, createServer, guarded, SETUPS } from '@mcp-mount/test-support/callers';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { MODERN } from '@mcp-mount/test-support/messages';
import { heard, testClient } from '@mcp-mount/test-support/tenants';

const ADA = 'inbox://ada';
const END = 'issue://end';
const isOwner = ({ user }, ctx) => user === ctx.auth?.subject;
const withInbox = (server, options) => server.resource('inbox://{user}', options, () => 'Mail.');

describe.each(SETUPS)("a template's watch on $name", ({ host, era }) => {
  async function serve(server, mount = guarded()) {
    const site = await host.start({ server, ...mount });
    const listen = async (subject, uris) =>
      (await site.connect({ era, headers: as({ subject }) })).listen({ resourceSubscriptions: uris });
    return {
      listen: (subject) => listen(subject, [ADA, END]),
      async expectRefusal(subject) {
        if (era === MODERN)
          expect((await listen(subject, [ADA])).acknowledged.resourceSubscriptions).toEqual([]);
        else await expect(listen(subject, [ADA])).rejects.toThrow('Resource not found');
      },
      async change(stream) {
        for (const uri of [ADA, END]) await server.notifyResourceUpdated(uri);
        return heard(stream);
      },
    };
  }

  test.for([
    ['at once', isOwner],
    ['later', (variables, ctx) => nextTurn(isOwner(variables, ctx))],
  ])('that answers %s admits only those whom it allows', async ([, watch]) => {
    const site = await serve(withInbox(createServer(), { watch }));
    await site.expectRefusal('bob');
    expect(await site.change(await site.listen('ada'))).toEqual([ADA]);
  });

  test.for([
    ['throws', () => Promise.reject(new McpError(4003, 'Staff only.'))],
    ['answers by itself', () => ({ contents: [] })],
  ])("comes after an included server's middleware, which %s for others", async ([, refuse]) => {
    const seen = [];
    const child = new McpServer({ name: 'Mail' }).use((ctx, next) => {
      seen.push(ctx.requestContext.method);
      return ctx.auth.subject === 'ada' ? next() : refuse();
    });
    const site = await serve(createServer().include(withInbox(child, { watch: true })));
    await site.expectRefusal('bob');
    expect(await site.change(await site.listen('ada'))).toEqual([ADA]);
    expect(seen).toEqual(['resources/subscribe', 'resources/subscribe']);
  });

  test('is needed on a mount with auth, and the log says so once', async () => {
    const logger = recordingLogger();
    const site = await serve(withInbox(createServer({ logger }), {}));
    for (const subject of ['ada', 'bob']) await site.expectRefusal(subject);
    expect(logger.lines.filter(({ level }) => level === 'warn')).toMatchObject([
      { message: expect.stringContaining('Resource "inbox://{user}" has no "watch" option') },
    ]);
  });

  test('is not needed on a mount without auth', async () => {
    const site = await serve(withInbox(createServer(), {}), {});
    expect(await site.change(await site.listen('bob'))).toEqual([ADA]);
  });

  test('is asked again at each notice, with the headers and the lifespan of its own server', async () => {
    const members = new Set(['bob']);
    const child = new McpServer({
      name: 'Mail',
      *lifespan() {
        yield members;
      },
    });
    const watch = (_variables, { auth, headers, requestContext }) =>
      headers.has('authorization') && requestContext.lifespanContext.has(auth.subject);
    const site = await serve(createServer().include(withInbox(child, { watch })));
    const stream = await site.listen('bob');
    expect(await site.change(stream)).toEqual([ADA]);
    members.clear();
    expect(await site.change(stream)).toEqual([]);
  });

  test.for([{}, { watch: isOwner }])(
    'holds for a subscription that is older than the template: %o',
    async (options) => {
      const server = createServer({ logger: recordingLogger() });
      const site = await serve(server);
      const stream = await site.listen('bob');
      withInbox(server, options);
      expect(await site.change(stream)).toEqual([]);
    },
  );
});

test.for([
  ['allows its caller', isOwner, [ADA, END]],
  ['is missing', undefined, [END]],
  ['gives an empty list of rows', () => [], [END]],
  ['throws', () => JSON.parse(''), [END]],
  ['rejects', () => Promise.reject(new Error('Down.')), [END]],
  ['never answers', () => new Promise(() => {}), [END]],
])('where watch %s, a test client with auth hears the right notices', async ([, watch, uris]) => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  const server = withInbox(createServer({ logger: recordingLogger() }), { watch });
  const client = await testClient(server, { auth: { subject: 'ada' } });
  for (const uri of [ADA, END]) await server.notifyResourceUpdated(uri);
  await vi.advanceTimersByTimeAsync(10_000);
  expect(client.notifications.map(({ params }) => params.uri)).toEqual(uris);
});

test.for([
  ['inbox://{user}', 'yes'],
  ['inbox://all', true],
])('the resource %s is refused with watch: %s', ([uri, watch]) => {
  expect(() => createServer().resource(uri, { watch }, () => '')).toThrow('watch must be true or a function');
});
