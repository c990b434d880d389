import { McpServer } from 'mcp-mount';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { textOf } from '@mcp-mount/test-support/messages';

async function connect(addItems, clientOptions) {
  const server = new McpServer({ name: 'Limits', logger: recordingLogger() });
  addItems(server);
  return (await FASTIFY.start({ server })).connect(clientOptions);
}

test('a request id has up to 1,024 characters, or is an integer below 2^53', async () => {
  const client = await connect(() => {});
  const codes = [];
  for (const id of ['x'.repeat(1024), 'x'.repeat(1025), 2 ** 53 - 1, 2 ** 53])
    codes.push((await client.request('tools/list', {}, { id })).error?.code);
  expect(codes).toEqual([undefined, -32600, undefined, -32600]);
});

test('a progress token of more than 1,024 characters gets no progress', async () => {
  const client = await connect((mcp) => mcp.tool('work', {}, (_args, ctx) => ctx.reportProgress(1)));
  async function countMessages(length) {
    const { inbox } = client.send('tools/call', {
      name: 'work',
      _meta: { progressToken: 'x'.repeat(length) },
    });
    await inbox.closed();
    return inbox.messages.length;
  }
  expect([await countMessages(1024), await countMessages(1025)]).toEqual([2, 1]);
});

test('a batch of 100 messages is served', async () => {
  const client = await connect(() => {}, { era: '2025-03-26' });
  const pings = Array.from({ length: 100 }, (_, id) => ({ jsonrpc: '2.0', id, method: 'ping' }));
  expect((await client.sendRaw(pings)).body.filter(({ result }) => result)).toHaveLength(100);
});

test('a batch of 101 gets 400', async () => {
  const client = await connect(() => {}, { era: '2025-03-26' });
  const pings = Array.from({ length: 101 }, (_, id) => ({ jsonrpc: '2.0', id, method: 'ping' }));
  expect(await client.sendRaw(pings)).toMatchObject({ status: 400, body: { error: { code: -32600 } } });
});

test('a completion has more only past 100 values', async () => {
  const complete = { count: (typed) => Array.from({ length: Number(typed) }, (_, n) => String(n)) };
  const input = z.object({ count: z.string() });
  const client = await connect((mcp) => mcp.prompt('pick', { input, complete }, () => ''));
  async function completionOf(value) {
    const params = { ref: { type: 'ref/prompt', name: 'pick' }, argument: { name: 'count', value } };
    const { values, hasMore } = (await client.result('completion/complete', params)).completion;
    return [values.length, hasMore];
  }
  expect(await completionOf('100')).toEqual([100, false]);
  expect(await completionOf('101')).toEqual([100, true]);
});

test("a tool's name has up to 128 characters", () => {
  const mcp = new McpServer({ name: 'Limits', logger: recordingLogger() }).tool(
    'x'.repeat(128),
    {},
    () => {},
  );
  expect(() => mcp.tool('x'.repeat(129), {}, () => {})).toThrow('at most 128');
});

test('resources read each other up to 32 levels deep', async () => {
  const client = await connect((mcp) =>
    mcp.resource('level://{n}', {}, async ({ n }, ctx) => {
      if (n !== '0') await ctx.readResource(`level://${n - 1}`);
      return 'read';
    }),
  );
  expect((await client.result('resources/read', { uri: 'level://32' })).contents[0].text).toBe('read');
  await expect(client.result('resources/read', { uri: 'level://33' })).rejects.toThrow('32 levels');
});

test('a page holds 200 prompts', async () => {
  const client = await connect((mcp) => {
    for (let n = 0; n < 201; n++) mcp.prompt(`prompt_${n}`, {}, () => 'Hello.');
  });
  const { prompts, nextCursor: cursor } = await client.result('prompts/list');
  expect([prompts.length, (await client.result('prompts/list', { cursor })).prompts.length]).toEqual([
    200, 1,
  ]);
});

test('a call has up to 32 rounds of questions', async () => {
  const client = await connect((mcp) =>
    mcp.tool('ask', { input: z.object({ count: z.number() }) }, async ({ count }, ctx) => {
      for (let n = 0; n < count; n++) await ctx.elicit(`Question ${n}?`, z.object({}), { key: `q${n}` });
      return 'answered';
    }),
  );
  async function answerAll(count) {
    const params = { name: 'ask', arguments: { count } };
    let result = await client.result('tools/call', params);
    while (result.inputRequests) {
      const inputResponses = { [Object.keys(result.inputRequests)[0]]: { action: 'decline' } };
      result = await client.result('tools/call', {
        ...params,
        requestState: result.requestState,
        inputResponses,
      });
    }
    return textOf(result);
  }
  expect(await answerAll(32)).toBe('answered');
  await expect(answerAll(33)).rejects.toThrow('after 32 rounds (maxRounds)');
});

test('an error names 8 problems, of 300 characters each', async () => {
  const input = z.object({ list: z.array(z.string({ error: ({ input: length }) => 'x'.repeat(length) })) });
  const client = await connect((mcp) => mcp.tool('check', { input }, () => {}));
  const wrong = (count, length) => client.call('check', { list: Array(count).fill([length]) }).then(textOf);
  expect(await wrong(8, 300)).toMatch(/\. (list\[\d]: x{300}(; |$)){8}$/);
  expect(await wrong(9, 301)).toMatch(/\. (list\[\d]: x{300}…; ){8}and 1 more$/);
});

test('while a notice goes out to more than 256 streams, its newest 128 repeats wait', async () => {
  const server = new McpServer({ name: 'Limits' }).tool('any', {}, () => {});
  const client = await (await FASTIFY.start({ server })).connect();
  const streams = [];
  while (streams.length < 257) streams.push(await client.listen({ toolsListChanged: true }));
  await Promise.all(Array.from({ length: 200 }, () => server.notifyToolsChanged()));
  const { messages } = streams.at(-1).inbox;
  const countNotices = () => messages.filter(({ method }) => method?.endsWith('list_changed')).length;
  await expect.poll(countNotices).toBeGreaterThanOrEqual(129);
  await server.close();
  await streams.at(-1).inbox.closed();
  expect(countNotices()).toBe(129);
});

test('256 streams get every repeat of a notice', async () => {
  const client = await connect((mcp) =>
    mcp.tool('announce', {}, async () => {
      await Promise.all(Array.from({ length: 130 }, () => mcp.notifyToolsChanged()));
    }),
  );
  const streams = [];
  while (streams.length < 256) streams.push(await client.listen({ toolsListChanged: true }));
  await client.call('announce');
  await expect.poll(() => streams.at(-1).inbox.messages.length).toBe(1 + 130);
});
