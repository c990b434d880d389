import { defineTool, McpServer } from 'mcp-mount';
import { redisBackend } from 'mcp-mount/redis';
import { expect, test } from 'vitest';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { textOf } from '@mcp-mount/test-support/messages';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { clientOf, deferred, testClient } from '@mcp-mount/test-support/tenants';

const serverOf = (name, options) => new McpServer({ name, logger: recordingLogger(), ...options });
const names = async (client) => (await client.listTools()).tools.map(({ name }) => name);
const told = ({ notifications }) => notifications.splice(0).map(({ method }) => method.split('/')[1]);

function withLifespan(name, events, ready) {
  async function* lifespan() {
    await ready;
    events.push(`start ${name}`);
    yield name;
    events.push(`end ${name}`);
  }
  return serverOf(name, { lifespan }).tool(name, {}, (_args, ctx) => ctx.requestContext.lifespanContext);
}

test("a child's items are served as they change, and its notices reach the parent's subscribers", async () => {
  const child = serverOf('child').tool('a', {}, () => 'a');
  const client = await testClient(serverOf('parent').include(child, { prefix: 'c' }));
  child.addTool(defineTool('b', {}, () => 'b')).removeTool('a');
  expect(await names(client)).toEqual(['c_b']);
  await child.disableTool('b');
  await child.notifyPromptsChanged();
  expect([await names(client), told(client)]).toEqual([[], ['tools', 'prompts']]);
});

test('a clash throws, whichever comes last, and changes nothing', async () => {
  const make = (name, tool) =>
    serverOf(name)
      .tool(tool, {}, () => name)
      .resource(`${name}://a`, {}, () => '');
  const [parent, child] = [make('parent', 'c_a'), make('child', 'b')];
  expect(() => parent.include(make('other', 'a'), { prefix: 'c' })).toThrow('clashes with "c_a"');
  expect(() => parent.include(make('parent', 'x'), { prefix: 'p' })).toThrow('clashes with "parent://a"');
  parent.include(child, { prefix: 'c' });
  expect(() => child.tool('a', {}, () => '')).toThrow('clashes with "c_a", which "parent" already serves');
  expect(() => parent.addTool(defineTool('c_b', {}, () => ''))).toThrow('clashes with "c_b"');
  expect(() => parent.include(serverOf('x'), { prefix: 'a b' })).toThrow('in the prefix');
  expect(await names(await testClient(parent))).toEqual(['c_a', 'c_b']);
});

test('a cycle throws', () => {
  const [a, b, c] = ['a', 'b', 'c'].map((name) => serverOf(name));
  a.include(b.include(c));
  expect(() => a.include(a)).toThrow('would form a cycle');
  expect(() => c.include(a)).toThrow('Including "a" in "c" would form a cycle');
});

test("a child's lifespan runs once, within those of the servers that include it", async () => {
  const events = [];
  const child = withLifespan('child', events);
  const parents = ['a', 'b'].map((name) => withLifespan(name, events).include(child));
  for (const parent of parents) await parent.start();
  for (const parent of parents) await parent.close();
  expect(events).toEqual(['start a', 'start child', 'start b', 'end a', 'end child', 'end b']);
});

test("a child whose lifespan fails fails the start, and the parent's ends", async () => {
  const [events, ready] = [[], deferred()];
  const starting = withLifespan('parent', events)
    .include(withLifespan('child', events, ready))
    .start();
  await expect.poll(() => events).toEqual(['start parent']);
  ready.reject(new Error('No database.'));
  await expect(starting).rejects.toThrow('No database.');
  expect(events).toEqual(['start parent', 'end parent']);
});

test('a child that is included while the parent runs is called once its lifespan has yielded', async () => {
  const [parent, ready] = [serverOf('parent'), deferred()];
  const client = await testClient(parent);
  parent.include(withLifespan('child', [], ready));
  const call = client.callTool('child');
  await names(client);
  ready.resolve();
  expect(textOf(await call)).toBe('child');
});

test("a child's own options apply to its tools", async () => {
  const child = serverOf('child', { timeoutMs: 5 }).tool('stall', {}, deferred);
  const client = await testClient(serverOf('parent').include(child));
  expect(textOf(await client.callTool('stall'))).toContain('timed out after 5 ms');
});

test.skipIf(!programPath('redis-server'))(
  "a child's switches and reloads use the parent's backend",
  async () => {
    const { url } = await startRedis();
    let edition = 1;
    async function startReplica() {
      const child = serverOf('child').tool('a', {}, () => '');
      child.source('custom', { key: (auth) => auth.tenant }, () => [defineTool(`v${edition}`, {}, () => '')]);
      const parent = serverOf('parent', { backend: redisBackend({ url }) }).include(child, { prefix: 'c' });
      return { child, client: await clientOf(parent, 'acme') };
    }
    const [one, other] = [await startReplica(), await startReplica()];
    expect(await names(other.client)).toEqual(['c_a', 'c_v1']);
    edition = 2;
    await one.child.disableTool('a');
    await one.child.reloadSource('custom', 'acme');
    expect([await names(other.client), await names((await startReplica()).client)]).toEqual([
      ['c_v2'],
      ['c_v2'],
    ]);
    await expect.poll(() => other.client.notifications).toHaveLength(4);
  },
);
