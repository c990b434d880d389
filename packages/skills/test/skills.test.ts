import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { SkillsClient } from '@modelcontextprotocol/client/ext/skills';
import { defineExtension } from 'mcp-mount';
import { skills } from 'mcp-mount/skills';
import { describe, expect, test } from 'vitest';
import { as, guarded, outcomeOf } from '@mcp-mount/test-support/callers';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { ERAS } from '@mcp-mount/test-support/messages';
import { OFFICIAL_ERA_TARGETS } from '@mcp-mount/test-support/official-client';
import { testClient } from '@mcp-mount/test-support/tenants';
import { FOLDER } from './server.js';
import { folderOf, serveFolder, serverOf, skillsNamed, skillText, urisOf } from './support.js';

const SERVER = new URL('server.js', import.meta.url);
const SKILLS = 'io.modelcontextprotocol/skills';
const PUBLIC = { ttlMs: 60_000, scope: 'public' };

const listed = async (client) => urisOf((await client.result('skills/list')).skills);

test.each(OFFICIAL_ERA_TARGETS)('the official client lists and reads skills: $name', async ({ connect }) => {
  const client = new SkillsClient(await connect(SERVER));
  const [refunds, stocktake] = (await client.list()).skills;
  expect(stocktake.uri).toBe('skill://team/stocktake/SKILL.md');
  expect(refunds.frontmatter).toEqual({
    name: 'refunds',
    description: 'Refunds an order. Use it when a customer wants their money back.',
    license: 'MIT',
    metadata: { version: '1.0' },
  });
  const paths = ['SKILL.md', 'references/policy.md', 'references/regions/eu.md', 'scripts/amount.py'];
  expect(refunds.resources).toEqual(
    paths.map((path) => {
      const bytes = readFileSync(new URL(`refunds/${path}`, FOLDER));
      const digest = `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
      return { uri: `skill://refunds/${path}`, digest, size: bytes.length };
    }),
  );
  expect((await client.get(refunds.uri)).skill).toEqual(refunds);
  for (const path of paths) expect(await client.read(refunds, path)).toMatchObject({ verified: true });
  expect((await client.readDirectory('skill://refunds/references')).resources).toMatchObject([
    { uri: 'skill://refunds/references/regions', name: 'regions', mimeType: 'inode/directory' },
    { uri: 'skill://refunds/references/policy.md', name: 'policy.md', mimeType: 'text/markdown' },
  ]);
});

test('a nested skill is listed by itself, and its files also belong to the one around it', async () => {
  const files = {
    'a/SKILL.md': skillText('a'),
    'a/b/SKILL.md': skillText('b'),
    'a/b/c.md': '',
    'a/empty': null,
  };
  const { official, wire } = await serveFolder(folderOf({ ...files, 'ab/SKILL.md': skillText('ab') }));
  expect((await official.list()).skills.map(({ resources }) => urisOf(resources))).toEqual([
    ['skill://a/SKILL.md', 'skill://a/b/SKILL.md', 'skill://a/b/c.md'],
    ['skill://a/b/SKILL.md', 'skill://a/b/c.md'],
    ['skill://ab/SKILL.md'],
  ]);
  const children = async (uri) => (await official.readDirectory(uri)).resources.map(({ name }) => name);
  expect(await Promise.all(['skill://a', 'skill://a/b', 'skill://a/empty'].map(children))).toEqual([
    ['b', 'empty', 'a'],
    ['b', 'c.md'],
    [],
  ]);
  const { resources } = await wire.result('resources/list');
  expect(resources[1]).toMatchObject({ name: 'b', description: 'About b.', mimeType: 'text/markdown' });
});

test('what is no skill or no directory is refused as invalid', async () => {
  const { wire } = await serveFolder(FOLDER);
  const refused = {
    'skills/get': ['skill://refunds', 'skill://refunds/references/policy.md', 'skill://none/SKILL.md', 7],
    'resources/directory/read': [
      'skill://refunds/SKILL.md',
      'skill://refunds/',
      'skill://ref',
      'skill:/',
      'skill:',
      '',
    ],
  };
  for (const [method, uris] of Object.entries(refused)) {
    for (const uri of uris) expect((await wire.request(method, { uri })).error?.code, uri).toBe(-32602);
  }
  expect((await wire.request('skills/list', { cursor: 'x' })).error.code).toBe(-32602);
  expect(urisOf((await wire.result('resources/directory/read', { uri: 'skill://team' })).resources)).toEqual([
    'skill://team/stocktake',
  ]);
});

test('lists and directories come in pages', async () => {
  const names = ['team/a', 'team/b', 'team/c'];
  const client = await (
    await FASTIFY.start({ server: serverOf([await skillsNamed(names)], { pageSize: 2 }) })
  ).connect();
  for (const [method, field, params] of [
    ['skills/list', 'skills', {}],
    ['resources/directory/read', 'resources', { uri: 'skill://team' }],
  ]) {
    const first = await client.result(method, params);
    const second = await client.result(method, { ...params, cursor: first.nextCursor });
    expect([first[field].length, second[field].length, second.nextCursor]).toEqual([2, 1, undefined]);
  }
});

test.each([
  [{}, { ttlMs: 0, cacheScope: 'private' }],
  [{ cache: PUBLIC }, { ttlMs: 60_000, cacheScope: 'public' }],
  [
    { cache: PUBLIC, visible: () => true },
    { ttlMs: 60_000, cacheScope: 'private' },
  ],
  [
    { cache: PUBLIC, scopes: ['a'] },
    { ttlMs: 60_000, cacheScope: 'private' },
  ],
])('with %j, every reply has the hints %j', async (options, hints) => {
  const server = serverOf([await skillsNamed(['a'], options)]);
  const client = await testClient(server, { auth: { subject: 'ann', scopes: ['a'] } });
  const uri = 'skill://a/SKILL.md';
  for (const request of [
    ['skills/list'],
    ['skills/get', { uri }],
    ['resources/read', { uri }],
    ['resources/directory/read', { uri: 'skill://a' }],
  ])
    expect(await client.request(...request)).toMatchObject(hints);
});

describe.each(ERAS)('in %s', (era) => {
  test('each folder has its own scopes and visible', async () => {
    const server = serverOf([
      await skillsNamed(['open'], { cache: PUBLIC }),
      await skillsNamed(['paid'], { scopes: ['pro'] }),
      await skillsNamed(['staff/pay'], { visible: (auth) => auth?.subject === 'ann' }),
    ]);
    const site = await FASTIFY.start({ server, ...guarded() });
    const ann = await site.connect({ era, headers: as({ subject: 'ann', scopes: ['pro'] }) });
    const bo = await site.connect({ era, headers: as({ subject: 'bo' }) });
    expect(await listed(ann)).toHaveLength(3);
    expect(await listed(bo)).toEqual(['skill://open/SKILL.md', 'skill://paid/SKILL.md']);
    expect((await bo.result('skills/list')).cacheScope).not.toBe('public');

    async function outcomes(client, root) {
      const uri = `${root}/SKILL.md`;
      const requests = [
        ['skills/get', { uri }],
        ['resources/read', { uri }],
        ['resources/directory/read', { uri: root }],
      ];
      const all = [];
      for (const [method, params] of requests) {
        const { status, error } = await outcomeOf(client, method, params);
        all.push(error && status === 200 ? 'unknown' : status);
      }
      return all;
    }
    for (const root of ['skill://paid', 'skill://staff/pay'])
      expect(await outcomes(ann, root)).toEqual([200, 200, 200]);
    expect(await outcomes(bo, 'skill://paid')).toEqual([403, 403, 403]);
    expect(await outcomes(bo, 'skill://staff/pay')).toEqual(['unknown', 'unknown', 'unknown']);
    await expect(bo.result('resources/directory/read', { uri: 'skill://staff' })).rejects.toThrow(
      'Unknown directory',
    );
  });

  test("a parent serves an included server's skills, through that server's middleware", async () => {
    const seen = [];
    const child = serverOf([await skillsNamed(['a'])]).use(
      (ctx, next) => (seen.push(ctx.requestContext.method), next()),
    );
    const middle = serverOf([]);
    const site = await FASTIFY.start({ server: serverOf([]).include(middle, { prefix: 'm' }) });
    async function advertised() {
      const client = await site.connect({ era });
      return (client.initialized ?? (await client.result('server/discover'))).capabilities.extensions?.[
        SKILLS
      ];
    }
    expect(await advertised()).toBeUndefined();
    middle.include(child);
    expect(await advertised()).toEqual({ directoryRead: true });

    const client = await site.connect({ era });
    const [uri] = await listed(client);
    expect((await client.result('skills/get', { uri })).skill.frontmatter.name).toBe('a');
    expect((await client.result('resources/read', { uri })).contents[0].text).toBe(skillText('a'));
    await client.result('resources/directory/read', { uri: 'skill://a' });
    expect(seen).toEqual(['skills/get', 'resources/read', 'resources/directory/read']);
  });
});

test('two skills under one URI, or a method that is taken, throw and change nothing', async () => {
  const [one, other] = [await skillsNamed(['a']), await skillsNamed(['a'])];
  expect(() => serverOf([one, other])).toThrow('"skill://a/SKILL.md" is already registered');
  const own = defineExtension({ id: 'com.example/own', methods: { 'skills/get': { handler() {} } } });
  expect(() => serverOf([own, one])).toThrow('already has the method "skills/get"');
  const parent = serverOf([own]);
  expect(() => parent.include(serverOf([one]))).toThrow('already has the method "skills/get"');
  expect((await (await testClient(parent)).request('resources/list')).resources).toEqual([]);
});

test.each([
  [undefined, 'give the folder'],
  ['./skills', 'give the folder'],
  [{ directory: 'no-such-folder' }, /cannot read .*no-such-folder/],
  [{ directory: FOLDER, scope: ['a'] }, 'no option "scope"'],
  [{ directory: FOLDER, scopes: 'a' }, 'skills: scopes must be an array'],
  [{ directory: FOLDER, visible: true }, 'skills: visible must be a function'],
  [{ directory: FOLDER, cache: 60 }, 'skills: cache must be an object'],
])('a mistake in the options rejects: %#', async (options, message) => {
  await expect(skills(options)).rejects.toThrow(message);
});
