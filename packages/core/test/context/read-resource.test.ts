import { expect, test } from 'vitest';
import { jsonOf, textOf } from '@mcp-mount/test-support/messages';
import { describeEras } from '@mcp-mount/test-support/shared-client';

describeEras(new URL('../servers/context.ts', import.meta.url), () => {
  test.for([
    ['catalog://genres', 'fiction, non-fiction, poetry', 'text/plain'],
    ['catalog://cover', { bytes: [1, 2, 3] }, 'image/png'],
    ['catalog://stock/The%20Hobbit', '{"title":"The Hobbit","copies":2}', 'application/json'],
  ])('readResource gives what a client gets for %s', async ([uri, content, mimeType], { client }) => {
    expect(jsonOf(await client.call('read', { uri }))).toEqual([{ uri, content, mimeType }]);
    const body = content.bytes ? { blob: Buffer.from(content.bytes).toString('base64') } : { text: content };
    expect((await client.result('resources/read', { uri })).contents).toEqual([{ uri, mimeType, ...body }]);
  });

  test('readResource gives every block', async ({ client }) => {
    expect(jsonOf(await client.call('read', { uri: 'catalog://both' }))).toEqual([
      { uri: 'catalog://both', content: 'one', mimeType: 'text/plain' },
      { uri: 'a://b', content: 'two', mimeType: 'text/plain' },
    ]);
  });

  test("a resource that is read by a tool sees the tool's request", async ({ client }) => {
    const [block] = jsonOf(await client.call('read', { uri: 'context://report' }, { id: 'outer' }));
    expect(JSON.parse(block.content)).toMatchObject({ requestId: 'outer', method: 'tools/call' });
  });

  test.for(['catalog://missing', 'catalog://stock/..%2Fx'])('%s is not found', async (uri, { client }) => {
    await expect(client.call('read', { uri })).rejects.toThrow(`Resource not found: ${uri}`);
  });

  test('a resource that reads itself is stopped', async ({ client }) => {
    const result = await client.call('read', { uri: 'catalog://loop' });
    expect([result.isError, textOf(result)]).toEqual([true, expect.stringContaining('Break the loop')]);
  });
});
