import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { InsufficientScopeError } from 'mcp-mount';
import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { bearer, outcomeOf } from '@mcp-mount/test-support/callers';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { EXPRESS, FASTIFY } from '@mcp-mount/test-support/hosts';
import { MODERN, textOf } from '@mcp-mount/test-support/messages';
import { freePort, programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import {
  answerIn,
  press,
  REDIRECT_URI,
  refresh,
  send,
  signIn,
  statusOf,
} from '@mcp-mount/test-support/login/flow';
import { oauthProvider } from '@mcp-mount/test-support/oauth-provider';
import { ADA, pass, startShop } from '@mcp-mount/test-support/login/shop';

async function startWithTools(options) {
  const shop = await startShop(options);
  shop.server.tool('order', { scopes: ['books:write'] }, () => 'Ordered.');
  shop.server.tool('audit', { scopes: ['books:write', 'admin'] }, () => 'Audited.');
  shop.server.tool('cancel', { scopes: [] }, (_args, ctx) => {
    if (!ctx.auth.scopes.includes('books:write')) throw new InsufficientScopeError(['books:write']);
    return 'Cancelled.';
  });
  return shop;
}

async function expect403(shop, tokens, { name = 'order', era = '2025-11-25' } = {}) {
  const client = await shop.connect({ era, headers: bearer(tokens.access_token) });
  expect((await outcomeOf(client, 'tools/call', { name })).status).toBe(403);
}

const READER = { scope: 'books:read' };

describe('the official 1.x client, which answers a 403 by refreshing', () => {
  async function connectAsReader(shop) {
    // A client's own store need not be able to drop tokens.
    const authProvider = { ...oauthProvider(REDIRECT_URI), invalidateCredentials: undefined };
    const transport = () => new StreamableHTTPClientTransport(new URL(shop.url), { authProvider });
    const decide = async (decision) =>
      answerIn(await press(shop, await send(shop, authProvider.visits.at(-1), { user: ADA }), decision));
    const allow = async () => transport().finishAuth((await decide('allow')).code);
    const newClient = () => new Client({ name: 'sdk', version: '1.0.0' });

    await expect(newClient().connect(transport())).rejects.toThrow('Unauthorized');
    authProvider.visits[0].searchParams.set('scope', 'books:read');
    await allow();
    const client = newClient();
    whenFinished(() => client.close());
    await client.connect(transport());
    return { client, allow, decide };
  }

  async function startAtOwnUrl() {
    const port = await freePort();
    return startWithTools({ mount: { port, publicUrl: `http://127.0.0.1:${port}/mcp` } });
  }

  test.each([
    ['order', 'Ordered.'],
    ['cancel', 'Cancelled.'],
  ])('steps up for %s', async (name, text) => {
    const { client, allow } = await connectAsReader(await startAtOwnUrl());
    await expect(client.callTool({ name })).rejects.toThrow('Unauthorized');
    await allow();
    expect(textOf(await client.callTool({ name }))).toBe(text);
  });

  test('keeps what it had if its user says no', async () => {
    const { client, decide } = await connectAsReader(await startAtOwnUrl());
    await expect(client.callTool({ name: 'order' })).rejects.toThrow('Unauthorized');
    expect((await decide('deny')).error).toBe('access_denied');
    pass(11 * 60 * 1000);
    expect(JSON.parse(textOf(await client.callTool({ name: 'whoami' }))).scopes).toEqual(['books:read']);
  });
});

describe('a refresh after a 403', () => {
  test('is refused once, for that grant alone, and the grant goes on', async () => {
    const shop = await startWithTools();
    const [tokens, other] = [await signIn(shop, READER), await signIn(shop, READER)];
    await expect403(shop, tokens);
    expect((await refresh(shop, other)).scope).toBe('books:read');
    expect((await refresh(shop, tokens)).error).toBe('interaction_required');
    expect(await statusOf(shop, await refresh(shop, tokens))).toBe(200);
  });

  test.each([
    [9999, 'interaction_required'],
    [10_001, undefined],
  ])('that comes %i ms later gets the error %s', async (ms, error) => {
    const shop = await startWithTools();
    const tokens = await signIn(shop, READER);
    pass(0);
    await expect403(shop, tokens);
    pass(ms);
    expect((await refresh(shop, tokens)).error).toBe(error);
  });

  test.each([
    ['the client is of 2026-07-28', { era: MODERN }],
    ['the app does not offer one of the scopes', { name: 'audit' }],
    ['the user cannot grant the scope', { user: { ...ADA, scopes: ['books:read'] } }],
    ['it names scopes', { form: READER }],
  ])('works if %s', async (_name, { user, form, ...call }) => {
    const shop = await startWithTools();
    const tokens = await signIn(shop, { ...READER, user });
    await expect403(shop, tokens, call);
    expect((await refresh(shop, tokens, form)).scope).toBe('books:read');
  });

  test('works if it brings back a scope that the grant has', async () => {
    const shop = await startWithTools();
    const narrowed = await refresh(shop, await signIn(shop), READER);
    await expect403(shop, narrowed);
    expect((await refresh(shop, narrowed)).scope).toBe('books:read books:write');
  });

  test('still ends the grant if its token is spent', async () => {
    const shop = await startWithTools();
    const spent = await signIn(shop, READER);
    const newest = await refresh(shop, spent);
    pass(3 * 60 * 1000);
    await expect403(shop, newest);
    expect((await refresh(shop, spent)).error).toBe('invalid_grant');
    expect(await statusOf(shop, newest)).toBe(401);
  });

  test.skipIf(!programPath('redis-server'))('is refused on another replica too', async () => {
    const { url } = await startRedis();
    const replica = (host) => startWithTools({ host, server: { backend: redisBackend({ url }) } });
    const [a, b] = [await replica(FASTIFY), await replica(EXPRESS)];
    const tokens = await signIn(a, READER);
    await expect403(a, tokens);
    expect((await refresh(b, tokens)).error).toBe('interaction_required');
  });
});
