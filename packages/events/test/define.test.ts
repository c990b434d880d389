import { json } from 'node:stream/consumers';
import { McpServer } from 'mcp-mount';
import { defineEvent, events } from 'mcp-mount/events';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { guarded } from '@mcp-mount/test-support/callers';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { LEGACY } from '@mcp-mount/test-support/messages';
import { mockPublicHost } from '@mcp-mount/test-support/public-host';
import { ACME, ANN, createBoard, defineMoved, DONE, NAME, serveBoard } from './support.js';

const payload = z.object({});

test.each([
  [() => defineEvent('card moved', { payload }), 'a name is 1 to 128'],
  [() => defineEvent(NAME, {}), 'give it a payload'],
  [() => defineEvent(NAME, { payload: z.string() }), 'must describe an object'],
  [() => defineEvent(NAME, { payload, input: payload }), 'give it match'],
  [() => defineEvent(NAME, { payload, scope: [] }), 'no option "scope"'],
  [() => events([{ name: NAME }]), 'what defineEvent gives'],
  [() => events([defineMoved(), defineMoved()]), 'in the list twice'],
  [() => events([], { privateOrigins: ['127.0.0.1:4000'] }), 'is no origin'],
  [() => events([], { retentionMs: 0 }), 'retentionMs is 0'],
])('a mistake in a definition throws: %#', (define, message) => {
  expect(define).toThrow(message);
});

test.each([
  [[DONE], 'needs an audience'],
  [[DONE, {}], 'names no tenant'],
  [[DONE, { tenant: undefined }], 'names no tenant'],
  [[DONE, ACME, { id: 81 }], 'the id 81 is not text. Write String(id).'],
  [[DONE, ACME, { id: 'a b' }], 'is not 1 to 128'],
  [[DONE, ACME, { id: 'a'.repeat(129) }], 'is not 1 to 128'],
  [[{ id: 'four' }, ACME], 'does not fit its payload'],
  [[{ id: 4, status: 'é'.repeat(131_000) }, ACME], 'the limit is 261120'],
])('a wrong emit rejects: %#', async (args, message) => {
  await expect(createBoard().moved.emit(...args)).rejects.toThrow(message);
});

test('an event that no server has cannot be emitted', async () => {
  await expect(defineMoved().emit(DONE, ACME)).rejects.toThrow('no server has it');
});

test('a public mount without a backend is refused', async () => {
  const server = new McpServer({ name: 'Board', extensions: [events([defineMoved()])] });
  await expect(FASTIFY.start({ server, ...guarded() })).rejects.toThrow('events needs a backend');
});

test('each era is offered its own dialects and modes', async () => {
  const board = await serveBoard({ event: { title: 'Card moved' } });
  const modern = await board.join();
  const { capabilities } = await modern.result('server/discover');
  expect(capabilities).toMatchObject({ events: {}, extensions: { 'io.modelcontextprotocol/events': {} } });
  expect((await modern.result('events/list')).events).toMatchObject([
    {
      name: NAME,
      title: 'Card moved',
      description: 'A card has moved.',
      delivery: ['webhook', 'push', 'poll'],
      inputSchema: { properties: { status: { type: 'string' } } },
      payloadSchema: { required: ['id', 'status'] },
    },
  ]);

  const legacy = await board.join(ANN, { era: LEGACY });
  expect(legacy.initialized.capabilities.events).toEqual({});
  expect(legacy.initialized.capabilities.extensions).toBeUndefined();
  expect((await legacy.result('events/list')).events[0].delivery).toEqual(['webhook']);
  await expect(legacy.poll()).rejects.toMatchObject({ code: -32601 });
});

test('webhooks need a known caller, and push needs streams', async () => {
  const client = await (await serveBoard({ mount: { streams: false }, event: { scopes: [] } })).join(null);
  expect((await client.result('events/list')).events[0].delivery).toEqual(['poll']);
  await expect(client.subscribe()).rejects.toMatchObject({ code: -32024 });
  await expect(client.unsubscribe()).rejects.toMatchObject({ code: -32024 });
});

test('a request is refused with the codes of the specification', async () => {
  const board = await serveBoard({ event: { visible: ({ subject }) => subject !== 'eve' } });
  const [ann, eve, bob] = await Promise.all(
    [ANN, { ...ANN, subject: 'eve' }, { ...ANN, scopes: [] }].map((caller) => board.join(caller)),
  );
  expect((await eve.result('events/list')).events).toEqual([]);
  for (const [client, params, code] of [
    [ann, { name: 'other' }, -32023],
    [eve, {}, -32023],
    [bob, {}, -32024],
    [ann, { arguments: { status: 1 } }, -32602],
    [ann, { arguments: { stauts: 'done' } }, -32602],
    [ann, { arguments: { status: 'x'.repeat(9000) } }, -32602],
    [ann, { cursor: 'yesterday' }, -32602],
    [ann, { maxAgeMs: -1 }, -32602],
  ]) {
    for (const method of ['events/poll', 'events/stream', 'events/subscribe'])
      expect((await client.request(method, Object.assign({ name: NAME }, params))).error.code).toBe(code);
  }
  for (const method of ['events/poll', 'events/stream', 'events/subscribe', 'events/unsubscribe']) {
    const { error } = await ann.request(method, { name: NAME }, { headers: { 'mcp-name': 'other' } });
    expect(error.code).toBe(-32020);
  }
});

test("a subscription's arguments have 8,192 characters, its URL 2,048, and its challenge's answer 64 KiB", async () => {
  let answerBytes = 65_536;
  await mockPublicHost(async (request, response) => {
    const { challenge } = await json(request);
    response.end(JSON.stringify({ challenge }).padEnd(answerBytes));
  });
  const client = await (await serveBoard()).join();
  const secret = `whsec_${btoa('x'.repeat(32))}`;
  const subscribe = (argumentsLength, urlLength) =>
    client.subscribe({
      arguments: { status: 'x'.repeat(argumentsLength - '{"status":""}'.length) },
      delivery: { mode: 'webhook', url: 'https://hooks.example/'.padEnd(urlLength, 'x'), secret },
    });
  expect(await subscribe(8192, 2048)).toHaveProperty('id');
  await expect(subscribe(8193, 2048)).rejects.toThrow('8192 characters');
  await expect(subscribe(8192, 2049)).rejects.toThrow('2048 characters');
  answerBytes++;
  await expect(subscribe(8192, 2047)).rejects.toMatchObject({ code: -32027 });
});
