import { McpServer, toolResult } from 'mcp-mount';
import { createTestClient } from 'mcp-mount/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { ERAS, textOf } from '@mcp-mount/test-support/messages';
import { answering } from './user.js';

const YES = { action: 'accept' };

function createServer(options) {
  const mcp = new McpServer({ name: 'Tracker', logger: recordingLogger(), ...options });
  const deleted = [];
  mcp.tool(
    'delete_card',
    {
      input: z.object({ id: z.int() }),
      deps: { title: ({ id }) => `Card ${id}` },
      confirm: async ({ id }, ctx) => id > 0 && `Delete ${ctx.deps.title}?`,
    },
    ({ id }) => (deleted.push(id), 'Deleted.'),
  );
  mcp.tool('tidy', {}, async (_args, ctx) => toolResult(await ctx.callTool('delete_card', { id: 2 })));
  return Object.assign(mcp, { deleted });
}

describe.each(
  ERAS.flatMap((era) => [
    [era, false],
    [era, true],
  ]),
)('confirm in %s, with replay: %s,', (protocolVersion, replay) => {
  async function run(name, args, action) {
    const [mcp, asked] = [createServer({ replay }), []];
    const onElicit = action && ((question) => (asked.push(question), { action }));
    const client = await createTestClient(mcp, { protocolVersion, onElicit });
    onTestFinished(() => client.close());
    const result = await client.callTool(name, args);
    return { text: textOf(result), isError: result.isError, asked, deleted: mcp.deleted };
  }

  test('is a form with no fields, and the handler runs after accept', async () => {
    const { asked, deleted } = await run('delete_card', { id: 1 }, 'accept');
    expect(deleted).toEqual([1]);
    expect(asked).toEqual([
      { mode: 'form', message: 'Delete Card 1?', requestedSchema: { type: 'object', properties: {} } },
    ]);
  });

  test.each(['decline', 'cancel'])('stops the handler after %s, in a nested call too', async (action) => {
    const refused = { isError: true, text: expect.stringContaining('did not confirm'), deleted: [] };
    expect(await run('delete_card', { id: 1 }, action)).toMatchObject(refused);
    expect(await run('tidy', {}, action)).toMatchObject(refused);
  });

  test('asks nothing for invalid arguments, or if it gives no question', async () => {
    expect(await run('delete_card', { id: 'all' }, 'accept')).toMatchObject({ asked: [], deleted: [] });
    expect(await run('delete_card', { id: 0 }, 'decline')).toMatchObject({ asked: [], deleted: [0] });
  });

  test('tells a client that cannot be asked why', async () => {
    const text = expect.stringMatching(/needs a confirmation.*elicitation capability/);
    expect(await run('delete_card', { id: 1 })).toMatchObject({ isError: true, text, deleted: [] });
  });
});

test.each([false, true])('an answer without a state never confirms, with replay: %s', async (replay) => {
  const server = createServer({ replay });
  const client = await (await FASTIFY.start({ server })).connect();
  const params = { name: 'delete_card', arguments: { id: 1 } };
  const { inputResponses } = answering(await client.result('tools/call', params), () => YES);
  const again = await client.result('tools/call', { ...params, inputResponses });
  expect([again.resultType, server.deleted]).toEqual(['input_required', []]);
});

test('a task is made only after the confirmation, and its run does not ask again', async () => {
  const server = createServer().tool('purge', { task: 'required', confirm: () => 'Purge?' }, () => 'Purged.');
  const capabilities = { elicitation: {}, extensions: { 'io.modelcontextprotocol/tasks': {} } };
  const client = await (await FASTIFY.start({ server })).connect({ capabilities });
  const answer = async (action) =>
    client.result('tools/call', {
      name: 'purge',
      ...answering(await client.call('purge'), () => ({ action })),
    });
  expect(await answer('decline')).toMatchObject({ resultType: 'complete', isError: true });
  const { taskId } = await answer('accept');
  await expect.poll(async () => (await client.result('tasks/get', { taskId })).status).toBe('completed');
});

test('a confirm that is no function, or gives no string, runs nothing', async () => {
  expect(() => createServer().tool('a', { confirm: true }, () => '')).toThrow('confirm must be a function');
  const client = await createTestClient(createServer().tool('a', { confirm: () => true }, () => 'ran'));
  onTestFinished(() => client.close());
  expect(textOf(await client.callTool('a'))).toContain('confirm must give the question as a string');
});
