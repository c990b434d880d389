import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { skills } from 'mcp-mount/skills';
import { describe, expect, test } from 'vitest';
import { folderOf, serveFolder, skillText, urisOf } from './support.js';

const loading = (files) => skills({ directory: folderOf(files) });

describe('front matter', () => {
  const withFields = (fields) => `---\n${fields}\n---\n`;

  test.each([
    ['# Title\n', 'must begin with front matter'],
    ['---\nname: a\ndescription: b\n', 'must begin with front matter'],
    ['---\n---\n', 'needs a name'],
    [withFields('name: a'), 'needs a description'],
    [withFields('name: a\ndescription: " "'), 'needs a description'],
    [withFields('- a'), '"key: value" on each line'],
    [withFields('name: a\ndescription: Use when: asked'), /is not YAML.*at line 3/],
    [withFields('name: a\nname: a\ndescription: b'), 'keys must be unique'],
    [withFields('name: 7\ndescription: b'), 'name must be text'],
    ...['A', '-a', 'a-', 'a--b', 'a_b', 'é'].map((name) => [
      skillText(name),
      'Use lowercase letters and digits',
    ]),
    [skillText('b'), 'the name is "b", but its directory is "a"'],
    [skillText('a'.repeat(65)), 'name has 65 characters'],
    [withFields(`name: a\ndescription: ${'b'.repeat(1025)}`), 'description has 1025 characters'],
    [skillText('a', `compatibility: ${'b'.repeat(501)}\n`), 'compatibility has 501 characters'],
    [skillText('a', 'metadata: b\n'), 'metadata must be a mapping'],
    [skillText('a', 'limit: .inf\n'), 'a value that JSON cannot carry'],
    [skillText('a', 'loop: &loop [*loop]\n'), 'a value that JSON cannot carry'],
    [Buffer.from(`\uFEFF${skillText('a')}`, 'utf16le'), 'Save it as UTF-8'],
  ])('a mistake fails the start, and names the file: %#', async (text, message) => {
    const directory = folderOf({ 'a/SKILL.md': text });
    const loaded = skills({ directory });
    await expect(loaded).rejects.toThrow(`Skill ${join(directory, 'a', 'SKILL.md')}: `);
    await expect(loaded).rejects.toThrow(message);
  });

  test('each field may be as long as its limit, and unknown fields pass unchanged', async () => {
    const frontmatter = {
      name: 'a'.repeat(64),
      description: '📚'.repeat(1024),
      compatibility: 'b'.repeat(500),
      later: { since: '2026-01-26', levels: [1, true, null] },
    };
    const lines = Object.entries(frontmatter).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
    const { official } = await serveFolder(
      folderOf({ [`${frontmatter.name}/SKILL.md`]: withFields(lines.join('\n')) }),
    );
    expect((await official.list()).skills[0].frontmatter).toEqual(frontmatter);
  });

  const TEXT = '---\nname: a\ndescription: |\n  Café\n  --- and more\n---\nBody\n\n---\n';

  test.each([
    ['as it is', TEXT],
    ['with a byte order mark', `\uFEFF${TEXT}`],
    ['with CRLF', TEXT.replaceAll('\n', '\r\n')],
    ['with both', `\uFEFF${TEXT.replaceAll('\n', '\r\n')}`],
    ['with nothing after it', TEXT.slice(0, TEXT.indexOf('\nBody'))],
  ])('reads the same %s, and the file is served byte for byte', async (_name, text) => {
    const { official } = await serveFolder(folderOf({ 'a/SKILL.md': text }));
    const [skill] = (await official.list()).skills;
    expect(skill.frontmatter).toEqual({ name: 'a', description: 'Café\n--- and more\n' });
    expect(await official.read(skill, 'SKILL.md')).toMatchObject({ text, verified: true });
  });
});

test('files of any name and content are served with their type', async () => {
  const files = {
    'logo.png': [Buffer.from([0x89, 0x50, 0, 0xff]), 'image/png'],
    'latin.txt': [Buffer.from('café', 'latin1'), 'text/plain'],
    data: [Buffer.from([0xff]), 'application/octet-stream'],
    'run.ts': ['export {};', 'text/plain'],
    'empty.json': ['', 'application/json'],
    'café {menu} #1 100%?.md': ['Menu', 'text/markdown'],
    'c++ & more/[a],b.md': ['More', 'text/markdown'],
  };
  const contents = Object.entries(files).map(([name, [content]]) => [`a/${name}`, content]);
  const { official } = await serveFolder(
    folderOf({ 'a/SKILL.md': skillText('a'), ...Object.fromEntries(contents) }),
  );
  const [skill] = (await official.list()).skills;
  expect(skill.resources).toHaveLength(8);
  for (const { uri } of skill.resources.slice(1)) {
    const { bytes, mimeType } = await official.read(skill, uri);
    const [content, type] = files[decodeURIComponent(uri.slice('skill://a/'.length))];
    expect([Buffer.from(bytes), mimeType]).toEqual([Buffer.from(content), type]);
  }
  expect((await official.readDirectory('skill://a/c++ & more')).resources[0].name).toBe('[a],b.md');
});

test('nothing outside the folder, hidden or outside a skill is served', async () => {
  const top = folderOf({
    'secret.md': 'secret',
    'skills-old/b/SKILL.md': skillText('b'),
    'skills/README.md': 'secret',
    'skills/.draft/SKILL.md': 'broken',
    'skills/shared/terms.md': 'terms',
    'skills/b': { link: '../skills-old/b' },
    'skills/a/SKILL.md': skillText('a'),
    'skills/a/.env': 'secret',
    'skills/a/.git/config': 'secret',
    'skills/a/out.md': { link: '../../secret.md' },
    'skills/a/top': { link: '../..' },
    'skills/a/env.md': { link: '.env' },
    'skills/a/loop': { link: '..' },
    'skills/a/broken': { link: 'nowhere' },
    'skills/a/terms.md': { link: '../shared/terms.md' },
    current: { link: 'skills' },
  });
  const { wire, logger } = await serveFolder(join(top, 'current'));
  const served = ['skill://a/SKILL.md', 'skill://a/terms.md'];
  expect((await wire.result('skills/list')).skills.flatMap(({ resources }) => urisOf(resources))).toEqual(
    served,
  );
  expect(urisOf((await wire.result('resources/list')).resources)).toEqual(served);
  expect(urisOf((await wire.result('resources/directory/read', { uri: 'skill://a' })).resources)).toEqual(
    served,
  );

  const paths = [
    '.env',
    '.git/config',
    'out.md',
    'top/secret.md',
    'env.md',
    '../README.md',
    '../../secret.md',
    '%2e%2e/%2e%2e/secret.md',
    '..',
    'top',
  ];
  for (const method of ['resources/read', 'resources/directory/read']) {
    for (const path of paths)
      expect((await wire.request(method, { uri: `skill://a/${path}` })).error?.code, path).toBe(-32602);
  }
  expect(logger.lines.filter(({ level }) => level === 'warn').map(({ path }) => path)).toEqual(
    ['a/broken', 'a/env.md', 'a/loop', 'a/out.md', 'a/top', 'b'].map((path) => join(top, 'current', path)),
  );
});

test('a volume as Kubernetes mounts it is served', async () => {
  const data = '..2026_01_26_09_00_00.123456789';
  const files = { [`${data}/a/SKILL.md`]: skillText('a'), '..data': { link: data }, a: { link: '..data/a' } };
  const { official } = await serveFolder(folderOf(files));
  expect(urisOf((await official.list()).skills)).toEqual(['skill://a/SKILL.md']);
});

test('the folder may be one skill', async () => {
  const { official } = await serveFolder(
    join(folderOf({ 'a/SKILL.md': skillText('a'), 'a/b.md': '' }), 'a/'),
  );
  expect(urisOf((await official.list()).skills[0].resources)).toEqual([
    'skill://a/SKILL.md',
    'skill://a/b.md',
  ]);
});

test('a folder without a SKILL.md is refused, unless it is empty', async () => {
  await expect(serveFolder(folderOf({ 'a/skill.md': skillText('a') }))).rejects.toThrow('has no SKILL.md');
  const { official, logger } = await serveFolder(folderOf({}));
  expect((await official.list()).skills).toEqual([]);
  expect(logger.lines).toContainEqual(
    expect.objectContaining({ message: expect.stringContaining('no skills') }),
  );
});

test('a file that changes after the start still matches its digest', async () => {
  const folder = folderOf({ 'a/SKILL.md': skillText('a') });
  const { official } = await serveFolder(folder);
  writeFileSync(join(folder, 'a/SKILL.md'), 'new');
  expect((await official.read((await official.list()).skills[0], 'SKILL.md')).text).toBe(skillText('a'));
});

test('the files of a skill inside another count for both', async () => {
  const nested = (count) => ({
    'a/SKILL.md': skillText('a'),
    'a/b/SKILL.md': skillText('b'),
    ...Object.fromEntries(Array.from({ length: count - 2 }, (_, index) => [`a/b/${index}`, ''])),
  });
  await loading(nested(512));
  await expect(loading(nested(513))).rejects.toThrow('it has 513 files');
});

test('a skill may have 512 files and 16 MiB, and no more', async () => {
  const main = { 'a/SKILL.md': skillText('a') };
  const many = (count) => ({
    ...main,
    ...Object.fromEntries(Array.from({ length: count - 1 }, (_, index) => [`a/${index}`, ''])),
  });
  const large = (bytes) => ({ ...main, 'a/data': Buffer.alloc(bytes - skillText('a').length) });
  for (const files of [many(512), large(2 ** 24)]) await loading(files);
  await expect(loading(many(513))).rejects.toThrow('it has 513 files');
  await expect(loading(large(2 ** 24 + 1))).rejects.toThrow('of 16777217 bytes');
});
