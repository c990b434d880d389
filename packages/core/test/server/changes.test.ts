import { expect, test } from 'vitest';
import { textOf } from '@mcp-mount/test-support/messages';
import { describeEras } from '@mcp-mount/test-support/shared-client';

const KINDS = [
  { kind: 'Tool', name: 'new', list: 'tools/list', use: ['tools/call', { name: 'new' }] },
  { kind: 'Prompt', name: 'new', list: 'prompts/list', use: ['prompts/get', { name: 'new' }] },
  { kind: 'Resource', name: 'a://b', list: 'resources/list', use: ['resources/read', { uri: 'a://b' }] },
  {
    kind: 'Resource',
    name: 'a://{b}',
    list: 'resources/templates/list',
    use: ['resources/read', { uri: 'a://c' }],
  },
];

const change = async (client, method, name, text) =>
  textOf(await client.call('change', { method, name, text }));

describeEras(new URL('../servers/changing.ts', import.meta.url), () => {
  test.for(KINDS)(
    'add$kind and remove$kind change $list at once',
    async ({ kind, name, list, use }, { client }) => {
      const editions = async (...request) =>
        JSON.stringify(await client.request(...request)).match(/\w+ edition/g);
      const seen = async () => [await editions(list), await editions(...use)];

      expect(await seen()).toEqual([null, null]);
      for (const text of ['first edition', 'second edition']) {
        await change(client, `add${kind}`, name, text);
        expect(await seen()).toEqual([[text], expect.arrayContaining([text])]);
      }
      expect(await change(client, `remove${kind}`, name)).toBe('true');
      expect(await seen()).toEqual([null, null]);
      expect(await change(client, `remove${kind}`, name)).toBe('false');
    },
  );

  test('enableTool and disableTool switch a tool and announce it, whereas add and remove announce nothing', async ({
    client,
  }) => {
    const { inbox } = await client.listen({ toolsListChanged: true, promptsListChanged: true });
    async function state() {
      const { tools } = await client.result('tools/list');
      return [tools.map(({ name }) => name), textOf(await client.call('off'))];
    }
    const off = [['change'], 'Unknown tool: off'];
    expect(await state()).toEqual(off);
    for (const method of ['addPrompt', 'removePrompt']) await change(client, method, 'quiet', '');

    await change(client, 'enableTool', 'off');
    expect((await inbox.take()).method).toBe('notifications/tools/list_changed');
    expect(await state()).toEqual([['off', 'change'], 'ran']);

    await change(client, 'disableTool', 'off');
    expect((await inbox.take()).method).toBe('notifications/tools/list_changed');
    expect(await state()).toEqual(off);
  });
});
