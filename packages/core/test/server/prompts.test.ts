import { expect, test } from 'vitest';
import { describeEras } from '@mcp-mount/test-support/shared-client';

const REVIEW = { type: 'ref/prompt', name: 'review' };
const AUTHORS = { type: 'ref/resource', uri: 'authors://{country}/{name}' };

describeEras(new URL('../servers/library.ts', import.meta.url), () => {
  test.for([
    [{ title: '1984' }, { title: '1984', tone: 'kind' }],
    [
      { title: 'Dune', stars: '5', tone: 'harsh' },
      { title: 'Dune', stars: 5, tone: 'harsh' },
    ],
    [
      { title: '', stars: '', tone: '' },
      { title: '', tone: 'kind' },
    ],
  ])('a prompt reads %j', async ([sent, read], { client }) => {
    const { description, messages } = await client.result('prompts/get', { name: 'review', arguments: sent });
    expect([description, JSON.parse(messages[0].content.text)]).toEqual(['Description', read]);
  });

  test.for([
    [undefined, 'title: expected string'],
    [{ title: 'Dune', stars: 'five' }, 'stars: expected number'],
  ])('a prompt refuses %j', async ([sent, problem], { client }) => {
    const { error } = await client.request('prompts/get', { name: 'review', arguments: sent });
    expect(error).toEqual({ code: -32602, message: expect.stringContaining(problem) });
  });

  test.for([
    [REVIEW, 'title', 'D', ['Dune', 'Dracula']],
    [REVIEW, 'title', '', ['Dune', 'Dracula', 'Emma']],
    [REVIEW, 'tone', '', []],
    [REVIEW, 'constructor', '', []],
    [AUTHORS, 'name', 'au', ['uk/au/asked']],
    [AUTHORS, 'country', '', []],
  ])('completion in %j of %s from %j', async ([ref, name, value, values], { client }) => {
    const params = { ref, argument: { name, value }, context: { arguments: { country: 'uk' } } };
    const { completion } = await client.result('completion/complete', params, { id: 'asked' });
    expect(completion).toEqual({ values, total: values.length, hasMore: false });
  });

  test('completion gives at most 100 values', async ({ client }) => {
    const params = { ref: REVIEW, argument: { name: 'stars', value: '' } };
    const { values, ...counts } = (await client.result('completion/complete', params)).completion;
    expect([values.length, counts]).toEqual([100, { total: 150, hasMore: true }]);
  });

  test.for([
    { ref: { type: 'ref/prompt', name: 'missing' } },
    { ref: { type: 'ref/resource', uri: 'missing://{a}' } },
    { ref: { type: 'ref/tool', name: 'bare' } },
    { ref: undefined },
    { argument: { name: 'title' } },
    { context: { arguments: { stars: 5 } } },
  ])('completion refuses %j', async (fault, { client }) => {
    const params = { ref: REVIEW, argument: { name: 'title', value: '' }, ...fault };
    expect((await client.request('completion/complete', params)).error.code).toBe(-32602);
  });
});
