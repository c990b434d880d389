import { definePrompt, defineResource, defineTool } from 'mcp-mount';
import { describe, expect, test } from 'vitest';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { FASTIFY, TARGETS } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { MODERN, textOf } from '@mcp-mount/test-support/messages';
import {
  as,
  createServer,
  guarded,
  METADATA_URL,
  outcomeOf,
  SETUPS,
  watchRequest,
} from '@mcp-mount/test-support/callers';
import { createServer as createShop, RULES } from './support/ruled-shop.js';

const ADA = { subject: 'ada', scopes: ['read'] };
const BOB = { subject: 'bob', scopes: ['read', 'write'], claims: { isStaff: true } };
const [READER, OWNER] = [as(ADA), as(BOB)];

const argument = { name: 'id', value: '' };
const USES = Object.entries({
  'a call': (name) => ['tools/call', { name, arguments: { id: '1' } }],
  'a prompt': (name) => ['prompts/get', { name, arguments: { id: '1' } }],
  'a read': (name) => ['resources/read', { uri: `${name}://fixed` }],
  'a read by template': (name) => ['resources/read', { uri: `${name}://item/1` }],
  'ctx.readResource': (name) => ['tools/call', { name: 'relay', arguments: { uri: `${name}://item/1` } }],
  'completing a prompt': (name) => ['completion/complete', { ref: { type: 'ref/prompt', name }, argument }],
  'completing a template': (name) => [
    'completion/complete',
    { ref: { type: 'ref/resource', uri: `${name}://item/{id}` }, argument },
  ],
});

const LISTS = [
  ['tools/list', 'tools'],
  ['prompts/list', 'prompts'],
  ['resources/list', 'resources'],
  ['resources/templates/list', 'resourceTemplates'],
];

function rulesIn(entries) {
  const names = entries.map(({ name }) => name.split(':')[0]);
  return Object.keys(RULES).filter((rule) => names.includes(rule));
}

describe.each(SETUPS)('access on $name', ({ host, era }) => {
  const ran = [];
  let reader;
  let owner;
  beforeSuite(async () => {
    const site = await host.start({ server: createShop({ ran }), ...guarded() });
    reader = await site.connect({ era, headers: READER });
    owner = await site.connect({ era, headers: OWNER });
  });

  describe.each(USES)('%s', (_use, request) => {
    test('works for a caller who may', async () => {
      ran.length = 0;
      for (const name of Object.keys(RULES)) await owner.result(...request(name));
      expect([...new Set(ran)]).toEqual(Object.keys(RULES));
    });

    test('without all scopes gets 403, which names them all', async () => {
      ran.length = 0;
      const { status, challenge } = await outcomeOf(reader, ...request('scoped'));
      expect([status, challenge, ran]).toEqual([
        403,
        `Bearer error="insufficient_scope", scope="read write", resource_metadata="${METADATA_URL}"`,
        [],
      ]);
    });

    test.each(['hidden', 'both'])('of the %s item is answered as for a missing one', async (name) => {
      ran.length = 0;
      const missing = JSON.stringify(await outcomeOf(reader, ...request('absent')));
      expect(JSON.stringify(await outcomeOf(reader, ...request(name)))).toBe(
        missing.replaceAll('absent', name),
      );
      expect(ran).toEqual([]);
    });
  });

  test('access is checked before the arguments', async () => {
    expect((await outcomeOf(reader, 'tools/call', { name: 'scoped' })).status).toBe(403);
    expect(textOf(await reader.call('hidden'))).toBe('Unknown tool: hidden');
  });

  test.each(LISTS)(
    '%s keeps scoped items and drops hidden ones, for each caller alone',
    async (method, field) => {
      async function rulesListedFor(client) {
        const result = await client.result(method);
        expect(result.cacheScope).toBe(era === MODERN ? 'private' : undefined);
        return rulesIn(result[field]);
      }
      expect(await rulesListedFor(owner)).toEqual(Object.keys(RULES));
      expect(await rulesListedFor(reader)).toEqual(['open', 'scoped']);
    },
  );

  test("a template's own list runs only for a caller who may read it", async () => {
    ran.length = 0;
    await reader.result('resources/list');
    expect(ran).toEqual(['open']);
  });
});

describe.each(TARGETS.filter(({ isHttp }) => !isHttp))('access on $name', ({ connect, era }) => {
  let reader;
  let owner;
  beforeSuite(async () => {
    const shop = new URL('support/ruled-shop.ts', import.meta.url);
    [reader, owner] = await Promise.all([ADA, BOB].map((auth) => connect(shop, { mountOptions: { auth } })));
  });

  /** For a listen, the first answer is its acknowledgement. */
  async function answerTo(client, method, params) {
    const { id, inbox } = client.send(method, params);
    return JSON.stringify(await inbox.take()).replaceAll(new RegExp(`(id|Id)":${id}\\b`, 'g'), '$1":0');
  }

  const watching = (name) => watchRequest(era, `${name}://fixed`);

  test.each([...USES, ['watching', watching]])('%s is held to the auth option', async (_use, request) => {
    expect(await answerTo(owner, ...request('both'))).not.toMatch(/error|"resourceSubscriptions":\[]/i);
    expect(await answerTo(reader, ...request('scoped'))).toContain('insufficient_scope');
    const missing = await answerTo(reader, ...request('absent'));
    expect(await answerTo(reader, ...request('hidden'))).toBe(missing.replaceAll('absent', 'hidden'));
  });

  test.each(LISTS)('%s keeps scoped items and drops hidden ones', async (method, field) => {
    expect(rulesIn((await owner.result(method))[field])).toEqual(Object.keys(RULES));
    expect(rulesIn((await reader.result(method))[field])).toEqual(['open', 'scoped']);
  });
});

test('a restricted resource is never cached in public', async () => {
  const site = await FASTIFY.start({ server: createShop(), ...guarded() });
  const owner = await site.connect({ headers: OWNER });
  const scopeOf = async (name) =>
    (await owner.result('resources/read', { uri: `${name}://fixed` })).cacheScope;
  expect(await Promise.all(['open', 'scoped', 'hidden'].map(scopeOf))).toEqual([
    'public',
    'private',
    'private',
  ]);
});

test.for([
  ['the lifespan', 'public', (ctx) => [ctx.requestContext.lifespanContext, ctx.requestId, ctx.signal]],
  ['an open resource', 'public', (ctx) => ctx.readResource('open://fixed')],
  ['ctx.auth', 'private', ({ auth }) => auth],
  ['a header', 'private', (ctx) => ctx.headers.get('x-user')],
  ['the request', 'private', (ctx) => ctx.requestContext.request],
  ['its _meta', 'private', (ctx) => ctx.requestContext.meta],
  ['the client', 'private', (ctx) => ctx.session.clientInfo],
  ['a resolver of the caller', 'private', (ctx) => ctx.resolve((_args, { auth }) => auth)],
  ['a guarded resource', 'private', (ctx) => ctx.readResource('scoped://fixed')],
  ['the list of tools', 'private', (ctx) => ctx.listTools()],
  ['a tool', 'private', (ctx) => ctx.callTool('open', { id: '1' })],
])('a public resource whose handler or middleware reads %s is %s', async ([, cacheScope, read]) => {
  const cache = { ttlMs: 1000, scope: 'public' };
  const server = createShop();
  server.resource('read://handler', { cache }, async (_variables, ctx) => (await read(ctx), 'text'));
  server.resource('read://middleware', { cache }, () => 'text');
  server.use(async (ctx, next) => {
    if (ctx.requestContext.params.uri === 'read://middleware') await read(ctx);
    return next();
  });
  const owner = await (await FASTIFY.start({ server, ...guarded() })).connect({ headers: OWNER });
  for (const uri of ['read://handler', 'read://middleware'])
    expect(await owner.result('resources/read', { uri })).toMatchObject({ ttlMs: 1000, cacheScope });
});

test.for([
  ['addTool', defineTool, (rule) => rule],
  ['addPrompt', definePrompt, (rule) => rule],
  ['addResource', defineResource, (rule) => `${rule}://fixed`],
])('%s replaces a guarded namesake only with an item that names the same guards', ([add, define, nameOf]) => {
  const server = createShop();
  const replace = (rule, options) => () => server[add](define(nameOf(rule), options, () => 'new'));
  expect(replace('scoped', RULES.hidden)).toThrow('a namesake that has scopes');
  expect(replace('hidden', RULES.scoped)).toThrow('a namesake that has visible');
  expect(replace('both', RULES.scoped)).toThrow('a namesake that has visible');
  expect(replace('both', { scopes: [], visible: () => true })).not.toThrow();
  expect(replace('open', {})).not.toThrow();
});

test('pages leave no gap where a hidden item is', async () => {
  const server = createServer({ pageSize: 2 });
  for (const name of ['a', 'b', 'c', 'd']) server.tool(name, name < 'c' ? RULES.hidden : {}, () => name);
  const reader = await (await FASTIFY.start({ server, ...guarded() })).connect({ headers: READER });
  const first = await reader.result('tools/list');
  const second = await reader.result('tools/list', { cursor: first.nextCursor });
  expect([first, second].map(({ tools }) => tools.map(({ name }) => name))).toEqual([['whoami', 'c'], ['d']]);
});

test.each([
  ['throws', (auth) => auth.claims.roles.includes('staff')],
  ['is async', async () => false],
])('a visible function that %s lets no one in, and is logged', async (_name, visible) => {
  const logger = recordingLogger();
  const server = createServer({ logger });
  server.tool('secret', { visible }, () => 'The secret.');
  const reader = await (await FASTIFY.start({ server, ...guarded() })).connect({ headers: READER });
  expect(textOf(await reader.call('secret'))).toMatch(/^Internal error/);
  await expect(reader.result('tools/list')).rejects.toThrow('Internal error');
  expect(logger.lines.filter(({ level }) => level === 'error')).toHaveLength(2);
});
