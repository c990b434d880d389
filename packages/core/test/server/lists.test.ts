import { expect, test } from 'vitest';
import { DETAILS } from '../servers/library.js';
import { MODERN } from '@mcp-mount/test-support/messages';
import { describeEras } from '@mcp-mount/test-support/shared-client';

const SERVER = new URL('../servers/library.ts', import.meta.url);
const NO_INPUT = { type: 'object', properties: {} };
const CACHE = { ttlMs: 60_000, scope: 'public' };

const LISTS = [
  { method: 'tools/list', field: 'tools', size: 2 },
  { method: 'prompts/list', field: 'prompts', size: 2 },
  { method: 'resources/list', field: 'resources', size: 3 },
  { method: 'resources/templates/list', field: 'resourceTemplates', size: 8 },
];

async function pagesOf(client, method) {
  const pages = [await client.result(method)];
  while (pages.at(-1).nextCursor)
    pages.push(await client.result(method, { cursor: pages.at(-1).nextCursor }));
  return pages;
}

const hintsOf = ({ ttlMs, cacheScope }) => [ttlMs, cacheScope];
const hintsIn = (era, ...hints) => (era === MODERN ? hints : [undefined, undefined]);

describeEras(SERVER, ({ era }) => {
  test('tools are listed in order, with their options', async ({ client }) => {
    const list = { type: 'array', items: { type: 'string' } };
    const output =
      era === MODERN ? list : { type: 'object', properties: { result: list }, required: ['result'] };
    expect((await client.result('tools/list')).tools).toEqual([
      {
        name: 'detailed',
        ...DETAILS,
        annotations: { readOnlyHint: true },
        inputSchema: NO_INPUT,
        outputSchema: expect.objectContaining(output),
      },
      { name: 'bare', inputSchema: NO_INPUT },
    ]);
  });

  test('resources are listed, and then those that a template lists', async ({ client }) => {
    expect((await client.result('resources/list')).resources).toEqual([
      {
        uri: 'books://title/fixed',
        name: 'fixed',
        ...DETAILS,
        mimeType: 'text/x',
        annotations: { priority: 1 },
      },
      { uri: 'authors://uk/austen', name: 'Austen', mimeType: 'application/json' },
      { uri: 'authors://us/herbert', name: 'Herbert', mimeType: 'text/x', size: 3 },
    ]);
  });

  test('templates are listed, by default under their own text', async ({ client }) => {
    expect((await client.result('resources/templates/list')).resourceTemplates.slice(0, 2)).toEqual([
      {
        uriTemplate: 'authors://{country}/{name}',
        name: 'authors',
        ...DETAILS,
        mimeType: 'application/json',
      },
      { uriTemplate: 'books://search{?q,limit}', name: 'books://search{?q,limit}' },
    ]);
  });

  test('prompts are listed with their arguments', async ({ client }) => {
    const args = [
      { name: 'title', description: 'Which book.', required: true },
      { name: 'stars', required: false },
      { name: 'tone', required: false },
    ];
    expect((await client.result('prompts/list')).prompts).toEqual([
      { name: 'review', ...DETAILS, arguments: args },
      { name: 'bare', arguments: [] },
    ]);
  });

  test.for(LISTS)(
    'by default $method is one page, private and stale at once',
    async ({ method }, { client }) => {
      expect((await pagesOf(client, method)).map(hintsOf)).toEqual([hintsIn(era, 0, 'private')]);
    },
  );
});

describeEras(
  SERVER,
  ({ era }) => {
    test.for(LISTS)(
      '$method gives each entry once, in pages',
      async ({ method, field, size }, { client }) => {
        const pages = await pagesOf(client, method);
        expect(pages.map((page) => page[field].length)).toEqual(Array.from({ length: size }, () => 1));
        expect(new Set(pages.map((page) => page[field][0].name)).size).toBe(size);
        // A template's `list` gets the Context, so what it gives may vary by caller.
        const hints = hintsIn(era, CACHE.ttlMs, method === 'resources/list' ? 'private' : 'public');
        expect(pages.map(hintsOf)).toEqual(pages.map(() => hints));
      },
    );

    test('a list takes only its own cursors', async ({ client }) => {
      const { nextCursor } = await client.result('prompts/list');
      for (const cursor of [nextCursor, 'nonsense', '1', 1, {}]) {
        expect((await client.request('tools/list', { cursor })).error.code).toBe(-32602);
      }
    });

    test("a read has its resource's cache hints, and a call has none", async ({ client }) => {
      const read = (uri) => client.result('resources/read', { uri });
      expect(hintsOf(await read('books://title/fixed'))).toEqual(hintsIn(era, 5, 'public'));
      expect(hintsOf(await read('books://title/Emma'))).toEqual(hintsIn(era, 0, 'private'));
      expect(hintsOf(await client.call('bare'))).toEqual([undefined, undefined]);
    });
  },
  { serverOptions: { pageSize: 1, cache: CACHE } },
);
