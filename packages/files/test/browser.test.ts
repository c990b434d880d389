import { readFile } from 'node:fs/promises';
import { downloadLink } from 'mcp-mount/files';
import { describe, expect, test } from 'vitest';
import { launchBrowser } from '@mcp-mount/test-support/browser';
import { as, guarded } from '@mcp-mount/test-support/callers';
import { programPath } from '@mcp-mount/test-support/programs';
import { attachRoute, sha256, startSite } from './support/site.js';

const PHONE = { viewport: { width: 360, height: 640 } };
const ADA = { headers: as({ subject: '17', tenant: 'acme', claims: { name: 'Ada <Lovelace>' } }) };

async function open(browserOptions) {
  let received;
  const options = { maxUploadBytes: 2048, mount: { auth: { verify: guarded().auth.verify } } };
  const site = await startSite((app, mcp) => {
    received = attachRoute(app, { description: 'Adds a file to a card.' });
    mcp.resource('page://own', { mimeType: 'text/html' }, () => '<script>document.title = "Ran"</script>');
    mcp.tool('get', {}, (_args, ctx) => downloadLink(ctx, 'page://own', { name: 'صفحة 頁.html' }));
  }, options);
  const page = await (await launchBrowser()).newPage({ ...PHONE, ...browserOptions });
  async function choose(name, content) {
    await page
      .getByLabel('One file, of at most 2 KiB')
      .setInputFiles({ name, mimeType: 'text/plain', buffer: Buffer.from(content) });
    await page.getByRole('button', { name: 'Upload', exact: true }).click();
  }
  const heading = (name) => page.getByRole('heading', { name }).waitFor();
  return { site, received, page, choose, heading };
}

describe.runIf(programPath('chromium'))('in Chromium', () => {
  test('the upload page says what the file is for, and shows too large, success, used and expired', async () => {
    const { site, received, page, choose, heading } = await open();
    const id = `<img src=x>${'7'.repeat(80)}`;
    const url = await site.link('attach', { id }, ADA);
    await page.goto(url);
    const text = await page.innerText('main');
    for (const part of [
      'Send a file to Tracker',
      'Ada <Lovelace> in acme',
      'Attach a file',
      'Adds a file to a card.',
      id,
    ])
      expect(text).toContain(part);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
    expect(await page.evaluate("getComputedStyle(document.querySelector('main')).borderRadius")).toBe('12px');

    await choose('large.txt', 'x'.repeat(2049));
    expect(await page.getByRole('alert').innerText()).toContain('too large. The limit is 2 KiB.');
    await choose('<b>Übersicht.txt', 'Hello');
    await heading('Your file has been uploaded');
    expect(await page.innerText('main')).toContain('has received <b>Übersicht.txt');
    expect(received).toMatchObject([{ id, name: '<b>Übersicht.txt', digest: sha256('Hello') }]);

    await page.goto(url);
    await heading('This link has already been used');
    await page.goto(`${site.url}/files/gone`);
    await heading('This link has expired');
  });

  test("without scripts it shows too large with the form again, and then the route's refusal", async () => {
    const { site, page, choose, heading } = await open({ javaScriptEnabled: false });
    await page.goto(await site.link('attach', { id: 'locked' }, ADA));
    await choose('large.txt', Buffer.alloc(8 << 20));
    expect(await page.getByRole('alert').innerText()).toContain('too large. The limit is 2 KiB.');
    await choose('small.txt', 'Hello');
    await heading('The file was not accepted');
    expect(await page.innerText('.note')).toBe('The card is <locked>.');
  });

  test('a download of HTML is saved under its name, and does not run', async () => {
    const { site, page } = await open();
    const url = await site.link('get', {}, ADA);
    const [download] = await Promise.all([page.waitForEvent('download'), page.goto(url).catch(() => {})]);
    expect(download.suggestedFilename()).toBe('صفحة 頁.html');
    expect(await readFile(await download.path(), 'utf8')).toContain('<script>');
    expect(await page.title()).toBe('');
  });
});
