import { defineExtension } from 'mcp-mount';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { as, createServer, guarded, outcomeOf } from '@mcp-mount/test-support/callers';

const ADA = { subject: 'ada', clientId: 'app' };
const RENEWED = { ...ADA, scopes: ['more'] };
const OTHERS = [
  { subject: 'bob', clientId: 'app' },
  { subject: 'ada', clientId: 'another app' },
  { subject: 'ada' },
];
const accept = (confirm) => ({ action: 'accept', content: { confirm } });

describe('callers', () => {
  function serve() {
    const server = createServer();
    server.tool('token', {}, (_args, ctx) => `${ctx.auth.scopes.join()} ${ctx.headers.get('authorization')}`);
    server.tool('order', {}, async (_args, ctx) => {
      const { data } = await ctx.elicit('Pay?', z.object({ confirm: z.boolean() }), { key: 'pay' });
      return `${ctx.auth.subject}: ${data.confirm}`;
    });
    return FASTIFY.start({ server, ...guarded() });
  }

  test('a session outlives its token, and each call sees its own', async () => {
    const client = await (await serve()).connect({ era: LEGACY, headers: as(ADA) });
    const headers = as(RENEWED);
    expect(textOf(await client.call('token', {}, { headers }))).toBe(`more ${headers.authorization}`);
  });

  test.each(OTHERS)('a session does not exist for %o', async (other) => {
    const site = await serve();
    const ada = await site.connect({ era: LEGACY, headers: as(ADA) });
    const stranger = await site.connect({ era: LEGACY, headers: as(other) });

    stranger.sessionId = 'unknown';
    const unknown = await outcomeOf(stranger, 'ping');
    stranger.sessionId = ada.sessionId;
    expect(await outcomeOf(stranger, 'ping')).toEqual({ ...unknown, status: 404 });
    expect((await (await stranger.openSessionStream()).response).statusCode).toBe(404);
    expect((await stranger.endSession()).status).toBe(404);
    expect(await ada.result('ping')).toEqual({});
  });

  test("nobody can cancel or answer another's call, from their own session or from that one", async () => {
    const site = await serve();
    const ada = await site.connect({ era: LEGACY, headers: as(ADA) });
    const bob = await site.connect({ era: LEGACY, headers: as(OTHERS[0]) });
    const call = ada.send('tools/call', { name: 'order' });
    const { id } = await call.inbox.take('elicitation/create');

    for (const [sessionId, status] of [
      [bob.sessionId, 202],
      [ada.sessionId, 404],
    ]) {
      bob.sessionId = sessionId;
      expect((await bob.notify('notifications/cancelled', { requestId: call.id })).status).toBe(status);
      expect((await bob.post({ jsonrpc: '2.0', id, result: accept(true) })).status).toBe(status);
    }
    ada.headers = as(RENEWED);
    await ada.post({ jsonrpc: '2.0', id, result: accept(false) });
    expect(textOf((await call.reply()).result)).toBe('ada: false');
  });

  test('a requestState serves its caller, with a renewed token too, and no other', async () => {
    const client = await (await serve()).connect({ headers: as(ADA) });
    const { requestState } = await client.result('tools/call', { name: 'order' });
    const params = { name: 'order', requestState, inputResponses: { pay: accept(true) } };
    for (const other of OTHERS) {
      expect((await client.request('tools/call', params, { headers: as(other) })).error.code).toBe(-32602);
    }
    expect(textOf(await client.result('tools/call', params, { headers: as(RENEWED) }))).toBe('ada: true');
  });
});

test('a session id shows nothing of its caller or its client', async () => {
  const site = await FASTIFY.start({ server: createServer(), ...guarded() });
  const headers = as({ subject: 'lovelace', tenant: 'acme-books' });
  const { sessionId } = await site.connect({ era: LEGACY, headers });
  const decoded = sessionId.split('.').map((part) => Buffer.from(part, 'base64url').toString('latin1'));
  expect(sessionId + decoded.join()).not.toMatch(/lovelace|acme-books|wire-client|2025-11-25/);
});

test("an extension's method needs a token like any other, and cannot ask", async () => {
  const methods = {
    'who/is': { handler: (_params, ctx) => ({ subject: ctx.auth.subject }) },
    'who/asks': { handler: (_params, ctx) => ctx.elicit('Who?', z.object({})) },
  };
  const extensions = [defineExtension({ id: 'com.example/who', methods })];
  const server = createServer({ extensions, logger: recordingLogger() });
  const client = await (await FASTIFY.start({ server, ...guarded() })).connect();
  expect((await outcomeOf(client, 'who/is')).status).toBe(401);
  expect(await outcomeOf(client, 'who/is', {}, as(ADA))).toMatchObject({ result: { subject: 'ada' } });
  expect((await outcomeOf(client, 'who/asks', {}, as(ADA))).error.message).toContain('cannot ask');
});
