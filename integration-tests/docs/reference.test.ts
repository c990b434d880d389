import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PUBLIC } from '../public-api/surface.js';
import { PAGES, ROOT } from './pages.js';

const page = (name) => PAGES.find(({ path }) => path === `docs/${name}.md`).text;

test('the reference names every option of the public types', () => {
  const options = PUBLIC.filter(({ name }) => name.endsWith('Options')).flatMap(({ text }) =>
    [...text.matchAll(/^ {4}(\w+)\??[:(]/gm)].map(([, option]) => option),
  );
  expect(options).toContain('heartbeatMs');
  expect(
    options.filter((option) => !new RegExp(`[\`.]${option}\`|[{,] ${option}[?,]`).test(page('api'))),
  ).toEqual([]);
});

test('the reference names every entry of the package', () => {
  const { exports } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const entries = Object.keys(exports)
    .filter((path) => path !== './package.json')
    .map((path) => path.replace('.', 'mcp-mount'));
  expect(entries).toContain('mcp-mount/fastify');
  expect(entries.filter((entry) => !page('api').includes(`\`${entry}\``))).toEqual([]);
});

test('every message in the troubleshooting page is in the source', () => {
  const source = readdirSync(join(ROOT, 'packages'))
    .map((name) => join(ROOT, 'packages', name, 'src'))
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((path) => join(folder, path)))
    .filter((path) => /(?<!\.test)\.ts$/.test(path))
    .map((path) => readFileSync(path, 'utf8'))
    .join('\n');
  const fragments = [...page('troubleshooting').matchAll(/^\| `(.+?)` /gm)].flatMap(([, message]) =>
    message.split('…'),
  );
  expect(fragments).toContain('Header mismatch');
  expect(fragments.filter((fragment) => !source.includes(fragment))).toEqual([]);
});
