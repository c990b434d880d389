import { expect, test } from 'vitest';
import { textOf } from '@mcp-mount/test-support/messages';
import { describeAllTargets } from '@mcp-mount/test-support/shared-client';

const BOOKSHOP = new URL('../packages/core/test/servers/bookshop.ts', import.meta.url);

describeAllTargets(BOOKSHOP, () => {
  test('answers with the id of the request', async ({ client }) => {
    const result = await client.call('search_books', { query: 'dune' }, { id: 3 });
    expect(textOf(result)).toBe("[request 3] Found 3 books matching 'dune'.");
  });

  test('publishes no trace of the Context', async ({ client }) => {
    const { tools } = await client.result('tools/list');
    const properties = Object.fromEntries(tools.map((tool) => [tool.name, tool.inputSchema.properties]));
    expect(properties.search_books).toEqual({ query: { type: 'string' } });
    expect(properties.describe_catalog).toEqual({});
  });

  test('gains a tool at run time, and says so', async ({ client }) => {
    const { inbox } = await client.listen({ toolsListChanged: true });
    const before = await client.call('recommend_book', { genre: 'fiction' });
    expect([before.isError, textOf(before)]).toEqual([true, 'Unknown tool: recommend_book']);

    await client.call('enable_recommendations');
    await inbox.take('notifications/tools/list_changed');
    expect(textOf(await client.call('recommend_book', { genre: 'fiction' }))).toBe("In fiction, try 'Dune'.");
    const { tools } = await client.result('tools/list');
    expect(tools.map((tool) => tool.name)).toContain('recommend_book');
  });
});
