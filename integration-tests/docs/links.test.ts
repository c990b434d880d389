import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { PAGES, ROOT } from './pages.js';

const withoutCode = (text) => text.replace(/^```[^]*?^```$/gm, '');

const anchorsOf = (text) =>
  [...withoutCode(text).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function leadsSomewhere(page, link) {
  const [file, anchor] = link.split('#');
  const path = file ? join(dirname(page.path), file) : page.path;
  if (!anchor) return existsSync(join(ROOT, path));
  return anchorsOf(PAGES.find((each) => each.path === path)?.text ?? '').includes(anchor);
}

const linksOf = (page) =>
  [...withoutCode(page.text).matchAll(/(?:\]\(|<img src=")(?!https?:)([^)"\s]+)/g)].map(([, link]) => link);

test.each(PAGES)('the links of $path lead somewhere', (page) => {
  expect(linksOf(page).filter((link) => !leadsSomewhere(page, link))).toEqual([]);
});

test('the package holds every file that a page links to', () => {
  const { files } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const isPacked = (path) => files.includes(path.replace(/^docs\/.*/, 'docs/**'));
  const targets = PAGES.flatMap((page) =>
    linksOf(page)
      .filter((link) => !link.startsWith('#'))
      .map((link) => join(dirname(page.path), link.split('#')[0])),
  );
  expect(targets).toContain('docs/consent.png');
  expect(targets.filter((path) => !isPacked(path))).toEqual([]);
});

test('the README lists every page, and CONTRIBUTING.md every note', () => {
  const indexOf = (path) => (path.startsWith('docs/contributing/') ? 'CONTRIBUTING.md' : 'README.md');
  const isListed = ({ path }) =>
    PAGES.find((each) => each.path === indexOf(path)).text.includes(`](${path})`);
  const unlisted = PAGES.filter((page) => page.path !== 'README.md' && !isListed(page));
  expect(unlisted.map(({ path }) => path)).toEqual([]);
});
