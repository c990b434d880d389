import { describe, expect, test } from 'vitest';
import { BLOCKS } from '../servers/results.js';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { MODERN } from '@mcp-mount/test-support/messages';
import { REAL_TARGETS } from './real-clients.js';

// Clients check what they get, and one entry that they dislike fails the whole reply. No host changes that.
const TARGETS = REAL_TARGETS.filter(({ host, library }) => host === FASTIFY && library !== 'mcp-remote');
const server = (name) => new URL(`../servers/${name}.ts`, import.meta.url);

describe.each(TARGETS)('$library in $era', ({ connect, era }) => {
  test('accepts every published input schema', async () => {
    const { tools } = await (await connect(server('schemas'))).listTools();
    expect(tools.map(({ name }) => name)).toEqual(
      expect.arrayContaining(['union', 'recursive', 'boolean_fields']),
    );
  });

  test('accepts each result, and finds that it fits its output schema', async () => {
    const client = await connect(server('results'));
    const { tools } = await client.listTools();
    const results = {};
    for (const { name } of tools.filter((tool) => tool.outputSchema))
      results[name] = await client.callTool({ name });
    expect(results.object.structuredContent).toEqual({ n: 1 });
    expect(results.list.structuredContent).toEqual(era === MODERN ? [1, 2] : { result: [1, 2] });
    expect(results.refusing.isError).toBe(true);
    expect((await client.readResource({ uri: 'results://several' })).contents).toHaveLength(4);
    expect((await client.callTool({ name: 'blocks' })).content).toHaveLength(BLOCKS.length);
  });

  test('accepts resources, templates, prompts and completions', async () => {
    const client = await connect(server('library'));
    expect((await client.listResources()).resources).toHaveLength(3);
    expect((await client.listResourceTemplates()).resourceTemplates).toHaveLength(8);
    expect((await client.listPrompts()).prompts).toHaveLength(2);
    expect((await client.getPrompt({ name: 'review', arguments: { title: 'Dune' } })).messages).toHaveLength(
      1,
    );
    const ref = { type: 'ref/prompt', name: 'review' };
    expect(
      (await client.complete({ ref, argument: { name: 'title', value: 'E' } })).completion.values,
    ).toEqual(['Emma']);
  });
});
