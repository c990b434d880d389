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
    export namespace Shop {
      export class Till {
        constructor(private readonly cash: number) {}
        total() { return 2 * this.cash; }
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
  const manifest = JSON.stringify({ type, imports: { '#mapped': './lib/mapped.ts' } });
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

const CLASSES = `
  const seen: unknown[] = [];
  const note = (target: object, key?: string, index?: unknown) =>
    void seen.push(typeof index === 'number' ? index : (key ?? (target as Function).name));
  const upper = (_target: object, key: string): any => {
    let value = '';
    return { get: () => value, set: (given: string) => void (value = given.toUpperCase()) };
  };
  class Base { unset = 'inherited'; }
  @note
  class Shop extends Base {
    unset!: string;
    @note id!: number;
    @note declare kind: string;
    @note static count = 1;
    @upper name = 'dune';
    constructor(@note readonly db?: { table: string }) { super(); }
    @note open(): void {}
  }
  class Till extends Shop { table = this.db?.table; }`;

test.each([
  [{ target: 'ES2020' }, { unset: 'inherited', name: 'DUNE', table: 'books' }],
  [
    { target: 'ESNext', useDefineForClassFields: false },
    { unset: 'inherited', name: 'DUNE', table: 'books' },
  ],
  [{ target: 'ES2022' }, { name: 'dune', table: 'books' }],
])('follows the tsconfig %j on decorators and class fields', async (options, fields) => {
  const go = `() => {
    const { unset, name, table } = new Till({ table: 'books' });
    return JSON.stringify([seen.sort(), { unset, name, table }, Shop.count, new Error().stack.match(/:(\\d+):/)[1]]);
  }`;
  const source = serverSource({ before: CLASSES, go });
  const line = source.split('\n').findIndex((text) => text.includes('new Error()')) + 1;
  const tsconfig = JSON.stringify({ compilerOptions: { experimentalDecorators: true, ...options } });
  const project = new Project({ 'tsconfig.json': `\uFEFF${tsconfig}`, 'server.ts': `\uFEFF${source}` });
  expect(JSON.parse(await callTool(await serve(project)))).toEqual([
    [0, 'Shop', 'count', 'id', 'kind', 'open'],
    fields,
    1,
    String(line),
  ]);
});

test('refuses a standard decorator, which would get the arguments of an experimental one', async () => {
  const before = 'class Till { @((method) => method) total() {} }';
  const { stderr } = await new Project({ 'server.ts': serverSource({ before }) }).finish([
    'run',
    'server.ts',
  ]);
  expect(stderr).toMatch(/set "experimentalDecorators".*\n.*server\.ts:2:13/);
});

test('dev restarts on an edit to JSON, and to JavaScript that Node loads by itself', async () => {
  const before = "import { word } from './first.js'; import settings from './settings.json';";
  const project = new Project({
    'server.ts': serverSource({ before, go: '() => word + settings.shelves' }),
    'first.js': "export { word } from './second.js';",
    'second.js': "export const word = 'a';",
    'settings.json': '{ "shelves": 1 }',
  });
  const dev = project.dev();
  const url = await dev.serving();
  project.write({ 'second.js': "export const word = 'b';" });
  await expect.poll(() => callTool(url)).toBe('b1');
  project.write({ 'settings.json': '{ "shelves": ' });
  await dev.next(/Waiting for an edit/);
  project.write({ 'settings.json': '{ "shelves": 2 }' });
  await dev.serving();
  await expect.poll(() => callTool(url)).toBe('b2');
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
