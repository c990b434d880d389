import { describe, expect, test } from 'vitest';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { jsonOf, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { OFFICIAL_TARGETS } from '@mcp-mount/test-support/official-client';
import { describeTargets } from '@mcp-mount/test-support/shared-client';
import { WITH_TASKS, withTaskMethods } from '@mcp-mount/test-support/task-client';
import { createServer } from './server.js';

const SERVER = new URL('server.ts', import.meta.url);
const answer = (sure) => ({ action: 'accept', content: { sure } });
const effects = (trace) => trace.filter((line) => !line.includes(':'));
const ORDERED = 'posted 1: true in ledger; posted 1: false in ledger';

describe.each(OFFICIAL_TARGETS)('with the official client on $name', (target) => {
  let client;
  beforeSuite(async () => void (client = await target.connect(SERVER)));

  async function converse(name, args) {
    let asked = 0;
    client.setRequestHandler('elicitation/create', () => answer(++asked === 1));
    const text = textOf(await client.callTool({ name, arguments: args }));
    return { text, asked, trace: jsonOf(await client.callTool({ name: 'trace' })) };
  }

  test('included servers are listed under their prefixes, with their sources', async () => {
    const { tools } = await client.listTools();
    expect(tools.map(({ name }) => name).slice(-3)).toEqual([
      'billing_charge',
      'billing_total',
      'billing_ledger_post',
    ]);
    expect(
      (await client.getPrompt({ name: 'billing_remind', arguments: { to: 'bob' } })).messages[0].content.text,
    ).toBe('bob');
    const ref = { type: 'ref/prompt', name: 'billing_remind' };
    expect((await client.complete({ ref, argument: { name: 'to', value: '' } })).completion.values).toEqual([
      'ann',
    ]);
    expect((await client.readResource({ uri: 'billing://rates' })).contents[0].text).toBe('billing');
    expect(jsonOf(await client.callTool({ name: 'trace' }))).toEqual([
      'shop: billing_remind (undefined, shop)',
      'billing: remind (undefined, billing)',
    ]);
  });

  test("each server's middleware sees its own name for a tool, and its own lifespan", async () => {
    const { text, trace } = await converse('billing_ledger_post', { amount: 3 });
    expect(text).toBe('posted 3: true in ledger');
    expect(trace.slice(0, 4)).toEqual([
      'shop: billing_ledger_post (billing_ledger_post, shop)',
      'billing: ledger_post (ledger_post, billing)',
      'ledger: post (post, ledger)',
      'hold 3',
    ]);
  });

  test('a question from two levels down is asked once for each call, and no step or finished call repeats', async () => {
    const { text, asked, trace } = await converse('order');
    expect([text, asked, effects(trace)]).toEqual([ORDERED, 2, ['charge', 'hold 1', 'charge', 'hold 1']]);
    expect(trace.filter((line) => line.startsWith('ledger:'))).toHaveLength(2);
  });

  test('calls that run side by side each get their own answer', async () => {
    const { text, asked, trace } = await converse('order_both');
    expect([text.match(/true|false/g).toSorted(), asked]).toEqual([['false', 'true'], 2]);
    expect(effects(trace).toSorted()).toEqual(['charge', 'charge', 'hold 1', 'hold 2']);
  });

  test('ctx.callTool gives the same result in every era', async () => {
    const { text } = await converse('relay', { name: 'billing_total' });
    expect(JSON.parse(text)).toEqual({ content: [{ type: 'text', text: '5' }], structuredContent: 5 });
  });

  test('a tool that outlasts its timeoutMs is aborted, and the model or its caller is told', async () => {
    const direct = await converse('stall');
    expect([direct.text, effects(direct.trace)]).toEqual([
      expect.stringContaining('timed out after 20 ms'),
      ['TimeoutError'],
    ]);
    const nested = await converse('relay', { name: 'stall' });
    expect([JSON.parse(nested.text).isError, effects(nested.trace)]).toEqual([true, ['TimeoutError']]);
  });
});

describeTargets(SERVER, ({ era, isHttp }) => {
  test('an extension is advertised, and its methods run like any other', async ({ client }) => {
    const { capabilities } = era === MODERN ? await client.result('server/discover') : client.initialized;
    expect(capabilities.extensions['com.example/echo']).toEqual({ loud: false });
    expect(await client.result('echo/say', { text: 'hi' })).toMatchObject({
      text: 'hi',
      method: 'echo/say',
      tool: null,
    });
    await expect(client.result('echo/say', {})).rejects.toMatchObject({ code: -32602, message: /text/ });
    expect(await client.request('echo/nothing')).toHaveProperty('result');
    expect(jsonOf(await client.call('trace'))).toEqual(['echo/say', 'echo/say', 'echo/nothing']);
  });

  test('InsufficientScopeError passes through a calling tool, and refuses the request', async ({
    client,
  }) => {
    const sent = client.send('tools/call', { name: 'relay', arguments: { name: 'step_up' } });
    expect((await sent.reply()).error.message).toContain('"books:write"');
    if (isHttp) expect([401, 403]).toContain((await sent.response).statusCode);
    await client.call('trace');
  });
});

test.for([
  ['order', {}, ORDERED, ['charge', 'hold 1', 'charge', 'hold 1']],
  ['billing_charge', { amount: 4 }, 'posted 4: true in ledger', ['charge', 'hold 4']],
])('%s runs as a task of the mounted server, and repeats nothing', async ([name, args, text, done]) => {
  const site = await FASTIFY.start({ server: createServer({ logger: recordingLogger() }) });
  const client = withTaskMethods(await site.connect({ capabilities: WITH_TASKS }));
  const taskId = await client.start(name, args);
  let task;
  for (let asked = 0; (task = await client.asking(taskId)).status === 'input_required'; asked++)
    await client.update(taskId, { [Object.keys(task.inputRequests)[0]]: answer(asked === 0) });
  expect([textOf(task.result), effects(jsonOf(await client.call('trace')))]).toEqual([text, done]);
});
