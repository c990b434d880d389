import { McpError, McpServer } from 'mcp-mount';
import { createTestClient } from 'mcp-mount/testing';
import { expect, onTestFinished, test } from 'vitest';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { ERAS, LEGACY, MODERN, textOf } from '@mcp-mount/test-support/messages';

async function run(handler, clientOptions, serverOptions) {
  const mcp = new McpServer({ name: 'Shop', logger: recordingLogger(), ...serverOptions });
  const client = await createTestClient(
    mcp.tool('run', {}, (_args, ctx) => handler(ctx)),
    clientOptions,
  );
  onTestFinished(() => client.close());
  return client.callTool('run');
}

test.each([
  [new Set([1]), 'it is a value of the type Set'],
  [{ byId: new Map() }, '"byId" is a value of the type Map'],
  [{ rows: [{ total: NaN }] }, '"total" is NaN'],
  [-Infinity, 'it is -Infinity'],
  [{ at: new Date('never') }, '"at" is an invalid Date'],
  [{ bytes: new Uint8Array(2) }, 'Uint8Array'],
  [{ later: Promise.resolve() }, 'Promise'],
  [new Error('Failed'), 'Error'],
])('a stored step cannot give %o', async (value, reason) => {
  const result = await run((ctx) => ctx.step('load', () => value), {}, { replay: true });
  expect(textOf(result)).toMatch(/^The value of step "load" is not JSON/);
  expect(textOf(result)).toContain(reason);
});

test.each(ERAS)('elicitUrl encodes what a URI cannot hold, in %s', async (protocolVersion) => {
  const urls = [];
  const onElicit = ({ url }) => (urls.push(url), { action: 'accept' });
  const visit = async (ctx) =>
    (await ctx.elicitUrl('Go', 'https://shop.example/a b/é%20?q={x y|5%}#^')).action;
  await run(visit, { protocolVersion, onElicit });
  expect(urls).toEqual(['https://shop.example/a%20b/%C3%A9%20?q=%7Bx%20y%7C5%25%7D#%5E']);
});

const use = (id) => ({ type: 'tool_use', id, name: 'find', input: {} });
const result = (toolUseId) => ({ type: 'tool_result', toolUseId, content: [] });
const TEXT = { type: 'text', text: 'Hello' };
const model = (...content) => ({ role: 'assistant', content });
const user = (...content) => ({ role: 'user', content });

test.each([
  ['a use at the end', [model(use('a'))], false],
  ['a use followed by text', [model(use('a')), user(TEXT)], false],
  ['one of two results', [model(use('a'), use('b')), user(result('a'))], false],
  ['a result beside text', [model(use('a')), user(result('a'), TEXT)], false],
  ['a result without a use', [user(result('a'))], false],
  ['every result', [user(TEXT), model(TEXT, use('a'), use('b')), user(result('b'), result('a'))], true],
])('sampling with %s is sent only if it is whole', async (_name, messages, isSent) => {
  const server = new McpServer({ name: 'Shop', logger: recordingLogger() });
  server.tool(
    'run',
    {},
    async (_args, ctx) => (await ctx.session.createMessage({ messages, maxTokens: 9 })).model,
  );
  const result = await (await (await FASTIFY.start({ server })).connect()).call('run');
  if (isSent) expect(result.resultType).toBe('input_required');
  else expect(textOf(result)).toContain('is not paired with its result');
});

test('the error codes that 2026-07-28 has retired reach only a legacy client', async () => {
  const throwing = (code, protocolVersion) =>
    run(() => Promise.reject(new McpError(code, 'Sorry.')), { protocolVersion }).catch((error) => error.code);
  expect([await throwing(-32042, LEGACY), await throwing(-32002, LEGACY)]).toEqual([-32042, -32002]);
  expect(textOf(await throwing(-32042, MODERN))).toContain('ctx.elicitUrl');
  expect(await throwing(-32002, MODERN)).toBe(-32602);
});
