import { describe, expect, test } from 'vitest';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { OFFICIAL_ERA_TARGETS } from '@mcp-mount/test-support/official-client';
import { converse } from './user.js';

const SERVER = new URL('dependencies-server.ts', import.meta.url);
const args = { title: ' Dune ' };

describe.each(OFFICIAL_ERA_TARGETS)('dependencies on $name', ({ connect }) => {
  let client;
  beforeSuite(async () => (client = await connect(SERVER)));

  test('one that others need runs once per round, on the validated arguments', async () => {
    const { text, trace } = await converse(client, 'diamond', { args });
    expect(JSON.parse(text)).toEqual({
      price: 'price of 1 Dune',
      stock: 'stock of 1 Dune',
      book: '1 Dune',
      word: 'a',
    });
    expect(trace).toEqual(['1 Dune', '1 Dune']);
  });

  test('are in no schema', async () => {
    const { tools } = await client.listTools();
    const diamond = tools.find(({ name }) => name === 'diamond');
    expect(Object.keys(diamond.inputSchema.properties)).toEqual(['title', 'copies']);
    expect(JSON.stringify(diamond)).not.toMatch(/price|stock|deps/);
  });

  test('cannot be supplied by the client', async () => {
    const { text } = await converse(client, 'open', { args: { role: 'admin', deps: { role: 'admin' } } });
    expect(text).toBe('{"role":"reader"}');
  });

  test.each([
    ['invalid arguments', 'diamond', { title: 7 }, /Invalid arguments/],
    ['missing scopes', 'scoped', args, /scope/i],
    ['a hidden tool', 'hidden', args, /Unknown tool/],
  ])('do not run for %s', async (_case, name, given, refusal) => {
    const { text, error, trace } = await converse(client, name, { args: given });
    expect(text ?? error.message).toMatch(refusal);
    expect(trace).toEqual([]);
  });

  test('siblings ask in one round however long each takes, and the handler waits for all', async () => {
    expect(await converse(client, 'siblings')).toMatchObject({
      text: '{"quick":"a","slow":"b","afterQuick":"ca"}',
      asked: ['A', 'B', 'Ca'],
      trace: ['round', 'round', 'round', 'handler'],
    });
  });

  test('what a resolver makes of the end of its round reaches nobody', async () => {
    expect(await converse(client, 'swallows')).toMatchObject({ text: 'a', trace: ['a'] });
    expect(await converse(client, 'rethrows')).toMatchObject({ text: '{"next":"b"}', trace: [true] });
  });

  test('a ToolError stops the call', async () => {
    expect(await converse(client, 'stops')).toMatchObject({ text: 'Sold out.', asked: [], trace: [] });
  });

  test('any other throw is masked', async () => {
    expect((await converse(client, 'crashes')).text).toMatch(/^Internal error \(reference/);
  });

  test.each([
    ['cycle', /cycle: hen -> egg -> hen\./],
    ['cycleFromBothEnds', /cycle: hen -> egg -> hen\./],
    ['cycleOfOne', /cycle: self -> self\./],
    ['cycleInHandler', /cycle: ping -> pong -> ping\./],
    ['cycleOfReads', /cycle: other -> other -> other\./],
    ['notAResolver', /takes the resolver itself/],
  ])('the mistake %s is named in the reply', async (name, message) => {
    expect((await converse(client, name)).text).toMatch(message);
  });

  test("resolvers that share the handler's Context run once too", async () => {
    expect(await converse(client, 'diamondInHandler')).toMatchObject({
      text: 'base,base,base',
      trace: ['base'],
    });
  });

  test("ctx.resolve gives a resolver the prompt's arguments, or the template's variables", async () => {
    const { messages } = await client.getPrompt({ name: 'review', arguments: args });
    const { contents } = await client.readResource({ uri: 'books://Emma' });
    expect([messages[0].content.text, contents[0].text]).toEqual(['Dune', 'Emma']);
    await client.callTool({ name: 'trace' });
  });

  test('a template read through ctx.readResource runs a resolver, and its step, for its own arguments', async () => {
    const { trace, ...outcome } = await converse(client, 'shares', { args });
    expect(outcome).toMatchObject({ text: 'Dune,["joined","a"],["joined","a"]', asked: ['A', 'A', 'A'] });
    expect(trace.filter((event) => event === 'joined')).toHaveLength(3);
  });

  test('a template whose variable contradicts an argument gets a run of its own', async () => {
    expect(await converse(client, 'reads', { args })).toMatchObject({
      text: 'Emma,Ulysses,Emma,reader',
      trace: ['Dune', 'reader', 'Emma', 'Ulysses'],
    });
  });
});
