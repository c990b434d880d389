import { expect, test } from 'vitest';
import { MODERN, textOf } from '@mcp-mount/test-support/messages';
import { describeTargets } from '@mcp-mount/test-support/shared-client';
import { REAL_TARGETS } from './real-clients.js';

const GENRES = 'catalog://genres';

const call = async (client, name, args, options) =>
  textOf(await client.callTool({ name, arguments: args }, options));
const toolNames = async (client) => (await client.listTools()).tools.map(({ name }) => name);

function defineTests({ era, library }) {
  test('the client speaks the era that it was asked to', async ({ client }) => {
    expect(await call(client, 'era')).toBe(era);
  });

  test('the client searches and reads', async ({ client }) => {
    const found = await call(client, 'search_books', { query: 'dune' });
    expect(found).toMatch(/^\[request [^\]]+\] Found 3 books matching 'dune'\.$/);
    expect(await call(client, 'describe_catalog')).toBe(
      'The catalog is organised into: fiction, non-fiction, poetry',
    );
    const { contents } = await client.readResource({ uri: GENRES });
    expect(contents).toEqual([{ uri: GENRES, mimeType: 'text/plain', text: 'fiction, non-fiction, poetry' }]);
  });

  test('the client gains a tool', async ({ client }) => {
    expect(await toolNames(client)).not.toContain('recommend_book');
    expect(await call(client, 'recommend_book', { genre: 'poetry' })).toBe('Unknown tool: recommend_book');
    await call(client, 'enable_recommendations');
    expect(await toolNames(client)).toContain('recommend_book');
    expect(await call(client, 'recommend_book', { genre: 'poetry' })).toBe("In poetry, try 'Dune'.");
  });

  if (library === '@ai-sdk/mcp') {
    test('a model can use the tools', async ({ client }) => {
      const { search_books: search } = await client.tools();
      const result = await search.execute({ query: 'dune' }, { toolCallId: '1', messages: [] });
      expect(textOf(result)).toContain("Found 3 books matching 'dune'.");
    });
    // It has no way to take progress or notifications.
    return;
  }

  test('the client gets progress while the call runs', async ({ client }) => {
    const reports = [];
    const counted = call(client, 'count_stock', {}, { onprogress: (report) => reports.push(report) });
    await expect.poll(() => reports).toEqual([{ progress: 1, total: 2, message: 'Counting' }]);
    await call(client, 'open_gate', { key: 'counted' });
    expect(await counted).toBe('Counted.');
  });

  test('the client hears of an update', async ({ client }) => {
    const heard = [];
    client.fallbackNotificationHandler = async ({ params }) => void heard.push(params?.uri);
    if (era === MODERN && client.listen) await client.listen({ resourceSubscriptions: [GENRES] });
    else await client.subscribeResource({ uri: GENRES });
    // Legacy clients open their stream in the background, and do not say when it is ready.
    await expect.poll(() => call(client, 'announce').then(() => heard)).toContain(GENRES);
  });

  // Here the bridge posts notifications/cancelled and stays connected, but without a session an id names no call.
  if (library === 'mcp-remote' && era === MODERN) return;

  test('the client cancels a call', async ({ client }) => {
    const controller = new AbortController();
    const cancelled = call(client, 'until_aborted', {}, { signal: controller.signal });
    await call(client, 'await_gate', { key: 'started' });
    controller.abort('No longer needed.');
    await expect(cancelled).rejects.toThrow('No longer needed.');
    expect(await call(client, 'await_gate', { key: 'aborted' })).toBe('The client cancelled the request.');
  });
}

describeTargets(new URL('../servers/busy-bookshop.ts', import.meta.url), defineTests, {
  targets: REAL_TARGETS,
});
