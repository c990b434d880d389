import { readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import manifest from './package.json' with { type: 'json' };
import { launchBrowser } from '@mcp-mount/test-support/browser';
import { programPath } from '@mcp-mount/test-support/programs';
import { callTool, CHECKOUT, Project, serverSource } from '@mcp-mount/test-support/cli-project';

const INSPECTOR = '@modelcontextprotocol/inspector';
const BOOKSHOP = readFileSync(join(CHECKOUT, 'examples/bookshop/server.ts'), 'utf8');
const FOUND = {
  legacy: /^\[request \d+\] Found 3 books matching 'dune'\.$/,
  modern: /^\[request inspector-ext-\d+\] Found 3 books matching 'dune'\.$/,
};

function startDev(project) {
  // The Inspector must leave the home folder and the keychain of whoever runs the tests alone.
  const env = {
    HOME: project.folder,
    MCP_INSPECTOR_SECRET_STORE: 'memory',
    PATH: join(project.folder, 'bin') + delimiter + process.env.PATH,
  };
  return project.start(['dev', 'server.ts', '--port', '0'], { env });
}

/** A project without the Inspector, in which `npx` is this script and so downloads nothing. */
const withNpx = (script) => new Project({ 'server.ts': serverSource(), 'bin/npx': `#!/bin/sh\n${script}` });
const inspectorUrl = async (dev) => (await dev.waitFor(/Inspector at (\S+)\n/))[1];
const isUp = (url) =>
  fetch(url).then(
    (response) => response.ok,
    () => false,
  );

/** Connects a page of the Inspector as a client of one era, and opens the form of search_books. */
async function openSearch(browser, url, era) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 640 }, reducedMotion: 'reduce' });
  await page.goto(url);
  // The switch itself is hidden behind its drawing.
  await page.getByRole('switch', { name: `Connect or disconnect "${era}"` }).click({ force: true });
  await page.getByRole('banner').getByText('Tools').click();
  await page.getByRole('button', { name: 'search_books' }).click();

  const execute = page.getByRole('button', { name: 'Execute Tool' });
  const form = page.locator('div', { has: execute, hasText: 'Search the catalog' }).last();
  await execute.waitFor();

  async function search(screenshot) {
    await form.getByRole('textbox', { name: 'query', exact: true }).fill('dune');
    await execute.click();
    const text = await page.getByText(/^\[request/).innerText();
    if (screenshot) {
      await page.getByText('Protocol', { exact: true }).click();
      await page.screenshot({ path: screenshot, animations: 'disabled' });
    }
    await page.getByRole('button', { name: 'Close results' }).click();
    return text;
  }
  return { fields: form.locator('input:not([role=switch]), textarea, select'), search };
}

test.skipIf(!programPath('chromium'))(
  'in both eras the Inspector shows the one field of search_books and calls it, also after an edit',
  { timeout: 240_000 },
  async () => {
    const project = new Project({ 'server.ts': BOOKSHOP }, { packages: ['mcp-mount', 'zod', INSPECTOR] });
    const dev = startDev(project);
    const [browser, url] = await Promise.all([launchBrowser(), inspectorUrl(dev)]);
    const searches = [];

    for (const [era, found] of Object.entries(FOUND)) {
      const { fields, search } = await openSearch(browser, url, era);
      expect(await fields.count()).toBe(1);
      // SCREENSHOT=docs/inspector.png renews the picture in the manual.
      const texts = [await search(era === 'legacy' && process.env.SCREENSHOT), await search()];
      for (const text of texts) expect(text).toMatch(found);
      expect(texts[1]).not.toBe(texts[0]);
      searches.push(search);
    }

    project.write({ 'server.ts': BOOKSHOP.replace('Found 3', 'Found 4') });
    await dev.next(/Restarting\.\n[^]*Serving/);
    for (const search of searches) expect(await search()).toMatch(/Found 4 books/);
    expect(dev.output).not.toContain('npx');
  },
);

test('two commands each get an Inspector from npx, which ends with its command', async () => {
  const project = withNpx(
    `echo "$@" > asked; echo "${join(CHECKOUT, 'node_modules/.bin')}${delimiter}$PATH"`,
  );
  const started = [];
  for (const signal of ['SIGTERM', 'SIGKILL']) {
    const dev = startDev(project);
    started.push({ signal, dev, url: await inspectorUrl(dev) });
  }
  const asked = readFileSync(project.prepare('asked'), 'utf8');
  expect(asked).toContain(`--package=${INSPECTOR}@${manifest.devDependencies[INSPECTOR]} `);

  for (const { signal, dev, url } of started) {
    expect(await isUp(url)).toBe(true);
    await dev.stop(signal);
    await expect.poll(() => isUp(url)).toBe(false);
  }
});

test('a download ends with the command', async () => {
  const project = withNpx(
    `trap 'kill $!; echo ended > state; exit' TERM; sleep 50 & echo begun > state; wait`,
  );
  const state = () => readFileSync(project.prepare('state'), 'utf8');
  const dev = startDev(project);
  await expect.poll(state).toBe('begun\n');
  await dev.stop('SIGKILL');
  await expect.poll(state).toBe('ended\n');
});

test('the server goes on when the Inspector cannot be had', async () => {
  const dev = startDev(withNpx('echo "npm error network" >&2; exit 1'));
  const url = await dev.serving();
  await dev.next(/npm error network\nThe Inspector could not run, but the server still does\./);
  expect(await callTool(url)).toBe('one');
});
