import { expect, test } from 'vitest';
import { describeEras } from '@mcp-mount/test-support/shared-client';

describeEras(new URL('../servers/library.ts', import.meta.url), () => {
  test.for([
    ['books://search', {}],
    ['books://search?q=dune', { q: 'dune' }],
    ['books://search?limit=5', { limit: '5' }],
    ['books://search?q=a%26b&limit=5', { q: 'a&b', limit: '5' }],
    ['books://search?limit=5&unknown=1&q=', { q: '', limit: '5' }],
    ['books://title/The%20Hobbit', { title: 'The Hobbit' }],
    ['books://title/C++', { title: 'C++' }],
    ['books://title/Wait...', { title: 'Wait...' }],
    ['books://title/100%2525', { title: '100%25' }],
    ['books://title/三体', { title: '三体' }],
    ['books://title/fixed', 'fixed'],
    ['d://x/1-2-3.json', { a: '1', b: '2', c: '3' }],
    ['files:///docs/a%20b.md', { path: 'docs/a b.md' }],
    ['shelves://top/a/b', { names: ['a', 'b'] }],
    ['shelves://top', { names: [] }],
    ['raw://..%2Fx/y', { path: '../x', other: 'y' }],
  ])('%s is read with %j', async ([uri, variables], { client }) => {
    const [block] = (await client.result('resources/read', { uri })).contents;
    expect([block.uri, JSON.parse(block.text)]).toEqual([uri, variables]);
  });

  test.for([
    'books://title/..%2Fx',
    'books://title/%2e%2e',
    'books://title/..%5Cx',
    'books://title/%2Fetc%2Fpasswd',
    'books://title/C:%5Cx',
    'books://title/a%00b',
    'books://title/%E0%A4%A',
    'books://title/a/b',
    'books://title/',
    'books://search?q=../x',
    'books://searching',
    'files:///a/../../b',
    'files:////etc/passwd',
    'shelves://top/a/..',
    'raw://x/..',
    '',
  ])('%j is not found', async (uri, { client }) => {
    expect((await client.request('resources/read', { uri })).error.message).toBe(
      `Resource not found: ${uri}`,
    );
  });

  test('a URI that would make an expression backtrack is not found', async ({ client }) => {
    const { error } = await client.request('resources/read', { uri: `d://x/${'a-'.repeat(4000)}` });
    expect(error.message).toMatch(/^Resource not found/);
  });

  test('a URI past the limit is refused', async ({ client }) => {
    const { error } = await client.request('resources/read', { uri: `books://title/${'a'.repeat(8192)}` });
    expect(error).toEqual({ code: -32602, message: expect.stringContaining('8192') });
  });
});
