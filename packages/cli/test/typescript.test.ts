import { readdirSync, statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { callTool, Project, serverSource } from '@mcp-mount/test-support/cli-project';

/** Each line gives `seen` a field, through another feature of the language or of its imports. */
const FEATURES = `
  import { basename } from 'node:path';
  import settings, { shelves } from './settings.json';
  import { Shape } from './types';
  import { Shelf, Shop } from './lib';
  import { stale } from './stale.js';
  import { fromJs } from './plain.js';
  import { required } from './required.cjs';
  import { eager } from './eager.mjs';
  import { page } from './page.js';
  import { aliased } from '@/aliased';
  import { mapped } from '#mapped';
  import deep from 'old-library/deep';

  const disposed: string[] = [];
  { using _ = { [Symbol.dispose]: () => disposed.push('disposed') }; }
  const shape = { sides: 3 } satisfies Shape;
  const seen = async () => ({
    json: [settings.shelves, shelves],
    shelf: Shelf.Top,
    till: new Shop.Till(5).total(),
    file: basename(import.meta.url),
    lazy: (await import('./lazy.mjs')).lazy,
    shape, stale, fromJs, required, eager, page, aliased, mapped, deep, disposed,
  });`;

const FILES = {
  'base.json': JSON.stringify({
    compilerOptions: { jsx: 'react', jsxFactory: 'h', paths: { '@/*': ['./lib/*'] } },
  }),
  'tsconfig.json': '{ /* A comment. */ "extends": "./base.json", }',
  'server.ts': `#!/usr/bin/env node\n${serverSource({ before: FEATURES, go: 'async () => JSON.stringify(await seen())' })}`,
  'settings.json': '{ "shelves": 2, "not a name": 1 }',
  'types.ts': 'export interface Shape { sides: number }',
  'lib/index.ts': `
    export const enum Shelf { Top = 'top' }
    const doubled = (method: () => number, _context: unknown) => function (this: unknown) { return 2 * method.call(this); };
    export namespace Shop {
      export class Till {
        constructor(private readonly cash: number) {}
        @doubled total() { return this.cash; }
      }
    }`,
  'lib/aliased.ts': "export const aliased: string = 'aliased';",
  'lib/mapped.ts': "export const mapped: string = 'mapped';",
  'stale.ts': "export const stale: string = 'source';",
  'stale.js': "export const stale = 'old output';",
  'plain.js': "export { aliased as fromJs } from './lib/aliased';",
  'required.cts': "import { z } from 'zod'; export const required: string = z.string().parse('required');",
  'page.tsx':
    'const h = (tag: string, _: null, text: string) => `${tag}: ${text}`; export const page = <b>bold</b>;',
  'eager.mts': "export const eager: string = 'eager';",
  'lazy.mts': "export const lazy: string = await Promise.resolve('lazy');",
  'node_modules/old-library/package.json': '{}',
  'node_modules/old-library/deep.js': "module.exports = 'deep';",
  'node_modules/old-library/deep.d.ts': 'export default "";',
};

const serve = (project, file = 'server.ts') => project.start(['run', file, '--port', '0']).serving();

test.each(['module', 'commonjs'])('runs the TypeScript of a %s project', async (type) => {
  const manifest = JSON.stringify({ type, imports: { '#mapped': './lib/mapped.js' } });
  const url = await serve(new Project({ ...FILES, 'package.json': manifest }));
  expect(JSON.parse(await callTool(url))).toEqual({
    json: [2, 2],
    shelf: 'top',
    till: 10,
    file: 'server.ts',
    lazy: 'lazy',
    shape: { sides: 3 },
    stale: 'source',
    fromJs: 'aliased',
    required: 'required',
    eager: 'eager',
    page: 'b: bold',
    aliased: 'aliased',
    mapped: 'mapped',
    deep: 'deep',
    disposed: ['disposed'],
  });
});

test('follows the tsconfig on decorators and class fields', async () => {
  const before = `
    const seen: unknown[] = [];
    const inject = (_target: object, _key: unknown, index: number) => void seen.push(index);
    class Shop { unset?: string; constructor(_name?: string, @inject _db?: object) {} }`;
  const project = new Project({
    'tsconfig.json': JSON.stringify({ compilerOptions: { experimentalDecorators: true, target: 'es2020' } }),
    'server.ts': serverSource({ before, go: '() => JSON.stringify([seen, Object.keys(new Shop())])' }),
  });
  expect(await callTool(await serve(project))).toBe('[[1],[]]');
});

test("keeps the compiler's cache, replaces a damaged one, and does without", async () => {
  const project = new Project({ 'server.ts': serverSource() });
  async function expectToServe(cacheHome) {
    const run = project.start(['run', 'server.ts', '--port', '0'], {
      env: { XDG_CACHE_HOME: project.prepare(cacheHome) },
    });
    expect(await callTool(await run.serving())).toBe('one');
  }
  await expectToServe('cache');
  const cache = `cache/mcp-mount/${readdirSync(project.prepare('cache/mcp-mount'))[0]}`;
  const { ino } = statSync(project.prepare(cache));
  await expectToServe('cache');
  expect(statSync(project.prepare(cache)).ino).toBe(ino);

  project.write({ [cache]: 'damaged' });
  await expectToServe('cache');
  expect(statSync(project.prepare(cache)).size).toBeGreaterThan(1_000_000);
  // No folder can be made below a file.
  await expectToServe('server.ts');
});

test('dev restarts on an edit to an HTML file that was read at start', async () => {
  const before = `import { readFileSync } from 'node:fs';
    import { readFile } from 'node:fs/promises';
    const html = readFileSync('head.html', 'utf8') + (await readFile(new URL('body.html', import.meta.url)));`;
  const project = new Project({
    'server.ts': serverSource({ before, go: '() => html' }),
    'head.html': 'a',
    'body.html': 'b',
  });
  const url = await project.dev().serving();
  project.write({ 'head.html': 'c' });
  await expect.poll(() => callTool(url)).toBe('cb');
  project.write({ 'body.html': 'd' });
  await expect.poll(() => callTool(url)).toBe('cd');
});
